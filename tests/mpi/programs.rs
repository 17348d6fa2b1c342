//! Builds the C programs of these tests, and runs them.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{self, Ended, Launch};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const CASES: [&str; 8] = [
    "main",
    "messages",
    "datatypes",
    "collectives",
    "communicators",
    "resources",
    "simulated",
    "faults",
];

/// A folder laid out as `install` leaves a prefix. Commands run in it.
pub struct Prefix(TempDir);

impl Prefix {
    pub fn new() -> Prefix {
        let prefix =
            Prefix(tempfile::Builder::new().prefix("mpi prefix ").tempdir_in(SCRATCH).unwrap());
        for folder in ["bin", "lib/superstep/bin", "lib/superstep/lib"] {
            fs::create_dir_all(prefix.path(folder)).unwrap();
        }
        fs::hard_link(env!("CARGO_BIN_EXE_bspcc"), prefix.path("bin/bspcc")).unwrap();
        let shared = std::env::current_exe().unwrap().with_file_name("libmpi.so");
        for (target, name) in [
            (Path::new(ROOT).join("capi/include"), "include"),
            (Path::new(ROOT).join("mpi/include"), "lib/superstep/include"),
            (support::archive("c"), "lib/libsuperstep_c.a"),
            (support::archive("c"), "lib/superstep/lib/libsuperstep_c.a"),
            (support::archive("mpi"), "lib/libsuperstep_mpi.a"),
            (shared.clone(), "lib/superstep/lib/libmpi.so"),
            (shared, "lib/superstep/lib/libmpi.so.12"),
            (prefix.path("bin/bspcc"), "lib/superstep/bin/mpicc"),
            (prefix.path("bin/bspcc"), "lib/superstep/bin/smpicc"),
            (crate::support::BSPRUN.into(), "lib/superstep/bin/smpirun"),
            (prefix.path("bin/bspcc"), "lib/superstep/bin/mpicxx"),
            (support::BSPRUN.into(), "lib/superstep/bin/mpiexec"),
        ] {
            symlink(target, prefix.path(name)).unwrap();
        }
        prefix
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a line of plain words, in which `@` stands for the folder of the C sources.
    pub fn run(&self, line: &str) -> Ended {
        let sources = format!("{ROOT}/tests/mpi/c/");
        let mut words = line.split_whitespace().map(|word| word.replace('@', &sources));
        let [ours, mpi] = ["bin", "lib/superstep/bin"].map(|folder| self.path(folder));
        let path =
            format!("{}:{}:{}", ours.display(), mpi.display(), std::env::var("PATH").unwrap());
        support::isolated(words.next().unwrap())
            .env("PATH", path)
            .current_dir(&self.0)
            .args(words)
            .finish()
    }

    /// Builds the program `name` with `line`.
    pub fn build(&self, name: &str, line: &str) -> PathBuf {
        self.run(&format!("{line} -o {name}")).success();
        self.path(name)
    }
}

/// The one executable that holds every case, as `compiler` builds it. Its library is not on its search
/// path. Tests share it, from threads or from processes.
pub fn cases_by(compiler: &str) -> PathBuf {
    let program = Path::new(SCRATCH).join(format!("mpi-cases-{}", compiler.replace('.', "-")));
    let lock = File::create(program.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let folders =
        ["tests/mpi/c", "mpi/include"].map(|it| fs::read_dir(Path::new(ROOT).join(it)).unwrap());
    if Some(modified(&program))
        <= folders.into_iter().flatten().map(|it| modified(&it.unwrap().path())).max()
    {
        let files = CASES.map(|name| format!("@{name}.c")).join(" ");
        // With MPICH's header, GCC takes MPI_STATUSES_IGNORE for an array without elements.
        let warnings = if compiler == "mpicc" { "-Wall -Wextra -Werror" } else { "-w" };
        let prefix = Prefix::new();
        fs::rename(
            prefix.build("cases", &format!("{compiler} -g {warnings} -pthread {files}")),
            &program,
        )
        .unwrap();
    }
    program
}

pub fn cases() -> PathBuf {
    cases_by("mpicc")
}

pub fn bsprun(ranks: usize) -> Command {
    let mut command = support::bsprun();
    command.args(["-n", &ranks.to_string()]);
    command
}

pub fn launch(ranks: usize, program: impl AsRef<OsStr>, arguments: &str) -> Ended {
    bsprun(ranks).arg(program).args(arguments.split_whitespace()).finish()
}

#[track_caller]
pub fn assert_passed(ranks: usize, ended: Ended) {
    assert_eq!(ended.success(), format!("passed on {ranks}\n"));
}
