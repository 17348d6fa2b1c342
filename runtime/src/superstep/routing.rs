//! The first phase of a sync: a barrier whose messages also carry blocks between any two ranks.
//!
//! A block is what one rank has for another. A short one travels inline, forwarded along the sync
//! plan. Of a longer one only the header does, and its sections go straight to their rank meanwhile.

use std::pin::pin;

use bytes::{Buf, BufMut, Bytes};
use futures_util::future::try_join;

use super::agreement::{self, AgreedValue};
use super::plan::{SyncPattern, SyncPlan, SyncRound};
use super::records::recycle;
use super::shared::{Draft, PUBLISHED_LIMIT};
use crate::team::call::allow_lasting_loans;
use crate::team::transfer::Origin;
use crate::{Comm, Error, Message, Result, join_window};

/// The longest inline block, for a destination that is one hop away.
const INLINE_LIMIT: usize = 64 << 10;
/// The most that a rank has others forward in one sync, where that costs a copy. One rank may have
/// to hold it for all, so the limit falls from the first to the second as the team grows.
const FORWARDING_LIMITS_ON_ONE_HOST: (usize, usize) = (128 << 10, 32 << 10);
/// The same, where it costs time on another host's link.
const FORWARDING_LIMIT: usize = 1 << 10;

pub(super) const BARRIER_TAG: u32 = 0;
const SECTION_TAG: u32 = 1;
pub(super) const REMOTE_MEMORY_TAG: u32 = 2;
pub(super) const ALLGATHER_TAG: u32 = 3;

/// A message of the barrier is its blocks, the agreed values, and a trailer of this many bytes: the
/// length of those values, the sender's digest, and whether all digests that it has seen are equal.
const TRAILER: usize = 1 + 8 + 1;

/// What another rank, or this one, has sent here in one superstep.
pub(super) struct Block {
    pub(super) source: usize,
    /// Its requests, its puts and its messages.
    pub(super) sections: [Bytes; 3],
}

impl Block {
    pub(super) fn requests(&self) -> &[u8] {
        &self.sections[0]
    }

    pub(super) fn puts(&self) -> &[u8] {
        &self.sections[1]
    }
}

/// The start of a block on its way. The sections follow if it is inline.
pub(super) struct BlockHeader {
    source: u32,
    pub(super) destination: u32,
    pub(super) is_inline: bool,
    pub(super) lengths: [u64; 3],
}

impl BlockHeader {
    pub(super) fn write(&self, message: &mut Vec<u8>) {
        postcard::to_io(&(self.source, self.destination, self.is_inline, self.lengths), message)
            .expect("a vector has room for a header");
    }

    /// The header at the start of `message`, its own length, and that of what follows it inline.
    pub(super) fn read(message: &[u8], size: usize) -> Option<(BlockHeader, usize, usize)> {
        let ((source, destination, is_inline, lengths), rest) =
            postcard::take_from_bytes::<(u32, u32, bool, [u64; 3])>(message).ok()?;
        let total = lengths.iter().try_fold(0u64, |sum, &length| sum.checked_add(length))?;
        let inline = if is_inline { total } else { 0 };
        if inline > rest.len() as u64 || source.max(destination) as usize >= size {
            return None;
        }
        let header = BlockHeader { source, destination, is_inline, lengths };
        Some((header, message.len() - rest.len(), inline as usize))
    }
}

/// One rank's part in a sync plan.
pub(super) struct Router {
    pub(super) plan: SyncPlan,
    /// That of the plan's messages, with a radix from 2 to the size of the team.
    pub(super) pattern: SyncPattern,
    pub(super) rounds: Vec<SyncRound>,
    forwarding_limit: usize,
    /// For each rank that this one sends to, in rising order, the blocks that wait for that message.
    waiting: Vec<(usize, Vec<u8>)>,
    /// The messages of the current round. It is kept for its allocation.
    arrived: Vec<Message>,
    draft: Draft,
    /// The team's count of changes of plan, as of the last look.
    pub(super) plan_changes: u32,
}

/// The result of [`Router::exchange`].
pub(super) struct Exchanged {
    /// By source rank.
    pub(super) blocks: Vec<Block>,
    /// Whether all ranks gave the same `digest`. All ranks get the same answer.
    pub(super) are_digests_equal: bool,
}

