//! Builds C programs with the `bspcc` and the library of this build, and runs them.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use tempfile::TempDir;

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
        symlink(archive(), prefix.path("lib/libsuperstep_c.a")).unwrap();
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
    pub fn run(&self, line: &str) -> Outcome {
        let mut words =
            line.split_whitespace().map(|word| word.replace('@', &format!("{SOURCES}/")));
        Outcome::of(self.command(&words.next().unwrap()).args(words), "")
    }
}

/// Cargo builds the library as a dependency of these tests, under a name with a hash in it.
fn archive() -> PathBuf {
    let is_archive = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libsuperstep_c-") && name.ends_with(".a")
    };
    let folder = std::env::current_exe().unwrap().with_file_name("");
    files_in(&folder).filter(is_archive).max_by_key(|path| modified(path)).expect("the C library")
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).ok()
}

/// The one executable that holds every rule. Tests share it, from threads or from processes.
pub fn rules_program(name: &str, flags: &str) -> PathBuf {
    let (archive, folder) = (archive(), Path::new(SCRATCH));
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
    let mut command = Command::new(env!("CARGO_BIN_EXE_bsprun"));
    command.args(["--loopback", "--timeout", "120s", "-npes", &processes.to_string()]);
    command
}

pub fn launch(processes: usize, program: impl AsRef<OsStr>, arguments: &[&str]) -> Outcome {
    Outcome::of(bsprun(processes).arg(program).args(arguments), "")
}

#[derive(Debug)]
pub struct Outcome {
    /// For the message of a failed assertion.
    #[expect(dead_code)]
    command: String,
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command, input: &str) -> Outcome {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(input.as_bytes()).unwrap();
        drop(writer);
        let output = command.stdin(Stdio::from(reader)).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Outcome { command: format!("{command:?}"), status: output.status.code(), stdout, stderr }
    }

    /// Its output, once it has succeeded without a complaint.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status == Some(0) && self.stderr.is_empty(), "{self:#?}");
        self.stdout
    }

    /// Asserts that it failed with `status`, and that one line of its errors has all of `parts`.
    #[track_caller]
    pub fn failure(&self, status: i32, parts: &[&str]) {
        let says_it = |line: &str| parts.iter().all(|part| line.contains(part));
        let is_right = self.status == Some(status) && self.stderr.lines().any(says_it);
        assert!(is_right, "expected status {status} and {parts:?} of {self:#?}");
    }

    pub fn sorted_lines(&self) -> Vec<&str> {
        let mut lines: Vec<&str> = self.stdout.lines().collect();
        lines.sort();
        lines
    }
}
