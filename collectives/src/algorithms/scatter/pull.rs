//! Each rank has the kernel copy its block out of the root's memory. For long blocks and many ranks,
//! where the root alone would be slow to write them all.
//!
//! Containers and Yama often forbid that. Then the call goes on as `shared`, and so do the root's
//! later ones from the start.
//! Cost: 3α′ + 2γm/p.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::{bytes_of, cast_slice, pod_read_unaligned};
use superstep_runtime::raw::{CommInternals, read_process};

use super::shared;
use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("pull", blockwise).only_in_shared_memory();

/// Far from the tags of `shared`.
const OFFER: u32 = u32::MAX - 3;
const OUTCOME: u32 = OFFER + 1;

/// The seconds of the system call, beyond its copy. It must also pin each page, which makes a byte
/// cost as much as two copies.
const SYSTEM_CALL: f64 = 1.5e-6;

/// The root's process, a random word and its address. The address of each rank's block follows.
/// The word tells the root from a process that has its number in another namespace.
type Offer = [usize; 3];

/// A rank has failed to read this one's memory.
#[derive(Default)]
struct IsUnreadable(AtomicBool);

async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    let (input, own) = (data.input, data.output.into_packed());
    let is_done = if cx.comm.rank() == cx.root {
        offer(cx, &input, own).await?
    } else {
        pull(cx, own).await?
    };
    if is_done {
        return Ok(());
    }
    shared::run(cx, BlockBuffers { input, output: OutputMemory::Packed(own) }).await
}

/// Says whether all ranks have their blocks.
async fn offer(cx: &Context<'_>, input: &InputMemory<'_>, own: &mut [u8]) -> Result<bool> {
    let is_unreadable = &cx.comm.rank_state(IsUnreadable::default).0;
    if is_unreadable.load(Relaxed) || cx.comm.pacing().rate().is_some() {
        return cx.publish(OFFER, cx.all(), &[]).await.map(|()| false);
    }
    let word = RandomState::new().hash_one(0) as usize;
    let offer: Offer =
        [std::process::id() as usize, word, bytes_of(&word).as_ptr().expose_provenance()];
    let addresses = cx.all().map(|rank| input.block(cx.blocks, rank).as_ptr().expose_provenance());
    cx.publish(OFFER, cx.all(), cast_slice(&Vec::from_iter(offer.into_iter().chain(addresses))))
        .await?;
    copy_unless_in_place(own, input.block(cx.blocks, cx.root));
    let mut is_done = true;
    for rank in cx.others() {
        let has_read = cx.view(rank, OUTCOME).await?[..] == [1];
        if has_read {
            cx.comm.count_bytes(rank, cx.blocks.get(rank).len(), 0);
        }
        is_done &= has_read;
    }
    std::hint::black_box(&word);
    is_unreadable.fetch_or(!is_done, Relaxed);
    cx.publish(OUTCOME, cx.all(), &[is_done.into()]).await.map(|()| is_done)
}

/// The same on the other ranks. Only the root's answer shows that its call, and so its memory,
/// lasted until this rank had read.
async fn pull(cx: &Context<'_>, own: &mut [u8]) -> Result<bool> {
    let published = cx.view(cx.root, OFFER).await?;
    let Some((offer, addresses)) = published.split_at_checked(size_of::<Offer>()) else {
        return Ok(false);
    };
    let [process, word, at]: Offer = pod_read_unaligned(offer);
    let address =
        pod_read_unaligned(&addresses[cx.comm.rank() * size_of::<usize>()..][..size_of::<usize>()]);
    drop(published);
    let mut found = [0; size_of::<usize>()];
    let has_read = read_process(process, at, &mut found).is_ok()
        && found == word.to_ne_bytes()
        && read_process(process, address, own).is_ok();
    if has_read {
        cx.comm.count_bytes(cx.root, 0, own.len());
    }
    cx.publish(OUTCOME, cx.root..cx.root + 1, &[has_read.into()]).await?;
    Ok(cx.view(cx.root, OUTCOME).await?[..] == [1])
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, block) = (model.ranks(), model.block(model.layout.ranks()));
    let handshake = model.lockstep(model.steps(0.0, 1), 2.0, Work { views: 3.0, bytes: 0.0 });
    let bytes = 2.0 * block + 2.0 * SYSTEM_CALL / model.parameters.combine.max(f64::MIN_POSITIVE);
    handshake + Cost::path(bytes * model.parameters.combine).with_memory_work((p - 1.0) * bytes)
}
