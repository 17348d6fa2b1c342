//! Writes the ranks' records in Chrome's trace format, as they arrive.
//!
//! The file is whole JSON after every piece, so it outlives any end of the job.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;

use super::DEFAULT_PROFILE;
use super::PROFILE_SETTING;
use super::TOPIC;
use super::record::{Record, Slice, SliceKind};

/// The version of the file's format.
pub const PROFILE_VERSION: u32 = 1;
const ENDING: &str = "\n]}\n";

/// Turns what the ranks of one job emit into its profile.
pub struct ProfileWriter {
    path: PathBuf,
    /// With the offset of its ending. It is opened late for a program that records by default.
    file: Option<(File, u64)>,
    is_broken: bool,
    json: Json,
    /// Each rank's label, as a JSON string.
    labels: HashMap<usize, Vec<u8>>,
    /// That of the next slice, which comes in the same piece.
    site: Option<String>,
    has_failure: bool,
}

impl ProfileWriter {
    /// If `settings` ask for a profile, this creates its file, or says why it cannot.
    pub fn new(settings: &BTreeMap<String, String>) -> Result<ProfileWriter, String> {
        let path = settings.get(PROFILE_SETTING).filter(|path| !path.is_empty());
        let mut writer = ProfileWriter {
            path: path.map_or(DEFAULT_PROFILE, String::as_str).into(),
            file: None,
            is_broken: false,
            json: Json::default(),
            labels: HashMap::new(),
            site: None,
            has_failure: false,
        };
        if path.is_some() {
            writer.append().map_err(|error| writer.describe_error(&error))?;
        }
        Ok(writer)
    }

    /// Takes anything that a rank has emitted. After an error, which is a warning for the user,
    /// it writes no more.
    pub fn accept(&mut self, topic: &str, piece: &[u8]) -> Result<(), String> {
        if topic != TOPIC || self.is_broken {
            return Ok(());
        }
        let written = self.translate(piece).map_err(io::Error::other).and_then(|()| self.append());
        self.is_broken = written.is_err();
        written.map_err(|error| self.describe_error(&error))
    }

    fn describe_error(&self, error: &io::Error) -> String {
        format!("cannot write the profile {}: {error}", self.path.display())
    }

    fn append(&mut self) -> io::Result<()> {
        let (file, end) = match &mut self.file {
            Some(open) => open,
            closed => closed.insert(create(&self.path)?),
        };
        self.json.raw(ENDING);
        let written = file.write_all_at(&self.json.0, *end);
        match written {
            Ok(()) => *end += (self.json.0.len() - ENDING.len()) as u64,
            // On a full disk, the old ending still has room.
            Err(_) => {
                drop(file.set_len(*end).and_then(|()| file.write_all_at(ENDING.as_bytes(), *end)))
            }
        }
        self.json.0.clear();
        written
    }

    fn translate(&mut self, piece: &[u8]) -> postcard::Result<()> {
        let (rank, mut rest) = postcard::take_from_bytes::<usize>(piece)?;
        let mut label = self.labels.remove(&rank).unwrap_or_default();
        while !rest.is_empty() {
            let record;
            (record, rest) = postcard::take_from_bytes(rest)?;
            self.translate_record(rank, &mut label, record);
        }
        self.labels.insert(rank, label);
        Ok(())
    }

