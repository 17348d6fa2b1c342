//! From the words that the user typed to those that clap parses.

mod mpirun;
mod single_dash;
mod smpirun;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{ArgMatches, Command, FromArgMatches};

use crate::options::Options;

/// One of a job's programs, and what the command line says of it alone.
#[derive(Clone, Debug, Default)]
pub(crate) struct Part {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    pub ranks: Option<usize>,
    /// Its own host list, if it does not share the job's.
    pub hosts: Option<String>,
    pub directory: Option<PathBuf>,
    pub exports: Vec<OsString>,
}

/// The words for one program.
#[derive(Default)]
struct Segment {
    /// As clap spells them.
    flags: Vec<OsString>,
    hosts: Vec<String>,
    exports: Vec<OsString>,
    /// The flags that mean nothing here.
    ignored: Vec<String>,
    command: Vec<OsString>,
}

/// Parses a command line of `command`, which holds [`Options`]. Under the names `mpirun` and
/// `mpiexec`, a `:` begins another program.
pub fn parse(
    mut command: Command,
    words: impl IntoIterator<Item = OsString>,
) -> Result<(Options, ArgMatches), clap::Error> {
    command.build();
    let mut words = words.into_iter();
    let name = words.next().unwrap_or_default();
    let words = Vec::from_iter(words);
    let is_mpirun =
        Path::new(&name).file_name().is_some_and(|it| it == "mpirun" || it == "mpiexec");
    let is_smpirun = Path::new(&name).file_name().is_some_and(|it| it == "smpirun");
    let segments = words.split(|word| is_mpirun && word == ":");
    let segments = segments.map(|words| Segment::read(&command, words, is_smpirun));
    let segments = segments.collect::<Result<Vec<_>, _>>();
    let segments = segments.map_err(|cause| command.error(ErrorKind::InvalidValue, cause))?;

    let parse = |flags: &[OsString], program: &[OsString]| {
        let separator = (!program.is_empty()).then(|| OsString::from("--"));
        let words = [name.clone()].into_iter().chain(flags.iter().cloned()).chain(separator);
        let matches = command.clone().try_get_matches_from(words.chain(program.iter().cloned()))?;
        Ok::<_, clap::Error>((Options::from_arg_matches(&matches)?, matches))
    };
    // Whatever is not a matter of one program holds for all, wherever it stands.
    let all_flags = Vec::from_iter(segments.iter().flat_map(|it| it.flags.iter().cloned()));
    let (mut options, matches) = parse(&all_flags, &segments[0].command)?;
    for segment in &segments {
        let own = match segments.len() {
            1 => options.clone(),
            _ => parse(&segment.flags, &segment.command)?.0,
        };
        options.parts.push(Part {
            command: own.command,
            ranks: own.nprocs,
            hosts: Some(segment.hosts.join(",")).filter(|hosts| !hosts.is_empty()),
            directory: own.wdir,
            exports: segment.exports.clone(),
        });
    }
    share_first_part(&mut options);
    if is_smpirun && options.platform.is_none() {
        let cause =
            "smpirun needs -platform, with a file or a short form such as ring:32,100Gbps,1us";
        return Err(command.error(ErrorKind::MissingRequiredArgument, cause));
    }
    options.is_mpirun = is_mpirun || is_smpirun;
    options.notes = notes(&segments);
    Ok((options, matches))
}

/// Hosts and a directory that only the first program is given are meant for the whole job.
fn share_first_part(options: &mut Options) {
    let [first, rest @ ..] = &mut options.parts[..] else { return };
    if first.hosts.is_some() && rest.iter().all(|part| part.hosts.is_none()) {
        (options.hosts, options.hostfile) = (first.hosts.take(), None);
    }
    if rest.iter().all(|part| part.directory.is_none()) {
        rest.iter_mut().for_each(|part| part.directory.clone_from(&first.directory));
    }
}

fn notes(segments: &[Segment]) -> Vec<String> {
    let mut notes = Vec::new();
    let ignored = Vec::from_iter(segments.iter().flat_map(|it| &it.ignored).map(String::as_str));
    if !ignored.is_empty() {
        notes.push(format!("note: ignoring what means nothing here: {}", ignored.join(", ")));
    }
    let begins_program = |flag: &OsStr| {
        let name = flag.to_str().and_then(|flag| flag.strip_prefix('-')).unwrap_or_default();
        ["n", "np", "npes", "c", "H", "host", "wdir", "env", "x"].contains(&name.trim_matches('-'))
    };
    if segments[0].command.windows(2).any(|pair| pair[0] == ":" && begins_program(&pair[1])) {
        notes.push(
            "warning: `:` and what follows it are arguments of the one program. To run several \
             programs, call bsprun by the name mpirun or mpiexec"
                .to_owned(),
        );
    }
    notes
}

impl Segment {
    /// The flags end where the program begins, so that none of its arguments is taken for ours.
    fn read(command: &Command, words: &[OsString], is_smpirun: bool) -> Result<Segment, String> {
        let mut segment = Segment::default();
        let mut words = words.iter().cloned();
        while let Some(word) = words.next() {
            if word == "--" || word == "-" || !word.as_encoded_bytes().starts_with(b"-") {
                segment.command.extend((word != "--").then_some(word));
                break;
            }
            if !smpirun::translate(&word, &mut words, &mut segment)
                && !mpirun::translate(&word, &mut words, &mut segment)?
            {
                let (flag, wants_value) = single_dash::expand(command, word);
                segment.flags.push(flag);
                segment.flags.extend(words.by_ref().take(wants_value.into()));
            }
        }
        for word in words {
            if !(is_smpirun && smpirun::take_setting(&word, &mut segment)) {
                segment.command.push(word);
            }
        }
        Ok(segment)
    }
}
