//! The receiver's side of deferred messages: asking for them, and keeping their order.
//!
//! A receive that nothing fits sends its pattern to each peer that defers. The answer is that peer's
//! oldest deferred message that fits. It has come *early*: older messages with other tags may still
//! be deferred, and a wider receive must get those first. So an early message is matched only to a
//! pattern for which the peer has said that nothing older is deferred. It joins the other unmatched
//! messages once all older ones have been opened.

use std::collections::BTreeMap;

use super::engine::Engine;
use super::frame::{Header, Kind, Malformed, Scope};
use super::inbound::Owner;
use super::matching::{Address, Pattern};
use crate::common::quick_map::QuickMap;
use crate::common::sorting;

/// How many answers are kept beyond twice the number that can still be of use.
const SPARE_ANSWERS: usize = 64;

/// A message's id without wrapping, counted from the first that its sender deferred.
type Sequence = u64;

/// What this rank knows of one peer's deferred messages. All patterns here name that peer.
pub(super) struct Queries {
    /// The id and the sequence number of the last message that was opened in order.
    in_order: (u32, Sequence),
    early: BTreeMap<Sequence, usize>,
    /// The early messages that have no owner, under their own tag and under any tag.
    unmatched: BTreeMap<(Pattern, Sequence), usize>,
    answers: QuickMap<Pattern, Answer>,
    /// Patterns whose message an older receive may want. That receive's answer is on its way.
    stalled: Vec<Pattern>,
}

#[derive(Clone, Copy, Default)]
struct Answer {
    /// No deferred message below this fits the pattern.
    clear_below: Sequence,
    /// The peer will send the next message that fits.
    is_asked: bool,
}

impl Queries {
    fn sequence(&self, id: u32) -> Sequence {
        self.in_order.1 + Sequence::from(id.wrapping_sub(self.in_order.0))
    }

    /// The peer's oldest unmatched message that fits, if it is known to be the oldest.
    fn oldest(&self, pattern: Pattern) -> Option<usize> {
        let clear_below =
            |pattern| self.answers.get(&pattern).map_or(0, |answer| answer.clear_below);
        let limit = clear_below(pattern).max(clear_below(any_tag(pattern)));
        self.unmatched.range((pattern, 0)..(pattern, limit)).next().map(|(_, &message)| message)
    }

    pub(super) fn forget(&mut self, sequence: Sequence) {
        self.early.remove(&sequence);
    }
}

fn any_tag(pattern: Pattern) -> Pattern {
    Pattern { tag: None, ..pattern }
}

/// The two patterns that name the peer and fit `address`, the wider one first.
fn patterns_of(address: Address) -> [Pattern; 2] {
    [any_tag(address.into()), address.into()]
}

impl Engine {
    fn queries(&mut self, peer: usize) -> &mut Queries {
        self.peer(peer).queries.as_mut().expect("the peer defers its messages")
    }

    pub(super) fn begin_querying(&mut self, peer: usize, first: u32) -> Result<(), Malformed> {
        let queries = &mut self.peer(peer).queries;
        if queries.is_some() {
            return Err("a second start of its deferred messages");
        }
        *queries = Some(Box::new(Queries {
            in_order: (first, 0),
            early: BTreeMap::new(),
            unmatched: BTreeMap::new(),
            answers: QuickMap::default(),
            stalled: Vec::new(),
        }));
        self.deferring_peers.push(peer);
        self.query_for_all(peer);
        self.return_credit_now(peer);
        Ok(())
    }

    pub(super) fn end_querying(&mut self, peer: usize) {
        if self.peer(peer).queries.is_some() {
            self.release_early(peer, Sequence::MAX);
            self.peer(peer).queries = None;
            self.deferring_peers.retain(|&other| other != peer);
        }
    }

