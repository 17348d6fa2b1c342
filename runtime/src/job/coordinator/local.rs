//! A coordinator and its one control server in the same process: a parent test, or rank 0.

use tokio::time::{Instant, sleep_until};

use super::server::ControlServer;
use super::{Action, Coordinator};
use crate::diagnose::profile::writer::ProfileWriter;

pub(crate) struct LocalCoordinator {
    pub(crate) coordinator: Coordinator,
    pub(crate) control_server: ControlServer,
    pub(crate) started: Instant,
    profile: ProfileWriter,
}

impl LocalCoordinator {
    pub(crate) fn new(
        coordinator: Coordinator,
        control_server: ControlServer,
        profile: ProfileWriter,
    ) -> LocalCoordinator {
        LocalCoordinator { coordinator, control_server, started: Instant::now(), profile }
    }

    /// Gives the coordinator its next message or tick. Cancel safe.
    pub(crate) async fn step(&mut self) {
        tokio::select! {
            (rank, message) = self.control_server.next() => {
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
            Action::Send(to, message) => self.control_server.send(*to, message),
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
