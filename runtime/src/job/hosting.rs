//! A coordinator and its one switchboard in the same process: a parent test, or rank 0.

use tokio::time::{Instant, sleep_until};

use super::coordinator::{Action, Coordinator};
use super::switchboard::Switchboard;

pub(crate) struct Hosting {
    pub(crate) coordinator: Coordinator,
    pub(crate) switchboard: Switchboard,
    pub(crate) started: Instant,
}

impl Hosting {
    pub(crate) fn new(coordinator: Coordinator, switchboard: Switchboard) -> Hosting {
        Hosting { coordinator, switchboard, started: Instant::now() }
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

    /// The coordinator's next action. If that is to send, it has been done.
    pub(crate) fn poll(&mut self) -> Option<Action> {
        let action = self.coordinator.poll()?;
        if let Action::Send(to, message) = &action {
            self.switchboard.send(*to, message);
        }
        Some(action)
    }
}
