//! Why a job ends, and what its agents are told when.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use crate::exit_reason::ExitReason;
use crate::wire::{Forwarded, ToAgent};

/// After a failure, how long ranks get to end by themselves, and then how long after SIGTERM.
pub(crate) const FAILURE_GRACE: Duration = Duration::from_millis(250);

/// How long ranks get to act on a signal that ends the job, unless `--grace` says otherwise.
const SIGNAL_GRACE: Duration = Duration::from_secs(2);

pub(crate) struct Ending {
    /// The first reason to end, and the rank that it blames.
    pub reason: Option<(ExitReason, Option<usize>)>,
    /// When Slurm told the job to end, if it has. It then kills the ranks in its own time.
    pub by_slurm: Option<Instant>,
    /// The requests still to send to all agents, and when.
    schedule: VecDeque<(Instant, ToAgent)>,
    grace: Option<Duration>,
}

impl Ending {
    pub fn new(grace: Option<Duration>) -> Ending {
        Ending { reason: None, by_slurm: None, schedule: VecDeque::new(), grace }
    }

    /// Unless there is a reason already: SIGTERM after `wait`, then SIGKILL.
    pub fn fail(&mut self, reason: ExitReason, culprit: Option<usize>, wait: Duration) {
        if self.reason.is_none() {
            self.reason = Some((reason, culprit));
            let term = Instant::now() + wait;
            let signal = ToAgent::Signal(Forwarded::Terminate);
            self.schedule = [(term, signal), (term + FAILURE_GRACE, ToAgent::Stop)].into();
        }
    }

    /// The launcher has got `signal`, and passes it on after `wait`.
    pub fn on_signal(&mut self, signal: Forwarded, wait: Duration) {
        self.reason = Some((signal.exit_reason(), None));
        let at = Instant::now() + wait;
        let kill = at + self.grace.unwrap_or(SIGNAL_GRACE);
        self.schedule = [(at, ToAgent::Signal(signal)), (kill, ToAgent::Stop)].into();
    }

    /// This goes before any other reason: a rank may have died of the same signal a moment earlier.
    pub fn on_slurm_termination(&mut self) {
        if self.by_slurm.is_none() {
            self.by_slurm = Some(Instant::now());
            self.reason = Some((Forwarded::Terminate.exit_reason(), None));
            let kill = self.grace.map(|grace| (Instant::now() + grace, ToAgent::Stop));
            self.schedule = kill.into_iter().collect();
        }
    }

    /// Whether a SIGTERM to the launcher is the one that Slurm has just sent to all of the job.
    pub fn expects_slurms_signal(&self) -> bool {
        self.by_slurm.is_some_and(|at| at.elapsed() < SIGNAL_GRACE)
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.schedule.front().map(|due| due.0)
    }

    pub fn take_due(&mut self) -> Option<ToAgent> {
        self.schedule.pop_front().map(|due| due.1)
    }
}