    fn translate_record(&mut self, rank: usize, label: &mut Vec<u8>, record: Record) {
        let json = &mut self.json;
        match record {
            Record::Rank { ranks, host, simulated } => {
                json.event(r#""M","cat":"rank","name":"process_name""#, rank, 0, 0);
                json.raw(r#","args":{"name":"#).text(&format!("rank {rank} on {host}"));
                json.raw(r#","host":"#).text(host);
                json.raw(&format!(r#","ranks":{ranks},"simulated":{simulated}}}}}"#));
            }
            Record::Machine(machine) => {
                let (l, g) = (machine.l * 1e6, machine.g * 1e6);
                json.event(r#""i","cat":"machine","name":"machine""#, rank, 0, 0);
                json.raw(&format!(r#","args":{{"l_us":{l:.3},"g_us_per_byte":{g:.5e}}}}}"#));
            }
            Record::Label("") => label.clear(),
            Record::Label(text) => *label = std::mem::take(&mut Json::default().text(text).0),
            Record::Compute { start, end } => {
                json.event(r#""X","cat":"compute""#, rank, 0, start);
                json.raw(r#","dur":"#).time(end.saturating_sub(start)).raw(r#","name":"#);
                json.0.extend_from_slice(if label.is_empty() { br#""compute""# } else { label });
                json.raw("}");
            }
            Record::Site(site) => self.site = Some(site.to_owned()),
            Record::Slice(slice) => json.slice(rank, label, self.site.take(), &slice),
            Record::Traffic { time, sent } => {
                let sent: Vec<_> =
                    sent.iter().map(|(to, bytes)| format!(r#""{to}":{bytes}"#)).collect();
                json.event(r#""i","cat":"traffic","name":"traffic""#, rank, 0, time);
                json.raw(r#","args":{"bytes_to":{"#).raw(&sent.join(",")).raw("}}}");
            }
            Record::Failure { time, error } if !self.has_failure => {
                self.has_failure = true;
                json.event(r#""i","s":"g","cat":"failure","name":"failure""#, rank, 0, time);
                json.raw(r#","args":{"error":"#).text(error).raw("}}");
            }
            Record::Failure { .. } => {}
        }
    }
}

fn create(path: &std::path::Path) -> io::Result<(File, u64)> {
    // As after `--profile ./program input`, where the file's name was forgotten.
    let is_program =
        |old: std::fs::Metadata| old.is_file() && old.permissions().mode() & 0o111 != 0;
    if path.extension().is_none_or(|end| end != "json") && path.metadata().is_ok_and(is_program) {
        return Err(io::Error::new(ErrorKind::AlreadyExists, "that is a program"));
    }
    // The first event lets every other begin with a comma.
    let heading = format!(
        r#"{{"superstepProfile":{PROFILE_VERSION},"displayTimeUnit":"ns","traceEvents":[
{{"ph":"M","name":"process_sort_index","pid":0,"tid":0,"ts":0,"args":{{"sort_index":0}}}}"#
    );
    let file = crate::sys::above_stdio(|| File::create(path))?;
    file.write_all_at(heading.as_bytes(), 0)?;
    Ok((file, heading.len() as u64))
}

/// JSON by hand: at a hundred thousand supersteps a second, formatting competes with the ranks.
#[derive(Default)]
struct Json(Vec<u8>);

impl Json {
    #[inline]
    fn raw(&mut self, text: &str) -> &mut Json {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    fn text(&mut self, text: &str) -> &mut Json {
        self.0.push(b'"');
        for byte in text.bytes() {
            match byte {
                b'"' | b'\\' => self.0.extend([b'\\', byte]),
                ..b' ' => _ = self.raw(&format!("\\u{byte:04x}")),
                _ => self.0.push(byte),
            }
        }
        self.raw("\"")
    }

    #[inline]
    fn number(&mut self, number: u64) -> &mut Json {
        self.raw(itoa::Buffer::new().format(number))
    }

    /// As microseconds.
    #[inline]
    fn time(&mut self, nanoseconds: u64) -> &mut Json {
        let digit = |unit: u64| b'0' + (nanoseconds / unit % 10) as u8;
        self.number(nanoseconds / 1000).0.extend([b'.', digit(100), digit(10), digit(1)]);
        self
    }

    /// Opens an event whose phase, and whatever follows that, is `phase`.
    #[inline]
    fn event(&mut self, phase: &str, rank: usize, lane: usize, time: u64) {
        self.raw(",\n{\"ph\":").raw(phase).raw(r#","pid":"#).number(rank as u64);
        self.raw(r#","tid":"#).number(lane as u64).raw(r#","ts":"#).time(time);
    }

    fn slice(&mut self, rank: usize, label: &[u8], site: Option<String>, slice: &Slice) {
        let phase = match slice.kind {
            SliceKind::Superstep => r#""X","cat":"superstep""#,
            SliceKind::Collective => r#""X","cat":"collective""#,
            SliceKind::Wait => r#""X","cat":"wait""#,
        };
        self.event(phase, rank, slice.lane, slice.start);
        self.raw(r#","dur":"#).time(slice.duration).raw(r#","name":"#);
        self.text(slice.name);
        self.raw(r#","args":{"wait_us":"#).time(if slice.lane == 0 { slice.duration } else { 0 });
        self.raw(r#","bytes_out":"#).number(slice.bytes_out);
        self.raw(r#","bytes_in":"#).number(slice.bytes_in);
        if slice.kind != SliceKind::Wait {
            self.raw(r#","compute_us":"#).time(slice.computed);
            self.raw(r#","superstep":"#).number(slice.superstep);
            // JavaScript reads integers of 53 bits exactly.
            self.raw(r#","team":"#).number(slice.team >> 11);
            self.raw(r#","team_size":"#).number(slice.team_size as u64);
            self.raw(r#","number":"#).number(slice.number.into());
        }
        if let Some(site) = site {
            self.raw(r#","site":"#).text(&site);
        }
        if !label.is_empty() {
            self.raw(r#","label":"#).0.extend_from_slice(label);
        }
        self.raw(if slice.is_finished { "}}" } else { r#","unfinished":true}}"# });
    }
}
