//! The collectives that this rank has called, against which other ranks' frames are checked.

use std::collections::VecDeque;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::matching::Channel;
use crate::common::digest::Digest;
use crate::team::call::Signature;
use crate::team::shared::Offspring;

/// How many calls are remembered. A stray frame for an older one is found when the job finishes.
const REMEMBERED: usize = 256;

/// One call of a collective on this rank.
pub(crate) struct CallRecord {
    pub(crate) channel: Channel,
    pub(crate) signature: Signature,
    /// Of the signature, and of those of the calls that this one is nested in.
    pub(crate) hash: u64,
    /// `None` in a C program.
    pub(crate) site: Option<&'static Location<'static>>,
    pub(crate) superstep: u64,
    /// The outermost call that this one serves.
    pub(crate) origin: Option<Arc<CallRecord>>,
    pub(crate) is_over: AtomicBool,
    pub(crate) offspring: Offspring,
}

impl CallRecord {
    /// The call that the program made.
    pub(crate) fn outermost(&self) -> &CallRecord {
        self.origin.as_deref().unwrap_or(self)
    }

    /// Equal for calls with the same description; never 0.
    pub(crate) fn description_key(&self) -> u64 {
        let site = self.outermost().site.map_or(0, |site| std::ptr::from_ref(site).addr());
        Digest::of(self.hash).number(site as u64).value() | 1
    }
}

impl fmt::Display for CallRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outermost = self.outermost();
        f.write_str(&spelling(outermost.signature.operation, outermost.site))?;
        outermost.signature.fmt_arguments(f)?;
        outermost.site.map_or(Ok(()), |site| write!(f, " at {site}"))
    }
}

/// An operation's name in the program's language: a call without a site is a C primitive.
pub(crate) fn spelling(operation: &str, site: Option<&Location<'_>>) -> String {
    if site.is_some() { operation.to_owned() } else { primitive(operation) }
}

/// The C primitive that an operation serves.
pub(crate) fn primitive(operation: &str) -> String {
    match operation {
        "finish" => "bsp_end".to_owned(),
        "alltoall" => "bsp_exchange".to_owned(),
        _ if operation.starts_with("bsp_") => operation.to_owned(),
        _ => format!("bsp_{operation}"),
    }
}

/// Another rank's call, as its frames describe it.
pub(crate) struct Description {
    pub(crate) hash: u64,
    pub(crate) text: String,
}

#[derive(Default)]
pub(crate) struct Ledger {
    recent: VecDeque<Arc<CallRecord>>,
}

impl Ledger {
    pub(crate) fn record(&mut self, call: Arc<CallRecord>) {
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
        }
        self.recent.push_back(call);
    }

    pub(crate) fn find(&self, channel: Channel) -> Option<&Arc<CallRecord>> {
        let mut of_team = self.recent.iter().rev().filter(|call| call.channel.team == channel.team);
        of_team
            .find(|call| call.channel.call <= channel.call)
            .filter(|call| call.channel == channel)
    }

    /// The remembered calls, newest first.
    pub(crate) fn recent(&self) -> impl Iterator<Item = &Arc<CallRecord>> {
        self.recent.iter().rev()
    }
}
