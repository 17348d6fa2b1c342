//! `bspcc`, `bspc++`, `mpicc` and `mpicxx`: the system's compiler, with Superstep's headers and library.

mod flags;
mod library;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use flags::Flags;

const HELP: &str = include_str!("help.txt");

/// What compilers accepted by default when most BSPlib programs were written.
const OLD_C: [&str; 5] = [
    "-fcommon",
    "-Wno-error=implicit-function-declaration",
    "-Wno-error=implicit-int",
    "-Wno-error=incompatible-pointer-types",
    "-Wno-error=int-conversion",
];

/// The linker flags that the runtime needs. The install script writes the same into `superstep.pc`.
const LINK: [&str; 5] = ["-Wl,--gc-sections", "-lpthread", "-ldl", "-lrt", "-lm"];

struct Language {
    wrapper: &'static str,
    /// Its name for `-x`.
    name: &'static str,
    /// The variables that may name the compiler, by precedence.
    variables: [&'static str; 2],
    compiler: &'static str,
    is_mpi: bool,
}

const C: Language = Language {
    wrapper: "bspcc",
    name: "c",
    variables: ["BSP_CC", "CC"],
    compiler: "cc",
    is_mpi: false,
};
const CXX: Language = Language {
    wrapper: "bspc++",
    name: "c++",
    variables: ["BSP_CXX", "CXX"],
    compiler: "c++",
    is_mpi: false,
};
const MPI_C: Language =
    Language { wrapper: "mpicc", variables: ["BSP_CC", "MPICH_CC"], is_mpi: true, ..C };
const MPI_CXX: Language =
    Language { wrapper: "mpicxx", variables: ["BSP_CXX", "MPICH_CXX"], is_mpi: true, ..CXX };

fn main() -> ExitCode {
    let mut arguments = env::args_os();
    let called_as = arguments.next().unwrap_or_default();
    let language = match Path::new(&called_as).file_name().unwrap_or_default().as_bytes() {
        b"mpicc" => MPI_C,
        b"mpicxx" | b"mpic++" | b"mpiCC" => MPI_CXX,
        b"smpicc" => Language { wrapper: "smpicc", ..MPI_C },
        b"smpicxx" => Language { wrapper: "smpicxx", ..MPI_CXX },
        name if name.ends_with(b"++") => CXX,
        _ => C,
    };
    let (error, status) = match Flags::parse(arguments) {
        Ok(flags) => match run(&language, &flags) {
            Ok(()) => return ExitCode::SUCCESS,
            Err(error) => (error, 1),
        },
        Err(error) => (error, 2),
    };
    eprintln!("{}: {error:#}", language.wrapper);
    ExitCode::from(status)
}

fn run(language: &Language, flags: &Flags) -> Result<()> {
    let mut out = io::stdout();
    if flags.help {
        return Ok(out.write_all(HELP.as_bytes())?);
    }
    if flags.man {
        return Ok(out.write_all(manual().as_bytes())?);
    }
    let mut command = compiler(language)?;
    if flags.version {
        writeln!(out, "{} (Superstep) {}", language.wrapper, env!("CARGO_PKG_VERSION"))?;
        command.arg("--version");
    } else {
        if language.wrapper.starts_with("smpi") {
            // Renamed here, so that files which do not include `mpi.h` read the simulated clock too.
            let clocks =
                ["gettimeofday", "clock_gettime"].map(|it| format!("-D{it}=superstep_{it}"));
            command.arg("-DSUPERSTEP_SMPI").args(clocks);
        }
        add_arguments(&mut command, language, flags)?;
    }
    if flags.show {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let mut line = Vec::from_iter(words.map(|word| quote(word.as_bytes()))).join(&b' ');
        line.push(b'\n');
        return Ok(out.write_all(&line)?);
    }
    Err(command.exec()).with_context(|| {
        let (program, variable) = (command.get_program().display(), language.variables[0]);
        format!("cannot run the compiler `{program}` (name another in {variable})")
    })
}

/// A word for a shell, in the one form that build systems also read: `-I"a folder"`.
fn quote(word: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_+,./:=@%-".contains(byte);
    if !word.is_empty() && word.iter().all(is_plain) {
        return word.to_vec();
    }
    let (flag, rest) = word.split_at(if matches!(word, [b'-', b'I' | b'L', ..]) { 2 } else { 0 });
    let escape = |&byte: &u8| b"\"$\\`".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
    [flag, b"\"", &Vec::from_iter(rest.iter().flat_map(escape)), b"\""].concat()
}

/// The help as a manual page. `.nf` keeps troff from reflowing its columns.
fn manual() -> String {
    let (summary, body) = HELP.split_once("\n\n").unwrap_or_default();
    let (version, body) = (env!("CARGO_PKG_VERSION"), body.replace('-', "\\-"));
    format!(
        ".TH bspcc 1 \"\" \"Superstep {version}\"\n.SH NAME\nbspcc, bspc++ \\- {summary}\n\
         .SH DESCRIPTION\n.nf\n{body}"
    )
}

fn compiler(language: &Language) -> Result<Command> {
    let is_wrapper = |word: &String| [C, CXX].iter().any(|l| Path::new(word).ends_with(l.wrapper));
    let mut words = vec![language.compiler.to_owned()];
    for variable in language.variables {
        let value = env::var(variable).unwrap_or_default();
        let named =
            shlex::split(&value).with_context(|| format!("{variable} has an open quote"))?;
        if !named.is_empty() && !named.iter().any(is_wrapper) {
            words = named;
            break;
        }
    }
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    // The compiler may be a script that calls this wrapper again.
    for variable in language.variables {
        command.env_remove(variable);
    }
    Ok(command)
}

fn add_arguments(command: &mut Command, language: &Language, flags: &Flags) -> Result<()> {
    let headers = library::headers()?;
    let is_c = language.name == C.name;
    if language.is_mpi {
        let mpi_headers = library::mpi_headers()?;
        command.arg(joined("-I", &mpi_headers));
        // An installed one has `bsp.h` too, without all else that is under the prefix.
        if !mpi_headers.join("bsp.h").is_file() {
            command.arg(joined("-I", &headers));
        }
    } else {
        // Programs for the Oxford toolset choose their parallel branch by this.
        command.arg(joined("-I", &headers)).arg("-D_BSPFRONT_");
        // After the program's own folders, which may hold another MPI's header.
        if let Ok(mpi_headers) = library::mpi_headers() {
            command.arg("-isystem").arg(mpi_headers);
        }
        if is_c && !flags.has_cxx_source {
            command.args(OLD_C);
        }
    }
    if !flags.defaults.is_empty() {
        let settings = flags.defaults.iter().map(|(name, value)| format!("{name}={value}"));
        command.arg(format!("-DSUPERSTEP_DEFAULTS=\"{}\"", settings.collect::<Vec<_>>().join(" ")));
        if flags.links() {
            // The header registers the defaults, so it is compiled even if all else is objects.
            // It goes first, because the first default of a name counts.
            let name = if flags.has_cxx_source { CXX.name } else { language.name };
            command.args(["-x", name]).arg(headers.join("bsp.h")).args(["-x", "none"]);
        }
    }
    command.args(&flags.passed_on);
    if flags.links() {
        if flags.sets_language {
            command.args(["-x", "none"]);
        }
        add_library(command.args(&flags.for_linker), language, flags)?;
        if is_c && flags.has_cxx_source {
            command.arg("-lstdc++");
        }
    }
    Ok(())
}

/// `mpicc` links the shared library, so that a program and the libraries built for it have one MPI.
fn add_library(command: &mut Command, language: &Language, flags: &Flags) -> Result<()> {
    let is_static = flags.passed_on.iter().any(|flag| flag == "-static");
    match library::shared_library_folder()?.filter(|_| language.is_mpi && !is_static) {
        Some(folder) => {
            command
                .arg(joined("-L", &folder))
                .args(["-Xlinker", "-rpath", "-Xlinker"])
                .arg(&folder);
            // The archive then adds only those of BSPlib's calls that are written in C.
            command.args(["-lmpi", "-lsuperstep_c", "-lm"])
        }
        None if language.is_mpi => command.arg(library::mpi_archive()?).args(LINK),
        None => command.arg(library::mpi_archive().or_else(|_| library::archive())?).args(LINK),
    };
    Ok(())
}

fn joined(flag: &str, path: &Path) -> OsString {
    OsString::from_iter([flag.as_ref(), path.as_os_str()])
}