    /// Message `id` has been opened in order, so the early ones before it are early no more.
    #[cold]
    pub(super) fn release_early_before(&mut self, peer: usize, id: u32) {
        let queries = self.queries(peer);
        let sequence = queries.sequence(id);
        queries.in_order = (id, sequence);
        self.release_early(peer, sequence);
    }

    fn release_early(&mut self, peer: usize, below: Sequence) {
        while let Some(entry) = self.queries(peer).early.first_entry()
            && *entry.key() < below
        {
            let message = entry.remove();
            let is_unmatched = self.messages[message].owner == Owner::Nobody;
            if is_unmatched {
                self.take_early(message);
            }
            self.messages[message].stamp = self.stamp();
            self.messages[message].is_early = false;
            if is_unmatched {
                self.place(message);
            }
        }
    }

    /// `message` has just been opened as its sender's oldest deferred one in `scope`.
    #[cold]
    pub(super) fn take_answer(&mut self, message: usize, scope: Scope) {
        let (address, id) = (self.messages[message].address, self.messages[message].id);
        let queries = self.queries(address.peer);
        let sequence = queries.sequence(id);
        // Only a peer that breaks the protocol repeats a number.
        if queries.early.contains_key(&sequence) {
            return self.place(message);
        }
        queries.early.insert(sequence, message);
        for pattern in patterns_of(address) {
            if pattern.tag.is_some() || scope == Scope::Channel {
                queries
                    .answers
                    .insert(pattern, Answer { clear_below: sequence + 1, is_asked: false });
            }
        }
        self.messages[message].stamp = sequence;
        self.messages[message].is_early = true;
        self.offer_early(message);
        match scope {
            Scope::Tag => self.serve_answered(address.into()),
            _ => self.query_again(address),
        }
    }

    pub(super) fn take_no_match(&mut self, peer: usize, header: &Header) -> Result<(), Malformed> {
        let queries = self.peer(peer).queries.as_mut().ok_or("an answer to no query")?;
        let (pattern, sequence) = (header.pattern(peer), queries.sequence(header.id));
        queries.answers.entry(pattern).or_default().clear_below = sequence;
        if pattern.tag.is_some() {
            self.serve_answered(pattern);
        } else {
            queries.stalled.push(pattern);
            self.retry_stalled(peer);
        }
        Ok(())
    }

    /// After an answer about one tag. It frees no stalled pattern, since those wait for an answer
    /// about any tag.
    fn serve_answered(&mut self, pattern: Pattern) {
        let peer = pattern.peer.expect("an answer comes from one peer");
        self.serve_receives(peer, pattern);
        self.wake_probes_of(peer);
    }

    /// Makes an early message available to the receives that may have it.
    pub(super) fn put_back_early(&mut self, message: usize) {
        self.offer_early(message);
        self.query_again(self.messages[message].address);
    }

    fn offer_early(&mut self, message: usize) {
        let (address, sequence) = (self.messages[message].address, self.messages[message].stamp);
        for pattern in patterns_of(address) {
            self.queries(address.peer).unmatched.insert((pattern, sequence), message);
        }
    }

    pub(super) fn take_early(&mut self, message: usize) {
        let (address, sequence) = (self.messages[message].address, self.messages[message].stamp);
        for pattern in patterns_of(address) {
            self.queries(address.peer).unmatched.remove(&(pattern, sequence));
        }
    }

    /// An early message with this address has come or gone.
    pub(super) fn query_again(&mut self, address: Address) {
        self.queries(address.peer).stalled.extend(patterns_of(address));
        self.retry_stalled(address.peer);
    }

    /// For a receive that has just been posted.
    #[cold]
    pub(super) fn query_for_receive(&mut self, pattern: Pattern) {
        for peer in self.deferring_peers_in(pattern) {
            self.trim_answers(peer);
            self.serve_receives(peer, Pattern { peer: Some(peer), ..pattern });
        }
    }

