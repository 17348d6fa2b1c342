//! A send or a receive that has had to wait.

use std::panic::Location;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::ledger::CallRecord;
use super::matching::{Pattern, Stamp};

/// Who asked for a transfer, and with whom.
pub(crate) struct Purpose {
    pub(crate) name: &'static str,
    /// For a send, `source` is the destination.
    pub(crate) pattern: Pattern,
    /// The collective that the transfer is part of.
    pub(crate) call: Option<Arc<CallRecord>>,
    pub(crate) site: Option<&'static Location<'static>>,
    pub(crate) superstep: u64,
    pub(crate) since: Duration,
}

pub(crate) struct Operation {
    pub(crate) purpose: Purpose,
    pub(crate) waker: Option<Waker>,
    pub(crate) state: State,
}

impl Operation {
    pub(crate) fn is_send(&self) -> bool {
        matches!(self.state, State::Announced | State::Sending)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    /// A send without leave to send its bytes.
    Announced,
    Sending,
    /// A receive that no message fits yet.
    Posted {
        stamp: Stamp,
        borrowed: bool,
        invitation: Invitation,
    },
    /// `offered` says that the receive was woken to read from the link, and has not been polled since.
    Matched {
        message: usize,
        borrowed: bool,
        offered: bool,
    },
    /// A receive whose message its sender abandoned.
    Cancelled {
        source: usize,
    },
}

/// Whether a posted receive has been asked to spin on its link, which it does only once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Invitation {
    None,
    Open,
    Spent,
}
