//! Telling whether a program was built for an MPI, and finding the library that stands in for MPICH's.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::executable::{self, Trace};
use crate::exit_reason::ExitReason;
use crate::options::Options;
use crate::program::{self, Program};

/// The names by which programs ask for MPICH's library. The first is our library's own.
pub(crate) const LIBRARY_NAMES: [&str; 2] = ["libmpi.so.12", "libmpich.so.12"];
/// Those of Open MPI 2, and of 3 to 5.
const OPEN_MPI_NAMES: [&str; 2] = ["libmpi.so.20", "libmpi.so.40"];
/// The starts of the names of libraries that load no MPI.
const PLAIN_LIBRARIES: [&str; 8] =
    ["ld-", "libc.so", "libm.so", "libgcc_s.", "libstdc++.", "libpthread.", "libdl.", "librt."];

/// How much of a script is read, and how many of the files that a command names.
const LONGEST_SCRIPT: u64 = 1 << 20;
const MOST_FILES: usize = 64;

/// What a file runs on, from the weakest evidence to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Nothing,
    /// It could load an MPI while it runs.
    Perhaps,
    Mpich,
    OpenMpi,
}

/// The library to put under `program`, if it needs one.
pub(crate) fn library_for(
    program: &Program,
    options: &Options,
) -> Result<Option<PathBuf>, ExitReason> {
    if options.no_mpi {
        return Ok(None);
    }
    let name = program.part.command[0].display();
    let need = match linked_with(&program.path, program) {
        Need::OpenMpi => {
            return Err(ExitReason::usage(format!(
                "{name} was built for Open MPI, whose binary interface is not Superstep's, so each \
                 rank would be a job of its own. Build it again with bspcc or Superstep's mpicc, or \
                 install its build for MPICH. --no-mpi runs it as it is"
            )));
        }
        Need::Nothing if options.mpi => Need::Mpich,
        // If what it starts turns out to be for Open MPI, our `MPI_Init` says so.
        Need::Nothing => started_by(program, options.is_mpirun),
        need => need,
    };
    match find_library() {
        _ if need == Need::Nothing => Ok(None),
        None if need > Need::Perhaps => Err(ExitReason::usage(format!(
            "{name} needs Superstep's MPI library, which is not beside bsprun. Add it with ./install \
             or `cargo build --release --workspace`, in Superstep's source. --no-mpi runs it as it is"
        ))),
        found => Ok(found),
    }
}

/// Under this executable's prefix, or where cargo built it.
pub(crate) fn find_library() -> Option<PathBuf> {
    let own = std::env::current_exe().ok()?;
    let installed = own.parent()?.with_file_name("lib/superstep/lib").join(LIBRARY_NAMES[0]);
    // A build for tests leaves it only in `deps`.
    let built = ["deps/libmpi.so", "libmpi.so"].map(|name| own.with_file_name(name));
    [installed].into_iter().chain(built).find(|place| place.is_file())
}

fn linked_with(path: &Path, program: &Program) -> Need {
    let is_plain = |name: &String| PLAIN_LIBRARIES.iter().any(|start| name.starts_with(start));
    if executable::needed_libraries(path).unwrap_or_default().iter().all(is_plain) {
        return Need::Nothing;
    }
    let loaded = Trace::of(path, &program.variables).unwrap_or_default().libraries;
    let loads =
        |names: [&str; 2]| loaded.iter().any(|(name, _)| names.iter().any(|one| name == one));
    match (loads(OPEN_MPI_NAMES), loads(LIBRARY_NAMES)) {
        (true, _) => Need::OpenMpi,
        (false, true) => Need::Mpich,
        (false, false) => Need::Nothing,
    }
}

