//! The job's tuning settings. They come from the roster, so a rank's own environment never counts.

use std::collections::{BTreeMap, HashMap};

use superstep_runtime::Pacing;

use super::size::parse_size;
use super::sync::{SYNC, SyncChoice};
use crate::Algorithm;
use crate::model::Operation;

const PREFIX: &str = "BSP_COLL_";

/// The setting that turns the search on.
pub const SEARCH: &str = "BSP_COLL_ENABLE_SEARCH";
/// The setting that holds the seconds that one search may take.
pub const BUDGET: &str = "BSP_COLL_SEARCH_BUDGET";
/// The setting that names the tuning file.
pub const FILE: &str = "BSP_COLL_TUNING_FILE";
/// The setting in which a launcher that has read the tuning file passes its text.
pub const TEXT: &str = "BSP_COLL_TUNING_TEXT";
/// The setting in which a launcher says that it saves to the file that `bspbench -o` names.
pub const OUTPUT: &str = "BSP_COLL_TUNING_OUTPUT";
/// The setting that has each choice explained.
pub const EXPLAIN: &str = "BSP_COLL_EXPLAIN";
const MACHINE: &str = "BSP_COLL_MACHINE";
const REPRODUCIBLE: &str = "BSP_COLL_REPRODUCIBLE";

/// The `BSP_COLL_*` settings, checked.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Whether a case not seen before is searched.
    pub search: bool,
    /// The tuning file's path.
    pub file: Option<String>,
    pub(crate) budget: Option<f64>,
    pub(crate) explain: bool,
    pub(crate) machine: Option<String>,
    /// By the operation's name.
    pub(crate) forced: HashMap<&'static str, Algorithm>,
    /// Bytes a second.
    pub(crate) paced_rate: Option<f64>,
    /// Seconds.
    pub(crate) round_trip: Option<f64>,
}

impl Settings {
    /// Reads a job's settings. An empty value counts as none.
    pub fn parse(all: &BTreeMap<String, String>) -> Result<Settings, String> {
        let pacing = Pacing::default().with_settings(all)?;
        let round_trip = pacing.round_trip.map(|time| time.as_secs_f64());
        let mut settings =
            Settings { paced_rate: pacing.rate(), round_trip, ..Settings::default() };
        for (name, value) in all {
            if name.starts_with(PREFIX) && !value.is_empty() {
                settings.set(name, value).map_err(|cause| format!("{name}: {cause}"))?;
            }
        }
        Ok(settings)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        match name {
            SEARCH => self.search = yes_or_no(value)?,
            EXPLAIN => self.explain = yes_or_no(value)?,
            BUDGET => self.budget = Some(parse_seconds(value)?),
            FILE => self.file = Some(value.to_owned()),
            MACHINE => self.machine = Some(value.to_owned()),
            TEXT | OUTPUT | REPRODUCIBLE => {}
            _ => {
                let Some(operation) = operation_names().find(|known| variable(known) == name)
                else {
                    let known = [SEARCH, BUDGET, FILE, EXPLAIN, MACHINE, REPRODUCIBLE];
                    let known = known.map(String::from).into_iter();
                    let known: Vec<String> = known.chain(operation_names().map(variable)).collect();
                    return Err(format!("no such setting; there are {}", known.join(", ")));
                };
                if let Some(algorithm) = parse_algorithm(operation, value)? {
                    self.forced.insert(operation, algorithm);
                }
            }
        }
        Ok(())
    }
}

/// Whether a job's settings ask for reproducible reductions.
pub(crate) fn is_reproducible(all: &BTreeMap<String, String>) -> Result<bool, String> {
    match all.get(REPRODUCIBLE).map_or("", |value| value.trim()) {
        "" => Ok(false),
        value => {
            yes_or_no(value).map_err(|_| format!("{REPRODUCIBLE} must be yes or no, not {value:?}"))
        }
    }
}

/// The names of all that can be tuned.
pub fn operation_names() -> impl Iterator<Item = &'static str> {
    Operation::ALL.into_iter().map(Operation::name).chain([SYNC])
}

/// The variable that forces an algorithm for `operation`.
pub(crate) fn variable(operation: &str) -> String {
    format!("{PREFIX}{}", operation.to_ascii_uppercase())
}

/// Reads `NAME[,degree=D][,chunk=BYTES]`. `auto` forces nothing.
pub fn parse_algorithm(operation: &str, text: &str) -> Result<Option<Algorithm>, String> {
    let mut parts = text.split([',', ' ']).filter(|part| !part.is_empty());
    let name = parts.next().unwrap_or("auto");
    let mut algorithm = Algorithm::named(name);
    if algorithm.is_auto() {
        return Ok(None);
    }
    check_name(operation, name)?;
    for part in parts {
        algorithm = match part.split_once('=') {
            Some(("degree", degree)) => match degree.parse() {
                Ok(degree @ 2..) => algorithm.degree(degree),
                _ => return Err(format!("a degree is a whole number above 1, not {degree:?}")),
            },
            Some(("chunk", chunk)) => match parse_size(chunk)? {
                0 => return Err("a chunk is at least 1 byte".to_owned()),
                chunk => algorithm.chunk(chunk),
            },
            _ => return Err(format!("expected degree=N or chunk=BYTES, not {part:?}")),
        };
    }
    Ok(Some(algorithm))
}

/// Fails, with the names there are, unless `operation` has an algorithm `name`.
pub(crate) fn check_name(operation: &str, name: &str) -> Result<(), String> {
    let known: Vec<&str> = match Operation::named(operation) {
        Some(operation) => operation.algorithms().iter().map(|entry| entry.name).collect(),
        None => SyncChoice::NAMES.to_vec(),
    };
    if known.contains(&name) {
        return Ok(());
    }
    Err(format!("{operation} has no algorithm {name:?}; it has {}", known.join(", ")))
}

/// Reads a number of seconds above zero.
pub fn parse_seconds(text: &str) -> Result<f64, String> {
    (text.trim().parse().ok())
        .filter(|seconds: &f64| seconds.is_finite() && *seconds > 0.0)
        .ok_or_else(|| format!("expected seconds above 0, such as 0.5, not {text:?}"))
}

fn yes_or_no(text: &str) -> Result<bool, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        "yes" | "y" | "true" | "on" | "1" => Ok(true),
        "no" | "n" | "false" | "off" | "0" => Ok(false),
        _ => Err(format!("expected yes or no, not {text:?}")),
    }
}
