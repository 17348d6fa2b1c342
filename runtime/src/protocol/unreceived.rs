//! The program's own messages that have come, and that no receive has taken.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::engine::Engine;
use super::inbound::Owner;
use crate::common::sorting;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unreceived {
    /// The source, tag and length of the oldest.
    oldest: Vec<(usize, u32, usize)>,
    count: usize,
}

impl Engine {
    /// It lists at most `limit` of them.
    pub(crate) fn unreceived(&self, limit: usize) -> Option<Unreceived> {
        let messages = self.messages.iter().map(|(_, message)| message);
        let mut waiting =
            Vec::from_iter(messages.filter(|it| it.owner == Owner::Nobody && it.call.is_none()));
        sorting::sort_by_key(&mut waiting, |message| message.stamp);
        let oldest =
            waiting.iter().take(limit).map(|it| (it.address.peer, it.address.tag, it.total));
        (!waiting.is_empty()).then(|| Unreceived { oldest: oldest.collect(), count: waiting.len() })
    }
}

impl fmt::Display for Unreceived {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (source, tag, length)) in self.oldest.iter().enumerate() {
            let start = if index == 0 { "a message" } else { ", one" };
            write!(f, "{start} from rank {source} with tag {tag} ({length} bytes)")?;
        }
        match self.count - self.oldest.len() {
            0 => Ok(()),
            more => write!(f, ", and {more} more"),
        }
    }
}
