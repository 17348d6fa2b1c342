//! The tuning flags. Their files are on this machine, wherever rank 0 runs: the ranks get the text
//! of one among their settings, and hand back the entries for the other.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use superstep_collectives::raw::tuning::{
    Contents, EXPLAIN, FILE, Missing, OUTPUT, SEARCH, Settings, TEXT, TOPIC, check_savable,
    read_file, save_file,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Choice of algorithms")]
pub struct TuningFlags {
    /// Race the algorithms when a kind of collective call is first made, and keep the fastest
    /// [env: BSP_COLL_ENABLE_SEARCH]
    #[arg(long)]
    search: bool,

    /// Follow this tuning file; with --search it need not exist yet [env: BSP_COLL_TUNING_FILE]
    #[arg(long, value_name = "FILE")]
    tuning_file: Option<String>,

    /// When the job ends, merge what it has loaded, searched and measured into this tuning file
    #[arg(long, value_name = "FILE")]
    save_tuning: Option<PathBuf>,

    /// Say which algorithm each kind of collective call gets, and why [env: BSP_COLL_EXPLAIN]
    #[arg(long)]
    explain: bool,
}

/// One job's tuning, and where it goes.
#[derive(Default)]
pub struct JobTuning {
    loaded: Contents,
    found: Vec<Vec<u8>>,
    destinations: Vec<PathBuf>,
}

impl JobTuning {
    /// Checks the settings and the files before any time is spent, and completes the settings.
    pub fn prepare(
        flags: TuningFlags,
        command: &[OsString],
        settings: &mut BTreeMap<String, String>,
    ) -> Result<JobTuning, String> {
        let yes = |flag: bool| flag.then(|| "yes".to_owned());
        let output = bspbench_output(command);
        for (name, value) in [
            (SEARCH, yes(flags.search)),
            (EXPLAIN, yes(flags.explain)),
            (FILE, flags.tuning_file),
            (OUTPUT, output.map(str::to_owned)),
        ] {
            if let Some(value) = value {
                settings.insert(name.to_owned(), value);
            }
        }

        let mut tuning = JobTuning::default();
        let Settings { search, file, .. } = Settings::parse(settings)?;
        if let Some(file) = file {
            let missing = if search { Missing::IsEmpty } else { Missing::IsAnError };
            tuning.loaded = read_file(Path::new(&file), missing)?;
            settings.insert(TEXT.to_owned(), tuning.loaded.to_text());
        }
        for destination in flags.save_tuning.into_iter().chain(output.map(PathBuf::from)) {
            check_savable(&destination)?;
            tuning.destinations.push(destination);
        }
        Ok(tuning)
    }

    /// Keeps the tuning entries that a rank has sent. Other topics are ignored.
    pub fn receive(&mut self, topic: &str, data: &[u8]) {
        if topic == TOPIC && !self.destinations.is_empty() {
            self.found.push(data.to_vec());
        }
    }

    /// What a job found before it failed is worth keeping too.
    pub fn save(self, job_failed: bool) -> Result<(), String> {
        if job_failed && self.found.is_empty() {
            return Ok(());
        }
        let found =
            Contents::of_ranks(self.found.iter().map(|text| String::from_utf8_lossy(text)))?;
        for file in &self.destinations {
            save_file(file, &found, &self.loaded)?;
        }
        Ok(())
    }
}

/// The FILE of `bspbench params -o FILE` or `bspbench tune -o FILE`. It is read off the command
/// line, so that no rank decides what is written on this machine.
fn bspbench_output(command: &[OsString]) -> Option<&str> {
    let start = command.windows(2).position(|words| {
        Path::new(&words[0]).ends_with("bspbench") && (words[1] == "params" || words[1] == "tune")
    })?;
    let mut words = command[start..].iter().map(|word| word.to_str());
    let rest =
        words.find_map(|word| word?.strip_prefix("--output").or(word?.strip_prefix("-o")))?;
    if rest.is_empty() { words.next()? } else { Some(rest.strip_prefix('=').unwrap_or(rest)) }
}
