//! Reads a profile one event at a time, so that its size does not matter.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use superstep_runtime::raw::PROFILE_VERSION;

/// An event of Chrome's trace format. Times are microseconds.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TraceEvent {
    pub cat: Category,
    pub name: String,
    /// The rank.
    pub pid: usize,
    /// The track: 0 is the program's main one, and non-blocking calls have others.
    pub tid: u64,
    pub ts: f64,
    pub dur: f64,
    pub args: EventArgs,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    Compute,
    Superstep,
    Collective,
    Wait,
    Rank,
    Traffic,
    Machine,
    Failure,
    #[default]
    #[serde(other)]
    Other,
}

/// The `args` of an event: the fields of all categories together.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct EventArgs {
    pub team: u64,
    pub team_size: usize,
    pub number: u64,
    pub label: String,
    pub site: String,
    pub compute_us: f64,
    pub bytes_out: f64,
    pub bytes_in: f64,
    pub unfinished: bool,
    pub ranks: usize,
    pub host: String,
    pub simulated: bool,
    pub bytes_to: BTreeMap<usize, f64>,
    pub l_us: f64,
    pub g_us_per_byte: f64,
    pub error: String,
}

pub fn read(path: &Path, each: impl FnMut(TraceEvent) -> Result<()>) -> Result<()> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
    if file.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
        file.consume(BYTE_ORDER_MARK.len());
    }
    let mut json = serde_json::Deserializer::from_reader(file);
    json.deserialize_map(ProfileVisitor(each))?;
    Ok(json.end()?)
}

struct ProfileVisitor<F>(F);

impl<'de, F: FnMut(TraceEvent) -> Result<()>> Visitor<'de> for ProfileVisitor<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a profile from `bsprun --profile`")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        let mut is_ours = false;
        while let Some(key) = map.next_key::<String>()? {
            match &*key {
                "superstepProfile" => match map.next_value::<u32>()? {
                    PROFILE_VERSION => is_ours = true,
                    version => {
                        return Err(A::Error::custom(format_args!(
                            "this bspbench reads version {PROFILE_VERSION}, not version {version}"
                        )));
                    }
                },
                "traceEvents" => map.next_value_seed(EventsVisitor(&mut self.0))?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        if !is_ours {
            return Err(A::Error::custom("`bsprun --profile` did not write this file"));
        }
        Ok(())
    }
}

struct EventsVisitor<F>(F);

impl<'de, F: FnMut(TraceEvent) -> Result<()>> DeserializeSeed<'de> for EventsVisitor<F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de, F: FnMut(TraceEvent) -> Result<()>> Visitor<'de> for EventsVisitor<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut events: A) -> Result<(), A::Error> {
        while let Some(event) = events.next_element()? {
            self.0(event).map_err(A::Error::custom)?;
        }
        Ok(())
    }
}
