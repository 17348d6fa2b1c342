//! Builds C programs with the `bspcc` and the library of this build, and runs them.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use tempfile::TempDir;

use crate::support::{self, Ended, Launch};

pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/capi/c");
pub const HEADERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/capi/include");
const BSPCC: &str = env!("CARGO_BIN_EXE_bspcc");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// A folder laid out as `install` leaves a prefix. Commands run in it.
pub struct Prefix(TempDir);

impl Prefix {
    pub fn new() -> Prefix {
        let prefix =
            Prefix(tempfile::Builder::new().prefix("a prefix ").tempdir_in(SCRATCH).unwrap());
        fs::create_dir(prefix.path("bin")).unwrap();
        fs::create_dir(prefix.path("lib")).unwrap();
        fs::hard_link(BSPCC, prefix.path("bin/bspcc")).unwrap();
        symlink("bspcc", prefix.path("bin/bspc++")).unwrap();
        symlink(HEADERS, prefix.path("include")).unwrap();
        symlink(support::archive("c"), prefix.path("lib/libsuperstep_c.a")).unwrap();
        prefix
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `program` is found in the prefix first.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        command.current_dir(&self.0).env("PATH", path).env("LC_ALL", "C");
        for variable in ["CC", "CXX", "BSP_CC", "BSP_CXX", "CFLAGS", "LDFLAGS", "MAKEFLAGS"] {
            command.env_remove(variable);
        }
        command
    }

    /// Runs a line of plain words, in which `@` stands for the folder of the C sources.
    pub fn run(&self, line: &str) -> Ended {
        let mut words =
            line.split_whitespace().map(|word| word.replace('@', &format!("{SOURCES}/")));
        self.command(&words.next().unwrap()).args(words).finish()
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).ok()
}

/// The one executable that holds every rule. Tests share it, from threads or from processes.
pub fn rules_program(name: &str, flags: &str) -> PathBuf {
    let (archive, folder) = (support::archive("c"), Path::new(SCRATCH));
    let program = folder.join(name).with_extension(archive.file_stem().unwrap());
    let lock = File::create(folder.join(name).with_extension("lock")).unwrap();
    lock.lock().unwrap();
    let sources = files_in(SOURCES.as_ref()).chain(files_in(HEADERS.as_ref()));
    let newest = sources.chain([archive, BSPCC.into()]).map(|path| modified(&path)).max();
    if Some(modified(&program)) <= newest {
        let files = "@main.c @remote_memory.c @registration.c @messages.c @random_supersteps.c \
                     @level1.c @life_cycle.c";
        let prefix = Prefix::new();
        prefix.run(&format!("bspcc -Wall -Wextra -Werror {flags} {files} -o rules")).success();
        fs::rename(prefix.path("rules"), &program).unwrap();
    }
    program
}

pub fn bsprun(processes: usize) -> Command {
    let mut command = support::bsprun();
    command.args(["-npes", &processes.to_string()]);
    command
}

pub fn launch(processes: usize, program: impl AsRef<OsStr>, arguments: &[&str]) -> Ended {
    bsprun(processes).arg(program).args(arguments).finish()
}
