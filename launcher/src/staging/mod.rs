//! Staging: the launcher's side of copying files to other hosts.

mod catalog;
pub(crate) mod delivery;
mod folder;
pub(crate) mod parcel;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf, absolute};

pub(crate) use self::catalog::Catalog;
use crate::executable::{Trace, is_system_library, is_system_program};
use crate::exit_reason::ExitReason;
use crate::files::{at_path, below};
use crate::mpi;
use crate::program::{Program, is_executable};
use crate::wire::{Environment, Input, Library, MpiLibrary, ProgramSpec, Source};

/// These are parts of the C library or of a driver, and work only with the rest of their own system.
#[rustfmt::skip]
const NEVER_COPIED: [&str; 16] = [
    "ld-linux", "ld64.so", "libc.so", "libm.so", "libmvec.so", "libpthread.so", "libdl.so",
    "librt.so", "libutil.so", "libanl.so", "libresolv.so", "libnss_", "libthread_db.so",
    "libBrokenLocale.so", "libcuda.so", "libnvidia-",
];

/// Only so many arguments are looked at for the files that they name.
const MOST_NAMED_FILES: usize = 64;

/// What other hosts are told of a job's files.
#[derive(Default)]
pub(crate) struct Staging {
    pub programs: Vec<ProgramSpec>,
    pub inputs: Vec<Input>,
    pub named_files: Vec<OsString>,
}

impl Staging {
    /// For hosts to which nothing is copied.
    pub fn none(programs: &[Program]) -> Staging {
        let spec = |program: &Program| ProgramSpec {
            path: program.path.clone().into(),
            source: Source::Installed,
            command: program.part.command.clone(),
            directory: program.part.directory.clone().map(OsString::from),
            environment: Environment { variables: program.variables.clone(), search_paths: vec![] },
            also_loads: Vec::new(),
            libraries: Vec::new(),
            mpi: program.mpi.clone().map(|path| MpiLibrary { path: path.into(), file: None }),
        };
        Staging { programs: programs.iter().map(spec).collect(), ..Staging::default() }
    }

    /// Reads and hashes all that a host may lack. It blocks.
    pub fn read(programs: &[Program], inputs: &[PathBuf]) -> io::Result<(Staging, Catalog)> {
        let (mut staging, mut catalog) = (Staging::none(programs), Catalog::default());
        for path in inputs {
            let is_folder = path.is_dir();
            let file =
                if is_folder { catalog.add_folder(path)? } else { catalog.add_file(path)? };
            staging.inputs.push(Input { path: path.into(), file, is_folder });
        }
        for (program, spec) in programs.iter().zip(&mut staging.programs) {
            spec.source = source(&program.path, inputs, &mut catalog)?;
            let named = named_files(program);
            let executables = named.iter().chain(inputs).filter(|path| is_executable(path));
            spec.also_loads =
                BTreeSet::from_iter(executables).into_iter().map(Into::into).collect();
            spec.libraries = libraries(program, &spec.also_loads, &mut catalog)?;
            if let Some(library) = &mut spec.mpi {
                library.file = Some(catalog.add_file(library.path.as_ref())?);
            }
            staging.named_files.extend(named.into_iter().map(OsString::from));
        }
        Ok((staging, catalog))
    }
}

/// Refuses a pipe or a device, which could be read only once or for ever.
pub(crate) fn check_input(path: &Path) -> Result<(), ExitReason> {
    let check = || match path.metadata()? {
        metadata if metadata.is_file() || metadata.is_dir() => Ok(()),
        _ => Err(io::Error::other("it is not a regular file or a folder")),
    };
    check().map_err(at_path(path)).map_err(unreadable)
}

pub(crate) fn unreadable(error: io::Error) -> ExitReason {
    ExitReason::usage(format!("cannot copy {error}"))
}

fn source(program: &Path, inputs: &[PathBuf], catalog: &mut Catalog) -> io::Result<Source> {
    for input in inputs {
        if let Ok(rest) = program.strip_prefix(absolute(input)?) {
            return Ok(Source::Staged(below(input, rest).into()));
        }
    }
    let is_prefix = |at: &&Path| ["pyvenv.cfg", "conda-meta"].iter().any(|it| at.join(it).exists());
    Ok(Source::Copy {
        file: catalog.add_file(program)?,
        is_system: is_system_program(program),
        prefix: program.ancestors().nth(2).filter(is_prefix).map(Into::into),
    })
}

/// The arguments, or their values after a `=`, that name something here.
fn named_files(program: &Program) -> Vec<PathBuf> {
    let directory = program.part.directory.clone().unwrap_or_default();
    let paths = program.part.command[1..].iter().take(MOST_NAMED_FILES).filter_map(|word| {
        let value = word.as_bytes().splitn(2, |&byte| byte == b'=').last().map(OsStr::from_bytes);
        let words = [word.as_os_str()].into_iter().chain(value).filter(|word| !word.is_empty());
        words.map(|word| directory.join(word)).find(|path| path.is_file() || path.is_dir())
    });
    paths.collect()
}

fn libraries(
    program: &Program,
    others: &[OsString],
    catalog: &mut Catalog,
) -> io::Result<Vec<Library>> {
    let executables = [&*program.path].into_iter().chain(others.iter().map(Path::new));
    let traces = executables.filter_map(|path| Trace::of(path, &program.variables));
    let mut found = BTreeMap::new();
    for (name, path) in traces.flat_map(|trace| trace.libraries) {
        let is_named = |start: &&str| name.as_bytes().starts_with(start.as_bytes());
        // The loader does not search for a name with a slash.
        let can_travel = !NEVER_COPIED.iter().any(is_named) && !name.as_bytes().contains(&b'/');
        let is_replaced =
            program.mpi.is_some() && mpi::LIBRARY_NAMES.iter().any(|one| name == *one);
        if let Some(path) = path.filter(|_| can_travel && !is_replaced) {
            found.entry(name).or_insert(path);
        }
    }
    let offer = |(name, path): (OsString, PathBuf)| {
        Ok(Library { name, file: catalog.add_file(&path)?, is_system: is_system_library(&path) })
    };
    found.into_iter().map(offer).collect()
}