/// Looks at the programs that its arguments name, as in `valgrind ./solver`, and that scripts name.
fn started_by(program: &Program, is_mpirun: bool) -> Need {
    let arguments = Vec::from_iter(program.part.command[1..].iter().map(|word| word.as_bytes()));
    let (mut texts, mut files) = (vec![arguments.join(&b' ')], vec![program.path.clone()]);
    let directory = program.part.directory.clone().unwrap_or_default();
    let mut folders = vec![directory.clone()];
    let whole = arguments.iter().map(|word| directory.join(OsStr::from_bytes(word)));
    files.extend(whole.take(MOST_FILES).filter(|path| path.is_file()));
    let (mut seen, mut need) = (BTreeSet::new(), Need::Nothing);
    while seen.len() < MOST_FILES && need <= Need::Perhaps {
        if let Some(text) = texts.pop() {
            need = need.max(perhaps(memchr::memmem::find(&text, b"mpi4py").is_some()));
            files.extend(named_programs(&text, &mut folders));
        }
        let Some(path) = files.pop() else { break };
        if !seen.insert(path.clone()) {
            continue;
        }
        match script(&path) {
            Some(text) => {
                need = need.max(perhaps(is_mpirun));
                texts.push(text);
                folders.extend(path.parent().map(Path::to_owned));
            }
            None if path == program.path => need = need.max(perhaps(has_mpi4py(&path, program))),
            None => {
                need =
                    need.max(linked_with(&path, program)).max(perhaps(has_mpi4py(&path, program)))
            }
        }
    }
    need
}

fn perhaps(is_possible: bool) -> Need {
    if is_possible { Need::Perhaps } else { Need::Nothing }
}

/// The programs among the words of `text`, but for the system's scripts. A script may change into
/// any folder that it names, and a variable before a slash may stand for any of the `folders`.
fn named_programs(text: &[u8], folders: &mut Vec<PathBuf>) -> Vec<PathBuf> {
    const MOST_WORDS: usize = 1024;
    const MOST_FOLDERS: usize = 16;
    let words = text.split(|byte| byte.is_ascii_whitespace() || b"\"'`;&|()=!".contains(byte));
    let words = BTreeSet::from_iter(words.filter(|word| !word.is_empty()).take(MOST_WORDS));
    let words = Vec::from_iter(words.into_iter().map(|word| Path::new(OsStr::from_bytes(word))));
    let named = words.iter().map(|word| folders[0].join(word)).filter(|path| path.is_dir());
    folders.extend(Vec::from_iter(named));
    folders.truncate(MOST_FOLDERS);
    let find = |word: &Path| {
        let is_fixed = |part: &&OsStr| !part.as_bytes().contains(&b'$') && *part != "/";
        let rest = PathBuf::from_iter(word.iter().filter(is_fixed));
        let mut places =
            [word, &rest].into_iter().flat_map(|it| folders.iter().map(move |at| at.join(it)));
        places
            .find(|path| program::is_executable(path))
            .or_else(|| program::on_path(word.as_os_str()))
    };
    let is_wanted = |path: &PathBuf| {
        program::is_executable(path)
            && !(executable::is_system_program(path) && script(path).is_some())
    };
    words.into_iter().filter_map(find).filter(is_wanted).collect()
}

fn script(path: &Path) -> Option<Vec<u8>> {
    let (mut file, mut text) = (File::open(path).ok()?.take(2), Vec::new());
    file.read_to_end(&mut text).ok()?;
    let is_script = text == b"#!" || path.extension().is_some_and(|end| end == "py" || end == "sh");
    file.set_limit(LONGEST_SCRIPT);
    is_script.then(|| file.read_to_end(&mut text).ok())?.map(|_| text)
}

/// Whether this is a Python that could find mpi4py, which any module may import.
fn has_mpi4py(path: &Path, program: &Program) -> bool {
    if !path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"python")) {
        return false;
    }
    let given = program.variables.iter().rfind(|it| it.0 == "PYTHONPATH").map(|it| it.1.clone());
    let search_path = given.or_else(|| std::env::var_os("PYTHONPATH")).unwrap_or_default();
    let own = path.ancestors().nth(2).map(Path::to_owned);
    let user = std::env::home_dir().map(|home| home.join(".local"));
    let prefixes = [own.clone(), own.map(|own| own.join("local")), user].into_iter().flatten();
    let libraries = prefixes.flat_map(|prefix| ["lib", "lib64"].map(|name| prefix.join(name)));
    let versions = libraries.filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
    let packages =
        versions.filter(|version| version.file_name().as_bytes().starts_with(b"python")).flat_map(
            |version| ["site-packages", "dist-packages"].map(|name| version.path().join(name)),
        );
    std::env::split_paths(&search_path).chain(packages).any(|folder| folder.join("mpi4py").is_dir())
}