impl Router {
    pub(super) fn new(team: &Comm, plan: SyncPlan) -> Router {
        let clamp = |radix: usize| radix.clamp(2, team.size().max(2));
        let pattern = match plan {
            SyncPlan::Messages(pattern) => pattern,
            SyncPlan::Shared => SyncPattern::default_for(team),
        };
        let pattern = match pattern {
            SyncPattern::Bruck { radix } => SyncPattern::Bruck { radix: clamp(radix) },
            SyncPattern::Tree { radix } => SyncPattern::Tree { radix: clamp(radix) },
        };
        let rounds = pattern.rounds(team.rank(), team.size());
        let mut waiting: Vec<(usize, Vec<u8>)> =
            rounds.iter().flat_map(|round| &round.to).map(|&rank| (rank, Vec::new())).collect();
        waiting.sort_unstable();
        let host = |rank| team.team.rank.roster.host_of[team.job_rank(rank)];
        let forwarding_limit = if (1..team.size()).all(|rank| host(rank) == host(0)) {
            let (most, least) = FORWARDING_LIMITS_ON_ONE_HOST;
            (16 * most / team.size()).clamp(least, most)
        } else {
            FORWARDING_LIMIT
        };
        let (arrived, draft, plan_changes) = Default::default();
        Router { plan, pattern, rounds, forwarding_limit, waiting, arrived, draft, plan_changes }
    }

    /// Delivers each of `outgoing` to its rank. It ends only when every rank has begun it with the
    /// same `agreed` values. `digest` is a value in which ranks may differ.
    pub(super) async fn exchange(
        &mut self,
        call: &Comm,
        agreed: &[AgreedValue],
        digest: u64,
        outgoing: &[(usize, [&[u8]; 3])],
    ) -> Result<Exchanged> {
        let mut blocks = Vec::new();
        self.draft.clear();
        let direct =
            if outgoing.is_empty() { Vec::new() } else { self.sort(call, outgoing, &mut blocks) };
        let send = |&(to, sections)| send_sections(call, to, sections);
        let are_digests_equal = {
            let receive_all = pin!(async {
                let (headers, are_digests_equal) = if self.plan == SyncPlan::Shared {
                    self.draft.exchange(call, (agreed, digest), outgoing, &mut blocks).await?
                } else {
                    self.run_rounds(call, agreed, digest, &mut blocks).await?
                };
                if !headers.is_empty() {
                    Box::pin(receive_direct(call, headers, &mut blocks)).await?;
                }
                Ok(are_digests_equal)
            });
            if direct.is_empty() {
                receive_all.await?
            } else {
                allow_lasting_loans(call);
                let send_all = Box::pin(join_window(call.size(), direct.iter().map(send)));
                try_join(receive_all, send_all).await?.0
            }
        };
        blocks.sort_unstable_by_key(|block| block.source);
        Ok(Exchanged { blocks, are_digests_equal })
    }

