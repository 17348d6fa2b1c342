//! Sorts a command line into the wrapper's flags and the compiler's.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use superstep_runtime::Pacing;
use superstep_runtime::raw::{DEFAULT_PROFILE, PROFILE_SETTING};

const PACING: [(&str, &str); 5] = [
    ("-bspbuffer", "BSP_PACKET_SIZE"),
    ("-bspslotsize", "BSP_SLOT_SIZE"),
    ("-bspnoslots", "BSP_SLOTS"),
    ("-bspsendlatency", "BSP_SEND_LATENCY"),
    ("-bsproundtrip", "BSP_ROUND_TRIP"),
];

const IGNORED: [&str; 14] = [
    "-finfinite-bsmp-buffers",
    "-fthrottle-procs",
    "-fnothrottle-procs",
    "-fcombine-puts",
    "-fnocombine-puts",
    "-fcheck-syncs",
    "-fnocheck-syncs",
    "-keep",
    "-debug",
    "-shmemsysv",
    "-tcpip",
    "-udpip",
    "-mpi",
    "-lbsponmpi",
];

const IGNORED_WITH_VALUE: [&str; 7] = [
    "-ffixed-bsmp-buffers",
    "-bspbufferstalls",
    "-flibrary-level",
    "-bspfifo",
    "-bspnobuffers",
    "-fcombine-puts-buffer",
    "-fcontention-resolve",
];

/// The compiler's flags whose next word is neither a flag nor an input, whatever it looks like.
const WITH_OPAQUE_VALUE: [&str; 8] =
    ["-o", "-I", "-L", "-MF", "-MT", "-Xlinker", "-Xassembler", "-Xpreprocessor"];
const STOP_BEFORE_LINKING: [&str; 7] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-r"];
const CXX_EXTENSIONS: [&str; 7] = ["cc", "cp", "cxx", "cpp", "CPP", "c++", "C"];

#[derive(Default)]
pub struct Flags {
    pub help: bool,
    pub man: bool,
    pub version: bool,
    pub show: bool,
    pub passed_on: Vec<OsString>,
    pub for_linker: Vec<OsString>,
    /// `BSP_*` settings to build into the program. No value holds a space or a quote.
    pub defaults: BTreeMap<&'static str, String>,
    pub has_cxx_source: bool,
    /// Whether a `-x` would make the compiler take the library for source code.
    pub sets_language: bool,
    has_input: bool,
    stops_early: bool,
    literate_source: Option<String>,
}

impl Flags {
    pub fn parse(mut arguments: impl Iterator<Item = OsString>) -> Result<Flags> {
        let mut flags = Flags::default();
        while let Some(argument) = arguments.next() {
            if !flags.take_own(&argument.to_string_lossy(), &mut arguments)? {
                flags.pass_on(argument, &mut arguments);
            }
        }
        let literate = flags.literate_source.as_deref().filter(|_| !flags.sets_language);
        ensure!(
            literate.is_none(),
            "{} is a literate source, which is not supported: put its code in a .c file",
            literate.unwrap_or_default()
        );
        Ok(flags)
    }

    /// Whether to add the library. `--show` alone shows it too.
    pub fn links(&self) -> bool {
        !self.stops_early && (self.has_input || self.show)
    }

    fn take_own(&mut self, word: &str, rest: &mut impl Iterator<Item = OsString>) -> Result<bool> {
        let (flag, attached) = word.split_once('=').map_or((word, None), |(f, v)| (f, Some(v)));
        let short = flag.strip_prefix('-').filter(|f| f.starts_with('-')).unwrap_or(flag);
        let mut value = || {
            let next = || Some(rest.next()?.to_string_lossy().into_owned());
            attached.map(str::to_owned).or_else(next).context(format!("{flag} needs a value"))
        };
        if let Some((_, setting)) = PACING.iter().find(|(name, _)| *name == short) {
            let value = value()?;
            let alone = BTreeMap::from([(setting.to_string(), value.clone())]);
            Pacing::default().with_settings(&alone).map_err(|why| anyhow!("{flag}: {why}"))?;
            self.defaults.insert(setting, value.trim().to_owned());
            return Ok(true);
        }
        match short {
            "-help" if attached.is_none() => self.help = true,
            "-man" => self.man = true,
            "-version" => self.version = true,
            "-show" | "-link_info" | "-link-info" => self.show = true,
            "-compile_info" | "-compile-info" => (self.show, self.stops_early) = (true, true),
            "-prof" | "-cgprof" | "-stat" => {
                self.defaults.insert(PROFILE_SETTING, DEFAULT_PROFILE.to_owned());
            }
            "-cflags" => {
                let mut words = split(flag, &value()?)?.into_iter();
                while let Some(word) = words.next() {
                    self.pass_on(word, &mut words);
                }
            }
            "-ldflags" => self.for_linker.extend(split(flag, &value()?)?),
            _ if IGNORED_WITH_VALUE.contains(&flag) => {
                value()?;
            }
            _ => return Ok(IGNORED.contains(&word)),
        }
        Ok(true)
    }

    fn pass_on(&mut self, argument: OsString, rest: &mut impl Iterator<Item = OsString>) {
        let word = argument.to_string_lossy().into_owned();
        self.passed_on.push(argument);
        if WITH_OPAQUE_VALUE.contains(&&*word) {
            if let Some(value) = rest.next() {
                self.passed_on.push(value);
            }
        } else if let Some(attached) = word.strip_prefix("-x") {
            let separate = if attached.is_empty() { rest.next() } else { None };
            self.sets_language = true;
            self.has_cxx_source |= separate.as_deref().unwrap_or(attached.as_ref()) == "c++";
            if let Some(language) = separate {
                self.passed_on.push(language);
            }
        } else if word == "-" || !word.starts_with('-') {
            let extension = Path::new(&word).extension().unwrap_or_default();
            self.has_cxx_source |= CXX_EXTENSIONS.iter().any(|known| extension == *known);
            self.has_input = true;
            if extension == "lc" {
                self.literate_source = Some(word);
            }
        } else {
            self.stops_early |= STOP_BEFORE_LINKING.contains(&&*word);
        }
    }
}

fn split(flag: &str, value: &str) -> Result<Vec<OsString>> {
    let words = shlex::split(value).with_context(|| format!("{flag} has an open quote"))?;
    Ok(words.into_iter().map(OsString::from).collect())
}
