//! What to tell the user when a host does not work: the cause, and the remedy.

use humantime::format_duration;

use super::bootstrap::LoginError;
use crate::wire::PROTOCOL_VERSION;

pub(crate) const REBUILD_PROGRAM: &str = "Build the program for that host, or make a static build: \
    RUSTFLAGS='-C target-feature=+crt-static', or cc -static.";

const REBUILD_AGENT: &str = "Use a static build of bsprun (RUSTFLAGS='-C target-feature=+crt-static'), \
    or name one that was built for the hosts with --agent FILE.";

/// What ssh and srun say, and the remedy. `HOST` stands for the host.
const REMEDIES: [(&str, &str); 9] = [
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
    ("srun: error", "Check that the host is in this allocation, or log in with --rsh ssh."),
];

/// Explains a failed login to `host`, given what the login wrote to stderr.
pub(super) fn explain(error: &LoginError, host: &str, stderr: &str) -> String {
    let check = "Check that `ssh HOST true` works without asking anything.";
    let (cause, remedy) = match error {
        LoginError::Refused => {
            let known = REMEDIES.iter().find(|(symptom, _)| stderr.contains(symptom));
            ("the login failed".to_owned(), known.map_or(check, |known| known.1))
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
            "Check that there is room in ~/.cache there.",
        ),
        LoginError::AgentUnreadable(error) => (error.to_string(), ""),
        LoginError::AgentDidNotStart(_) if stderr.contains("was cut short") => {
            return explain(&LoginError::CopyFailed, host, stderr);
        }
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
