//! Turning the end of a rank's process into the job's error and exit status.

use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use crate::job::PANIC_STATUS;
use crate::{Error, Report};

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// It exited with this status.
    Code(i32),
    /// This signal killed it.
    Signal(i32),
}

impl From<std::process::ExitStatus> for Exit {
    fn from(status: std::process::ExitStatus) -> Exit {
        let signal = std::os::unix::process::ExitStatusExt::signal(&status);
        signal.map_or_else(|| Exit::Code(status.code().unwrap_or(1)), Exit::Signal)
    }
}

/// The failure of a rank that has gone before the job could start.
pub(crate) fn absence() -> Error {
    let cause = "exited with status 0 without joining the job, while other ranks wait for it";
    Error::Lost(Report::new(cause))
}

/// What a rank has said that may explain its end.
#[derive(Default)]
pub(crate) struct ExitClues {
    pub(crate) panic: Option<Error>,
    pub(crate) crash_hint: Option<String>,
}

/// Adds any rank's hint to an error that the state of one rank may cause on another.
pub(crate) fn add_hint<'a>(error: &mut Error, mut clues: impl Iterator<Item = &'a ExitClues>) {
    if let Error::Invalid(report) | Error::Mismatch(report) | Error::Deadlock(report) = error
        && let Some(hint) = clues.find_map(|clues| clues.crash_hint.as_deref())
    {
        let joint = if report.cause.contains('\n') { "\n" } else { "; " };
        report.cause.extend([joint, hint]);
    }
}

impl ExitClues {
    /// The failure of a rank that ended badly or too soon; `exit` is `None` if it only hung up.
    pub(crate) fn explain(&self, exit: Option<Exit>) -> (Error, u8) {
        let status = match exit {
            None if self.panic.is_some() => PANIC_STATUS,
            None | Some(Exit::Code(0)) => 1,
            Some(Exit::Code(code)) => code.clamp(1, 255) as u8,
            Some(Exit::Signal(signal)) => 128 + signal.clamp(1, 127) as u8,
        };
        let is_from_panic = match exit {
            Some(Exit::Signal(signal)) => signal == Signal::ABORT.as_raw(),
            Some(Exit::Code(code)) => code == PANIC_STATUS.into(),
            None => true,
        };
        if is_from_panic && let Some(panic) = &self.panic {
            return (panic.clone(), status);
        }
        let cause = match exit {
            None => "hung up on the job without finishing".to_owned(),
            Some(Exit::Code(0)) => "exited with status 0 without finishing the job".to_owned(),
            Some(Exit::Code(code)) => format!("exited with status {code}"),
            Some(Exit::Signal(signal)) => self.explain_signal(signal),
        };
        (Error::Lost(Report::new(cause)), status)
    }

    fn explain_signal(&self, number: i32) -> String {
        let crashes = [
            (Signal::SEGV, "SIGSEGV"),
            (Signal::BUS, "SIGBUS"),
            (Signal::FPE, "SIGFPE"),
            (Signal::ILL, "SIGILL"),
            (Signal::ABORT, "SIGABRT"),
        ];
        let others = [
            (Signal::KILL, "SIGKILL"),
            (Signal::TERM, "SIGTERM"),
            (Signal::INT, "SIGINT"),
            (Signal::HUP, "SIGHUP"),
            (Signal::QUIT, "SIGQUIT"),
            (Signal::PIPE, "SIGPIPE"),
            (Signal::ALARM, "SIGALRM"),
            (Signal::TRAP, "SIGTRAP"),
            (Signal::USR1, "SIGUSR1"),
            (Signal::USR2, "SIGUSR2"),
            (Signal::XCPU, "SIGXCPU"),
            (Signal::XFSZ, "SIGXFSZ"),
            (Signal::SYS, "SIGSYS"),
        ];
        let matches = |(signal, _): &&(Signal, &str)| signal.as_raw() == number;
        let name =
            crashes.iter().chain(&others).find(matches).map(|(_, name)| format!(" ({name})"));
        let hint = crashes.iter().find(matches).and(self.crash_hint.as_ref());
        let hint = hint.map(|hint| format!("; {hint}"));
        format!("killed by signal {number}{}{}", name.unwrap_or_default(), hint.unwrap_or_default())
    }
}
