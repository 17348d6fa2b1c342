//! Likely mistakes that must not end a job. The user hears of each kind once.

use std::fmt::Display;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use super::rank::Rank;
use crate::common::lock;

const TOPIC: &str = "warning";

/// The rank that last began to run a program, for warnings that arise where no team is at hand.
static LATEST_RANK: Mutex<Weak<Rank>> = Mutex::new(Weak::new());

#[derive(Clone, Copy)]
pub(crate) enum Warning {
    OtherType = 1,
    NeverReceived = 2,
}

/// The kinds that have been given, as bits.
#[derive(Default)]
pub(crate) struct Warnings(AtomicU8);

impl Warnings {
    fn is_new(&self, kind: u8) -> bool {
        self.0.fetch_or(kind, Relaxed) & kind == 0
    }

    /// The text of what a rank has emitted, if that is the first warning of its kind.
    pub(crate) fn accept(&self, topic: &str, data: &[u8]) -> Option<String> {
        let (&kind, text) = data.split_first().filter(|_| topic == TOPIC)?;
        self.is_new(kind).then(|| String::from_utf8_lossy(text).into_owned())
    }
}

impl Rank {
    #[cold]
    pub(crate) fn warn(&self, kind: Warning, text: impl Display) {
        if self.warnings.is_new(kind as u8) {
            self.supervisor.emit(TOPIC, [&[kind as u8], text.to_string().as_bytes()].concat());
        }
    }

    pub(crate) fn speak_for_process(self: &Arc<Rank>) {
        *lock(&LATEST_RANK) = Arc::downgrade(self);
    }
}

#[cold]
pub(crate) fn warn_for_process(kind: Warning, text: impl Display) {
    let rank = lock(&LATEST_RANK).upgrade();
    if let Some(rank) = rank {
        rank.warn(kind, text);
    }
}