    /// The early message that a receive of `pattern` would get now. Without one, it asks.
    pub(super) fn query_for_probe(&mut self, pattern: Pattern) -> Option<usize> {
        for peer in self.deferring_peers_in(pattern) {
            self.trim_answers(peer);
            let pattern = Pattern { peer: Some(peer), ..pattern };
            match self.queries(peer).oldest(pattern) {
                None => self.ask(peer, pattern),
                // A posted receive goes first, as soon as its own answer has come.
                Some(message) if self.posted.oldest(self.messages[message].address).is_some() => {}
                Some(message) => return Some(message),
            }
        }
        None
    }

    fn deferring_peers_in(&self, pattern: Pattern) -> Vec<usize> {
        let peers = self.deferring_peers.iter().copied();
        peers.filter(|&peer| pattern.peer.is_none_or(|wanted| wanted == peer)).collect()
    }

    fn query_for_all(&mut self, peer: usize) {
        let posted =
            self.posted.patterns().filter(|pattern| pattern.peer.is_none_or(|p| p == peer));
        let posted: Vec<Pattern> =
            posted.map(|pattern| Pattern { peer: Some(peer), ..pattern }).collect();
        self.queries(peer).stalled = posted;
        self.retry_stalled(peer);
    }

    fn retry_stalled(&mut self, peer: usize) {
        let stalled = sorting::distinct(std::mem::take(&mut self.queries(peer).stalled));
        for pattern in stalled {
            self.serve_receives(peer, pattern);
        }
        self.wake_probes_of(peer);
    }

    fn wake_probes_of(&mut self, peer: usize) {
        self.wake_probes(|pattern| pattern.peer.is_none_or(|wanted| wanted == peer));
    }

    /// Gives the receives of `pattern` early messages while there are any, and then asks for more.
    fn serve_receives(&mut self, peer: usize, pattern: Pattern) {
        while self.posted.contains(pattern)
            || self.posted.contains(Pattern { peer: None, ..pattern })
        {
            if !self.pair_early(peer, pattern) {
                let queries = self.queries(peer);
                if queries.oldest(pattern).is_some() {
                    queries.stalled.push(pattern);
                }
                return;
            }
        }
    }

    /// Pairs the oldest early message of `pattern`, or one that must be paired before it. Says
    /// whether it could.
    fn pair_early(&mut self, peer: usize, pattern: Pattern) -> bool {
        let Some(message) = self.queries(peer).oldest(pattern) else {
            self.ask(peer, pattern);
            return false;
        };
        let Some(receive) = self.posted.oldest(self.messages[message].address) else {
            return false;
        };
        let posted = self.requests[receive].purpose.pattern;
        let wanted = Pattern { peer: Some(peer), ..posted };
        if self.queries(peer).oldest(wanted) != Some(message) {
            // The receive takes any tag, and may have to take an older message.
            return self.pair_early(peer, wanted);
        }
        if !self.agrees(receive, message) {
            return false;
        }
        self.take_early(message);
        self.posted.remove(posted, receive);
        self.pair(receive, message);
        true
    }

    fn ask(&mut self, peer: usize, pattern: Pattern) {
        let answer = self.queries(peer).answers.entry(pattern).or_default();
        if !std::mem::replace(&mut answer.is_asked, true) {
            self.send_control(peer, Header::about(pattern, Kind::Query, 0));
        }
    }

    /// Every call has a channel of its own, so answers and standing queries would pile up for as
    /// long as the peer defers. When there are many, both ranks start afresh.
    fn trim_answers(&mut self, peer: usize) {
        let pending = self.pending_count;
        let Queries { answers, unmatched, .. } = self.queries(peer);
        if answers.len() <= 2 * (pending + unmatched.len()) + SPARE_ANSWERS {
            return;
        }
        answers.retain(|&pattern, answer| {
            answer.is_asked = false;
            unmatched.range((pattern, 0)..(pattern, Sequence::MAX)).next().is_some()
        });
        self.send_control(peer, Header::new(Kind::Unquery, 0));
        self.query_for_all(peer);
    }
}
