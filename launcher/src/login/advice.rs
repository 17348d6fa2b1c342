//! What to tell the user when a host does not work: the cause, and the remedy.

use std::ffi::OsString;

use humantime::format_duration;

use super::bootstrap::LoginError;
use super::shell::Route;
use crate::wire::PROTOCOL_VERSION;

pub(crate) const REBUILD_PROGRAM: &str = "Build the program for that host, or make a static build: \
    RUSTFLAGS='-C target-feature=+crt-static', or cc -static.";

const REBUILD_AGENT: &str = "Use a static build of bsprun (RUSTFLAGS='-C target-feature=+crt-static'), \
    or name one that was built for the hosts with --agent FILE.";

/// What ssh and srun say, and the remedy. `HOST` stands for the host.
const REMEDIES: [(&str, &str); 11] = [
    (
        "IDENTIFICATION HAS CHANGED",
        "Its host key has changed. If you know why, forget the old one with `ssh-keygen -R HOST`, then run `ssh HOST` once.",
    ),
    (
        "Host key verification failed",
        "Run `ssh HOST` once to check its host key and add it to ~/.ssh/known_hosts.",
    ),
    (
        "Permission denied (",
        "bsprun never asks for a password. Install your key with `ssh-copy-id HOST`, and unlock it with `ssh-add`.",
    ),
    (
        "Too many authentication failures",
        "Name the right key in ~/.ssh/config, with IdentityFile and IdentitiesOnly.",
    ),
    ("Could not resolve hostname", "Check the name in the host list."),
    (
        "Connection refused",
        "Check that sshd runs there. If it is not on port 22, add port=N to the host's line.",
    ),
    ("timed out", "Check that the host is up, and that no firewall drops ssh."),
    ("No route to host", "Check that the host is up."),
    ("stdio forwarding failed", "Check that the gateway can reach it, and allows forwarding."),
    (
        "srun: unrecognized option",
        "bsprun needs Slurm 20.11 or later. With an older one, log in with --rsh ssh.",
    ),
    ("srun: error", "Check that the host is in this allocation, or log in with --rsh ssh."),
];

/// Explains a failed login to `host`, given what the login wrote to stderr.
pub(super) fn explain(error: &LoginError, host: &str, route: &Route, stderr: &str) -> String {
    let check = "Check that `ssh HOST true` works without asking anything.";
    let mut host = host;
    let (cause, remedy) = match error {
        LoginError::Refused => {
            let mut cause = "the login failed".to_owned();
            // The host's own ssh then saw its connection end before any greeting.
            if let Some(gateway) = route.gateways.first()
                && is_closed_early(stderr)
                && !stderr.contains("open failed")
            {
                let names =
                    Vec::from_iter(route.gateways.iter().rev().map(|gateway| &*gateway.name));
                cause = format!("the login to its gateway {} failed", names.join(" or "));
                host = &gateway.name;
            }
            (cause, remedy_for(stderr).unwrap_or(check))
        }
        LoginError::Stalled(time) => (
            format!("the login made no progress for {}", format_duration(*time)),
            "Check that `ssh HOST true` works without asking anything. If it is only slow, raise --host-timeout.",
        ),
        LoginError::TooMuchOutput => (
            "the login printed more than 1 MiB without running its command".to_owned(),
            "Check the shell's start-up files there.",
        ),
        LoginError::NoCacheFolder => (
            "~/.cache, /tmp and /var/tmp are all unwritable or mounted noexec".to_owned(),
            "Set XDG_CACHE_HOME there to a folder from which programs may run, or install bsprun and the program there and use --no-stage.",
        ),
        LoginError::CopyFailed => (
            "the copy of the agent failed".to_owned(),
            "Check that there is room in ~/.cache or /tmp there.",
        ),
        LoginError::AgentUnreadable(error) => (error.to_string(), ""),
        LoginError::AgentDidNotStart(_)
            if stderr.contains("bsprun: not found") && !stderr.contains("/bsprun: not found") =>
        {
            (
                "bsprun is not installed there".to_owned(),
                "Install it, name its path there with --agent FILE, or leave out --no-stage.",
            )
        }
        LoginError::AgentDidNotStart(system) => {
            (format!("it runs {system} and cannot run the agent"), REBUILD_AGENT)
        }
        LoginError::VersionMismatch(theirs) => (
            format!("its agent is bsprun {theirs}, and this is bsprun {PROTOCOL_VERSION}"),
            "Use the same version on both.",
        ),
    };
    with_stderr(&cause, stderr, &remedy.replace("HOST", host))
}

fn remedy_for(stderr: &str) -> Option<&'static str> {
    REMEDIES.iter().find(|(symptom, _)| stderr.contains(symptom)).map(|known| known.1)
}

fn is_closed_early(stderr: &str) -> bool {
    ["_exchange_identification", "Connection closed by", "Connection reset by"]
        .iter()
        .any(|symptom| stderr.contains(symptom))
}

/// Whether a server has hung up for no given reason, as sshd does beyond its `MaxStartups`.
pub(super) fn is_turned_away(stderr: &str) -> bool {
    is_closed_early(stderr) && remedy_for(stderr).is_none()
}

pub(super) fn lacks_remote_command(stderr: &str) -> bool {
    stderr.contains("Bad configuration option: remotecommand")
}

/// What to add to the failure of a rank on a host that lacks files which its arguments name.
pub(crate) fn stage_absent(host: &str, paths: &[OsString]) -> String {
    let flag = |path: &OsString| {
        let path = printable(&path.to_string_lossy());
        format!(" --stage {}", shlex::try_quote(&path).unwrap_or_default())
    };
    let flags = String::from_iter(paths.iter().map(flag));
    format!("\n{host} lacks files that the command names. To copy them there, add{flags}")
}

/// Python says the same of its own library, when the host has only a copy of the interpreter.
pub(crate) fn is_import_error(stderr: &[u8]) -> bool {
    memchr::memmem::find(stderr, b"No module named ").is_some()
}

pub(crate) fn supply_python(host: &str) -> String {
    format!(
        "\nPython on {host} lacks a module. Install the same Python and packages there, at the same \
         path; or copy them with --stage FOLDER, for your virtual environment, your own modules, and \
         a Python that the host lacks"
    )
}

/// A cause, then another program's stderr, indented, then a remedy.
pub(super) fn with_stderr(cause: &str, stderr: &str, remedy: &str) -> String {
    let quoted = stderr.lines().map(str::trim_end).filter(|line| !line.is_empty());
    let quoted: String = quoted.map(|line| format!("\n  {}", printable(line))).collect();
    format!("{cause}{quoted}\n{remedy}").trim_end().to_owned()
}

fn printable(line: &str) -> String {
    line.replace(|letter: char| letter.is_control() && letter != '\t', "\u{fffd}")
}

/// Whether the first thing that a rank wrote to stderr is the dynamic loader refusing to start it.
pub(crate) fn is_loader_error(stderr: &str) -> bool {
    [
        "error while loading shared libraries",
        "Error loading shared library",
        "' not found (required by",
    ]
    .iter()
    .any(|symptom| stderr.contains(symptom))
}