    /// Gives each of `outgoing` to the barrier, or to `blocks` if it is for this rank. Returns those
    /// whose sections go straight to their ranks.
    fn sort<'a>(
        &mut self,
        call: &Comm,
        outgoing: &[(usize, [&'a [u8]; 3])],
        blocks: &mut Vec<Block>,
    ) -> Vec<(usize, [&'a [u8]; 3])> {
        let (own, size, pattern) = (call.rank(), call.size(), self.pattern);
        let is_shared = self.plan == SyncPlan::Shared;
        // A paced rank's publication goes as a message to each reader.
        let is_sent_to_all = is_shared && call.team.rank.engine().links.is_paced();
        let length =
            |sections: &[&[u8]; 3]| sections.iter().map(|section| section.len()).sum::<usize>();
        let is_forwarded =
            |to: usize| !is_shared && to != own && pattern.next_hop(own, to, size) != to;
        let forwarded: usize = outgoing
            .iter()
            .filter(|(to, _)| is_forwarded(*to))
            .map(|(_, sections)| length(sections))
            .sum();

        let mut direct = Vec::new();
        for (place, &(to, sections)) in outgoing.iter().enumerate() {
            if to == own {
                blocks.push(Block { source: own, sections: sections.map(Bytes::copy_from_slice) });
                continue;
            }
            let is_inline = length(&sections) <= INLINE_LIMIT
                && !is_sent_to_all
                && self.draft.len() + length(&sections) <= PUBLISHED_LIMIT
                && (forwarded <= self.forwarding_limit || !is_forwarded(to));
            let lengths = sections.map(|section| section.len() as u64);
            let header =
                BlockHeader { source: own as u32, destination: to as u32, is_inline, lengths };
            if !is_inline {
                direct.push((to, sections));
            }
            if is_shared {
                self.draft.add(&header, place);
                continue;
            }
            let message = waiting_for(&mut self.waiting, pattern.next_hop(own, to, size));
            header.write(message);
            if is_inline {
                for section in sections {
                    message.extend_from_slice(section);
                }
            }
        }
        // Each rank starts on a different destination.
        direct.sort_unstable_by_key(|&(to, _)| (to + size - own) % size);
        direct
    }

    /// Adds this rank's inline blocks to `blocks`. Returns the headers of its others, and whether
    /// all digests are equal.
    async fn run_rounds(
        &mut self,
        call: &Comm,
        agreed: &[AgreedValue],
        digest: u64,
        blocks: &mut Vec<Block>,
    ) -> Result<(Vec<BlockHeader>, bool)> {
        let Router { pattern, rounds, waiting, arrived, .. } = self;
        let (own, size) = (call.rank(), call.size());
        let (mut headers, mut are_digests_equal) = (Vec::new(), true);
        arrived.clear();
        for round in rounds.iter() {
            {
                let send = pin!(async {
                    for &to in &round.to {
                        // The blocks come first, so that they need not be copied again.
                        let message = waiting_for(waiting, to);
                        let blocks_end = message.len();
                        agreement::encode(agreed, message);
                        message.put_u8((message.len() - blocks_end) as u8);
                        message.put_u64_le(digest);
                        message.put_u8(are_digests_equal.into());
                        call.send(to, BARRIER_TAG, message).await?;
                        recycle(message);
                    }
                    Ok::<(), Error>(())
                });
                let receive = pin!(async {
                    for &from in &round.from {
                        arrived.push(call.recv(from, BARRIER_TAG).await?);
                    }
                    Ok(())
                });
                try_join(send, receive).await?;
            }

            for message in arrived.drain(..) {
                let (from, mut message) = (message.source(), message.into_bytes());
                let malformed = || malformed(call, from);
                let (rest, trailer) =
                    message.split_last_chunk::<TRAILER>().ok_or_else(malformed)?;
                let mut trailer = &trailer[..];
                let blocks_end =
                    rest.len().checked_sub(trailer.get_u8().into()).ok_or_else(malformed)?;
                let theirs = &rest[blocks_end..];
                agreement::check(agreed, theirs, call.job_rank(own), call.job_rank(from))
                    .map_err(|cause| mismatch(call, cause))?;
                are_digests_equal &= trailer.get_u64_le() == digest && trailer.get_u8() == 1;
                if blocks_end == 0 {
                    continue;
                }
                message.truncate(blocks_end);
                let mut message = Bytes::from(message);
                while !message.is_empty() {
                    let (header, header_length, inline_length) =
                        BlockHeader::read(&message, size).ok_or_else(malformed)?;
                    if header.destination as usize != own {
                        let hop = pattern.next_hop(own, header.destination as usize, size);
                        let length = header_length + inline_length;
                        waiting_for(waiting, hop).extend_from_slice(&message[..length]);
                        message.advance(length);
                        continue;
                    }
                    message.advance(header_length);
                    if header.is_inline {
                        let sections =
                            header.lengths.map(|length| message.split_to(length as usize));
                        blocks.push(Block { source: header.source as usize, sections });
                    } else {
                        headers.push(header);
                    }
                }
            }
        }
        Ok((headers, are_digests_equal))
    }
}

fn waiting_for(waiting: &mut [(usize, Vec<u8>)], hop: usize) -> &mut Vec<u8> {
    let index = waiting.binary_search_by_key(&hop, |&(rank, _)| rank);
    &mut waiting[index.expect("every next hop gets a message")].1
}

async fn send_sections(call: &Comm, to: usize, sections: [&[u8]; 3]) -> Result<()> {
    for section in sections {
        if !section.is_empty() {
            call.send(to, SECTION_TAG, section).await?;
        }
    }
    Ok(())
}

/// Receives the blocks that come straight from their sources.
async fn receive_direct(
    call: &Comm,
    headers: Vec<BlockHeader>,
    blocks: &mut Vec<Block>,
) -> Result<()> {
    let first = blocks.len();
    for header in &headers {
        blocks.push(Block { source: header.source as usize, sections: Default::default() });
    }
    let expected = blocks[first..].iter_mut().zip(&headers);
    join_window(call.size(), expected.map(|(block, header)| receive_sections(call, header, block)))
        .await
}

async fn receive_sections(call: &Comm, header: &BlockHeader, block: &mut Block) -> Result<()> {
    for (section, &length) in block.sections.iter_mut().zip(&header.lengths) {
        if length > 0 {
            *section = call.recv(block.source, SECTION_TAG).await?.into_bytes().into();
        }
    }
    Ok(())
}

/// Fails the job, since the ranks do not agree.
pub(super) fn mismatch(call: &Comm, cause: String) -> Error {
    // A report from within a call has that call's name and line, and not these.
    let origin = Origin::here("sync");
    call.team.rank.raise(Error::Mismatch(call.report(origin.name, origin.site, cause)))
}

/// Fails the job, since what `source` has sent cannot be read.
#[cold]
pub(super) fn malformed(call: &Comm, source: usize) -> Error {
    mismatch(call, format!("rank {} sent a malformed sync", call.job_rank(source)))
}
