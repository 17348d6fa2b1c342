//! A coordinator and its one switchboard in the same process: a parent test, or rank 0.

use tokio::time::{Instant, sleep_until};

use super::server::Switchboard;
use super::{Action, Coordinator};
use crate::diagnose::profile::writer::ProfileWriter;

pub(crate) struct Hosting {
    pub(crate) coordinator: Coordinator,
    pub(crate) switchboard: Switchboard,
    pub(crate) started: Instant,
    profile: ProfileWriter,
}

impl Hosting {
    pub(crate) fn new(
        coordinator: Coordinator,
        switchboard: Switchboard,
        profile: ProfileWriter,
    ) -> Hosting {
        Hosting { coordinator, switchboard, started: Instant::now(), profile }
    }

    /// Gives the coordinator its next message or tick. Cancel safe.
    pub(crate) async fn step(&mut self) {
        tokio::select! {
            (rank, message) = self.switchboard.next() => {
                self.coordinator.receive(self.started.elapsed(), rank, message);
            }
            () = sleep_until(self.started + self.coordinator.deadline()) => {
                self.coordinator.tick(self.started.elapsed());
            }
        }
    }

    /// The coordinator's next action. A message has been sent, and a piece of a profile written.
    pub(crate) fn poll(&mut self) -> Option<Action> {
        let action = self.coordinator.poll()?;
        match &action {
            Action::Send(to, message) => self.switchboard.send(*to, message),
            Action::Emit { topic, data, .. } => {
                if let Err(warning) = self.profile.accept(topic, data) {
                    return Some(Action::Warning(warning));
                }
            }
            _ => {}
        }
        Some(action)
    }
}
