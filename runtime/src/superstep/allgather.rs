//! An allgather along the edges of the sync plan, so that it opens no connection of its own.

use bytes::{Buf, BufMut, Bytes};
use futures_util::future::try_join;

use super::plan::SyncPattern;
use super::routing::{ALLGATHER_TAG, Router, malformed};
use crate::{Comm, Result};

/// One rank's bytes. In a message, they follow their source as a `u32` and their length as a `u64`.
struct Contribution {
    source: usize,
    /// The rank that passed it to this one.
    came_from: usize,
    bytes: Bytes,
}

impl Router {
    /// Gives every rank's bytes, by rank. Empty ones do not travel.
    pub(super) async fn allgather(&self, call: &Comm, bytes: Bytes) -> Result<Vec<Bytes>> {
        let (own, size) = (call.rank(), call.size());
        let distance = |from: usize, to: usize| (to + size - from) % size;
        // Each contribution reaches each rank once.
        let is_passed_to = |to: usize, contribution: &Contribution| match self.pattern {
            SyncPattern::Bruck { .. } => {
                distance(contribution.source, own) + distance(own, to) < size
            }
            SyncPattern::Tree { .. } => contribution.came_from != to,
        };
        let mut known = Vec::new();
        if !bytes.is_empty() {
            known.push(Contribution { source: own, came_from: own, bytes });
        }
        for round in &self.rounds {
            let send = async {
                for &to in &round.to {
                    let message = pack(known.iter().filter(|known| is_passed_to(to, known)));
                    call.send(to, ALLGATHER_TAG, &message).await?;
                }
                Result::<()>::Ok(())
            };
            let receive = async {
                let mut arrived = Vec::new();
                for &from in &round.from {
                    let message = call.recv(from, ALLGATHER_TAG).await?.into_bytes().into();
                    unpack(message, from, size, &mut arrived)
                        .ok_or_else(|| malformed(call, from))?;
                }
                Result::Ok(arrived)
            };
            let ((), arrived) = try_join(send, receive).await?;
            known.extend(arrived);
        }
        let mut by_rank = vec![Bytes::new(); size];
        for Contribution { source, bytes, .. } in known {
            by_rank[source] = bytes;
        }
        Ok(by_rank)
    }
}

fn pack<'a>(contributions: impl Iterator<Item = &'a Contribution>) -> Vec<u8> {
    let mut message = Vec::new();
    for Contribution { source, bytes, .. } in contributions {
        message.put_u32_le(*source as u32);
        message.put_u64_le(bytes.len() as u64);
        message.extend_from_slice(bytes);
    }
    message
}

fn unpack(
    mut message: Bytes,
    came_from: usize,
    size: usize,
    contributions: &mut Vec<Contribution>,
) -> Option<()> {
    while !message.is_empty() {
        let source = message.try_get_u32_le().ok()? as usize;
        let length = usize::try_from(message.try_get_u64_le().ok()?).ok()?;
        if source >= size || length > message.len() {
            return None;
        }
        contributions.push(Contribution { source, came_from, bytes: message.split_to(length) });
    }
    Some(())
}
