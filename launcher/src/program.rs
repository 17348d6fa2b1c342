//! The programs that the user named.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use crate::command_line::Part;
use crate::environment::{self, Variables};
use crate::exit_reason::ExitReason;
use crate::mpi;
use crate::options::Options;

/// One of a job's programs, found on this machine.
#[derive(Clone)]
pub(crate) struct Program {
    /// Absolute.
    pub path: PathBuf,
    pub part: Part,
    pub variables: Variables,
    /// Our MPI library, if it is to run on that.
    pub mpi: Option<PathBuf>,
}

impl Program {
    /// All of them. `--check` may have none.
    pub fn find_all(options: &Options) -> Result<Vec<Program>, ExitReason> {
        let parts = options.parts.iter().filter(|part| !part.command.is_empty());
        parts.map(|part| Program::find(part, options)).collect()
    }

    fn find(part: &Part, options: &Options) -> Result<Program, ExitReason> {
        let name = &part.command[0];
        let in_directory = part.directory.as_ref().map(|directory| directory.join(name));
        let path = match in_directory.filter(|path| is_executable(path)) {
            Some(path) => find(path.as_os_str()),
            None => find(name),
        };
        let program = Program {
            path: path.map_err(ExitReason::usage)?,
            part: part.clone(),
            variables: environment::requested(options, &part.exports)?,
            mpi: None,
        };
        Ok(Program { mpi: mpi::library_for(&program, options)?, ..program })
    }
}

/// Looks in the working directory, beside this executable, then on PATH. Returns an absolute path.
pub(crate) fn find(name: &OsStr) -> Result<PathBuf, String> {
    let mut places = vec![PathBuf::from(name)];
    let is_path = name.as_encoded_bytes().contains(&b'/');
    if !is_path {
        if let Ok(own) = std::env::current_exe() {
            places.push(own.with_file_name(name));
        }
        places.extend(places_on_path(name));
    }
    let name = name.display();
    if let Some(found) = places.iter().find(|place| is_executable(place)) {
        return std::path::absolute(found).map_err(|error| format!("cannot run {name}: {error}"));
    }
    Err(match places.iter().find(|place| place.is_file()) {
        Some(file) => format!(
            "cannot run {}: it lacks execute permission (chmod +x), or its file system is mounted noexec",
            file.display()
        ),
        None if places[0].is_dir() => format!("cannot run {name}: it is a directory"),
        None if is_path => format!("cannot find the program {name}"),
        None => format!(
            "cannot find the program {name} in the working directory, beside bsprun or on PATH"
        ),
    })
}

/// What the system would run under this name.
pub(crate) fn on_path(name: &OsStr) -> Option<PathBuf> {
    if name.as_encoded_bytes().contains(&b'/') {
        return Some(name.into());
    }
    places_on_path(name).into_iter().find(|place| is_executable(place))
}

fn places_on_path(name: &OsStr) -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    std::env::split_paths(&path).map(|folder| folder.join(name)).collect()
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}
