//! `bspcc` and `bspc++`: the system's compiler, with Superstep's BSPlib header and library.

mod flags;
mod library;

use std::env;
use std::ffi::{OsStr, OsString};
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
}

const C: Language =
    Language { wrapper: "bspcc", name: "c", variables: ["BSP_CC", "CC"], compiler: "cc" };
const CXX: Language =
    Language { wrapper: "bspc++", name: "c++", variables: ["BSP_CXX", "CXX"], compiler: "c++" };

fn main() -> ExitCode {
    let mut arguments = env::args_os();
    let called_as = arguments.next().unwrap_or_default();
    let language = if called_as.as_bytes().ends_with(b"++") { CXX } else { C };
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
        add_arguments(&mut command, language, flags)?;
    }
    if flags.show {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let mut line = shlex::bytes::try_join(words.map(OsStr::as_bytes))?;
        line.push(b'\n');
        return Ok(out.write_all(&line)?);
    }
    Err(command.exec()).with_context(|| {
        let (program, variable) = (command.get_program().display(), language.variables[0]);
        format!("cannot run the compiler `{program}` (name another in {variable})")
    })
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
    let mut include = OsString::from("-I");
    include.push(&headers);
    command.arg(include);
    let is_c = language.name == C.name;
    if is_c && !flags.has_cxx_source {
        command.args(OLD_C);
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
        command.args(&flags.for_linker).arg(library::archive()?).args(LINK);
        if is_c && flags.has_cxx_source {
            command.arg("-lstdc++");
        }
    }
    Ok(())
}
