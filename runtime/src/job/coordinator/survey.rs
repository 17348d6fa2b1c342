//! Asking all ranks what they are doing: for the user, or because one of them has stalled.

use std::time::Duration;

use super::{Action, Coordinator, Phase};
use crate::diagnose::deadlock::{Finding, overview};
use crate::diagnose::status::{Detail, Status};
use crate::job::protocol::{CoordinatorMessage, Recipient};
use crate::{Error, Report};

/// How long the user waits for ranks that do not answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
/// The time between two surveys, for each 256 ranks.
const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Survey {
    number: u32,
    /// By rank; empty between surveys.
    answers: Vec<Option<Status>>,
    missing: usize,
    not_before: Duration,
    /// The next tick begins a survey that may confirm a deadlock.
    is_due: bool,
    /// When to show the user whatever has come.
    show_by: Option<Duration>,
    /// The limit that the job has run past.
    timeout: Option<Duration>,
}

impl Coordinator {
    /// Asks for an [`Action::Status`], which comes within a second.
    pub fn request_status(&mut self, now: Duration) {
        self.advance(now);
        self.survey.show_by.get_or_insert(self.clock + ANSWER_TIMEOUT);
        if self.is_running() { self.begin_survey(Detail::Calls) } else { self.show_status() }
    }

    /// Ends a job that has run for `limit`, after an [`Action::Status`].
    pub fn time_out(&mut self, now: Duration, limit: Duration) {
        self.survey.timeout = Some(limit);
        self.request_status(now);
    }

    pub(super) fn on_stall(&mut self) {
        if self.is_running()
            && self.survey.answers.is_empty()
            && self.clock >= self.survey.not_before
        {
            self.begin_survey(Detail::Summary);
        }
    }

    fn begin_survey(&mut self, detail: Detail) {
        let size = self.ranks.len();
        let survey = &mut self.survey;
        survey.number = survey.number.wrapping_add(1);
        survey.answers = vec![None; size];
        survey.missing = size;
        survey.not_before = self.clock + INTERVAL * size.div_ceil(256) as u32;
        let number = survey.number;
        let detail = detail.max(self.cuts.detail());
        self.send(Recipient::All, CoordinatorMessage::Survey { number, detail });
    }

    pub(super) fn on_status(&mut self, rank: usize, number: u32, mut status: Status) {
        let Some(answer) =
            self.survey.answers.get_mut(rank).filter(|_| number == self.survey.number)
        else {
            return;
        };
        status.has_finished = self.ranks[rank].phase == Phase::Finished;
        if answer.replace(status).is_none() {
            self.survey.missing -= 1;
        }
        if self.survey.missing > 0 {
            return;
        }
        self.show_status();
        let statuses: Vec<Status> = self.survey.answers.drain(..).flatten().collect();
        if !self.is_running() {
            return;
        }
        match self.deadlocks.observe(self.clock, &self.roster, &statuses) {
            Some(Finding::Suspicion) => self.survey.is_due = true,
            Some(Finding::Warning(text)) => self.actions.push_back(Action::Warning(text)),
            Some(Finding::Deadlock(error)) => self.fail(error, 1),
            None => {}
        }
        self.cuts.observe(self.clock, &statuses);
        let cut = self.cuts.find_cut(
            self.clock,
            &self.roster,
            &statuses,
            &self.congestion,
            self.host_timeout,
        );
        if let Some(error) = cut {
            self.fail(error, 125);
        }
    }

    pub(super) fn continue_survey(&mut self) {
        if self.survey.show_by.is_some_and(|due| due <= self.clock) {
            self.show_status();
        }
        if std::mem::take(&mut self.survey.is_due)
            && self.is_running()
            && self.survey.answers.is_empty()
        {
            self.begin_survey(Detail::Calls);
        }
    }

    /// The ranks have left, and will not answer.
    pub(super) fn abandon_survey(&mut self) {
        self.survey.answers.clear();
        self.show_status();
    }

    fn show_status(&mut self) {
        if self.survey.show_by.take().is_none() {
            return;
        }
        let status = |rank: usize| match (self.survey.answers.get(rank), &self.ranks[rank]) {
            (Some(Some(status)), _) => Ok(status),
            (_, state) if state.exit.is_some() => Err("exited"),
            (_, state) if state.phase == Phase::Outside => {
                Err("running outside the job: not joined, or finished")
            }
            _ if self.joined < self.ranks.len() => Err("waiting for the other ranks to join"),
            _ => Err("no answer: stopped, or cut off"),
        };
        let statuses: Vec<_> = (0..self.ranks.len()).map(status).collect();
        let text = overview(&self.roster, &statuses);
        self.actions.push_back(Action::Status(text));
        if let Some(limit) = self.survey.timeout.take() {
            let cause =
                format!("the job ran past its time limit of {}", humantime::format_duration(limit));
            self.fail(Error::Timeout(Report::new(cause)), 124);
        }
    }
}
