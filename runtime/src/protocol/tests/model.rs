//! The rules of matching, for one receiver, with no concurrency and no credit.
//!
//! Which sender a wildcard gets depends on timing, so the model is told that. Given the sender of
//! each receive, the rules leave no choice: going through the receives in the order of their
//! posting, each gets the oldest message of that sender that fits and is left.

use crate::protocol::matching::{Address, Pattern};

/// A message that was sent and not cancelled. Its address names the sender.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sent {
    pub(super) address: Address,
    pub(super) number: usize,
}

/// The number of the message that each receive gets. `sent` is in the order of sending, and each of
/// `receives` is a pattern with the sender that it was matched to.
pub(super) fn match_in_order(
    mut sent: Vec<Sent>,
    receives: impl Iterator<Item = (Pattern, usize)>,
) -> Vec<Option<usize>> {
    let mut take = |(pattern, sender): (Pattern, usize)| {
        let fits = |Sent { address, .. }: &Sent| {
            address.channel == pattern.channel
                && address.peer == sender
                && pattern.peer.is_none_or(|peer| peer == sender)
                && pattern.tag.is_none_or(|tag| tag == address.tag)
        };
        let index = sent.iter().position(fits)?;
        Some(sent.remove(index).number)
    };
    receives.map(&mut take).collect()
}
