//! Measures the link and the processors of pairs of ranks, while the others wait.

use bytemuck::{cast_slice, cast_slice_mut};
use superstep_runtime::raw::{CommInternals, sorting};
use superstep_runtime::{Comm, Result};

use super::bandwidth::{BandwidthProbe, LARGEST};
use super::observation::Observation;
use crate::Sum;
use crate::model::Layout;
use crate::toolkit::{Combine, Elementwise};
use crate::tuning::agree;

/// Holds the size of the next transfer, and comes back empty when that has arrived.
const CONTROL: u32 = 0;
const PAYLOAD: u32 = 1;
const STOP: u64 = u64::MAX;

/// Enough to find a slow host or a narrow backbone, and the same cost on any number of hosts.
const MOST_PAIRS: usize = 8;
/// Enough streams to fill a link that is several times as fast as a core.
const MOST_STREAMS: usize = 8;

/// The bytes on which a processor is timed: what the kernel passes on in one piece, and a cache holds.
pub(super) const PIECE: usize = 64 << 10;
/// A link that takes longer than this for a piece is the limit, whatever the processor.
const SLOW_PIECE: f64 = 1e-3;
/// Disturbances only add time, so the quickest of a few tries counts.
pub(super) const TRIES: usize = 4;

/// The worst of the links that were tried, alike on all ranks. `comm` must be private to the call.
pub async fn observe(comm: &Comm) -> Result<Observation> {
    let mut worst = [0.0; 5];
    // As a barrier, so that nobody still computes or sends.
    agree::maximum(comm, &mut worst).await?;
    for (sender, receiver) in pairs(comm) {
        if comm.rank() == sender {
            worst = measure(comm, receiver).await?;
        } else if comm.rank() == receiver {
            echo(comm, sender).await?;
        }
    }
    agree::maximum(comm, &mut worst).await?;
    let [alpha, beta, overhead, copy, combine] = worst;
    let mut seen = Observation { alpha, beta, overhead, copy, combine, ..Observation::default() };
    let layout = Layout::of(comm);
    if layout.hosts() > 1 && layout.most_per_host() > 1 && !comm.roster().simulated {
        let hosts = layout.by_host();
        let mut fullest = Vec::from_iter((0..hosts.count()).map(|host| hosts.members(host)));
        sorting::sort_by_key(&mut fullest, |ranks| std::cmp::Reverse(ranks.len()));
        [seen.local_overhead, seen.local_copy] = local_link(comm, fullest[0]).await?;
        // A stream that keeps its cores half busy may have measured them, and not the link.
        if copy >= beta && fullest[1].len() > 1 {
            seen.beta = beta.min(byte_time_of_streams(comm, fullest[0], fullest[1]).await?);
        }
    }
    Ok(seen)
}

/// Whether a send waits for its slot, so that its time says nothing of the processor.
fn is_paced(comm: &Comm) -> bool {
    comm.pacing().rate().is_some()
}

/// The seconds of a message and of a byte between the first two of `ranks`, which share a host.
async fn local_link(comm: &Comm, ranks: &[usize]) -> Result<[f64; 2]> {
    let mut times = [0.0; 2];
    if comm.rank() == ranks[0] {
        let (round_trip, piece) = (round_trip(comm, ranks[1]).await?, vec![1u8; PIECE]);
        let mut least = f64::INFINITY;
        for _ in 0..TRIES {
            least = least.min(transfer(comm, ranks[1], &piece).await?);
        }
        comm.send(ranks[1], CONTROL, &[STOP]).await?;
        if !is_paced(comm) {
            times = [round_trip / 2.0, (least - 2.0 * round_trip).max(0.0) / PIECE as f64];
        }
    } else if comm.rank() == ranks[1] {
        echo(comm, ranks[0]).await?;
    }
    agree::maximum(comm, &mut times).await?;
    Ok(times)
}

/// The seconds of a byte on the link between two hosts, while several of their ranks send at once.
async fn byte_time_of_streams(comm: &Comm, senders: &[usize], receivers: &[usize]) -> Result<f64> {
    let streams = || senders.iter().zip(receivers).take(MOST_STREAMS);
    let own = streams().find(|&(&sender, &receiver)| [sender, receiver].contains(&comm.rank()));
    let mut buffer = vec![0u8; if own.is_some() { LARGEST } else { 0 }];
    let mut times = [0.0; 1 + TRIES];
    for time in &mut times {
        let start = comm.time();
        match own {
            Some((&sender, &receiver)) if sender == comm.rank() => {
                comm.send(receiver, PAYLOAD, &buffer).await?
            }
            Some((&sender, _)) => comm.recv_into(sender, PAYLOAD, &mut buffer).await?,
            None => {}
        }
        // Streams may start at different times, so the time runs until all ranks have heard of the end.
        agree::maximum(comm, &mut [0.0]).await?;
        *time = comm.time() - start;
    }
    // The first try may have been let through by a shaper's burst.
    let least = times[1..].iter().copied().fold(f64::INFINITY, f64::min);
    let mut slowest = [least / (streams().count() * LARGEST) as f64];
    agree::maximum(comm, &mut slowest).await?;
    Ok(slowest[0])
}

/// Disjoint pairs of hosts, half the team apart; on one host, two of its ranks.
fn pairs(comm: &Comm) -> Vec<(usize, usize)> {
    let roster = comm.roster();
    let mut seen = vec![false; roster.hosts.len()];
    let leaders: Vec<usize> = (0..comm.size())
        .filter(|&rank| !std::mem::replace(&mut seen[roster.host_of[comm.job_rank(rank)]], true))
        .collect();
    let half = leaders.len() / 2;
    if half == 0 {
        return if comm.size() > 1 { vec![(0, 1)] } else { Vec::new() };
    }
    // Pairs that compete for cores would measure that, and not the network.
    let crowded = !roster.simulated && roster.ranks_per_core(comm.job_rank(0)) > 1.0;
    let count = if crowded { 1 } else { half.min(MOST_PAIRS) };
    (0..count).map(|pair| pair * half / count).map(|at| (leaders[at], leaders[at + half])).collect()
}

async fn measure(comm: &Comm, receiver: usize) -> Result<[f64; 5]> {
    let buffer = vec![0u8; LARGEST];
    let round_trip = round_trip(comm, receiver).await?;
    // A payload costs a second round trip, for its rendezvous.
    let mut probe = BandwidthProbe::new(2.0 * round_trip);
    while let Some(bytes) = probe.next() {
        probe.record(transfer(comm, receiver, &buffer[..bytes]).await?);
    }
    let beta = probe.beta();
    let [mut overhead, mut copy, mut combine] = [0.0; 3];
    if !comm.roster().simulated && !is_paced(comm) {
        // A receiver does about as much as its sender.
        overhead = 2.0 * sending_time(comm, receiver, &buffer[..1]).await?;
        if beta * (PIECE as f64) < SLOW_PIECE {
            let piece = 2.0 * sending_time(comm, receiver, &buffer[..PIECE]).await?;
            copy = (piece - overhead).max(0.0) / PIECE as f64;
        }
        combine = combining_time(comm) / PIECE as f64;
    }
    comm.send(receiver, CONTROL, &[STOP]).await?;
    Ok([round_trip / 2.0, beta, overhead, copy, combine])
}

/// The least seconds of an empty message and its answer.
async fn round_trip(comm: &Comm, receiver: usize) -> Result<f64> {
    // The first exchange opens the connection.
    let (mut least, mut spent) = (transfer(comm, receiver, &[]).await?, 0.0);
    for _ in 0..16 {
        let seconds = transfer(comm, receiver, &[]).await?;
        least = least.min(seconds);
        spent += seconds;
        if spent > 2e-3 && seconds < 1.5 * least {
            break;
        }
    }
    Ok(least)
}

/// The seconds that a send keeps its caller, on an idle link.
async fn sending_time(comm: &Comm, receiver: usize, payload: &[u8]) -> Result<f64> {
    let mut least = f64::INFINITY;
    for _ in 0..TRIES {
        comm.send(receiver, CONTROL, &[payload.len() as u64]).await?;
        let start = comm.time();
        comm.send(receiver, PAYLOAD, payload).await?;
        least = least.min(comm.time() - start);
        comm.recv_into::<u8>(receiver, CONTROL, &mut []).await?;
    }
    Ok(least)
}

/// The seconds that a sum takes for one piece.
pub(super) fn combining_time(comm: &Comm) -> f64 {
    let (mut left, right) = (vec![1.0f64; PIECE / 8], vec![1.0f64; PIECE / 8]);
    let times = (0..TRIES).map(|_| {
        let start = comm.time();
        Elementwise::<f64, _>::new(Sum).append(cast_slice_mut(&mut left), cast_slice(&right));
        std::hint::black_box(&mut left);
        comm.time() - start
    });
    times.fold(f64::INFINITY, f64::min)
}

/// The seconds until `receiver` has confirmed `payload`.
async fn transfer(comm: &Comm, receiver: usize, payload: &[u8]) -> Result<f64> {
    let start = comm.time();
    comm.send(receiver, CONTROL, &[payload.len() as u64]).await?;
    if !payload.is_empty() {
        comm.send_rendezvous(receiver, PAYLOAD, payload).await?;
    }
    comm.recv_into::<u8>(receiver, CONTROL, &mut []).await?;
    Ok(comm.time() - start)
}

async fn echo(comm: &Comm, sender: usize) -> Result<()> {
    let mut buffer = vec![0u8; LARGEST];
    loop {
        let mut bytes = [0u64];
        comm.recv_into(sender, CONTROL, &mut bytes).await?;
        match bytes[0] {
            STOP => return Ok(()),
            0 => {}
            bytes => comm.recv_into(sender, PAYLOAD, &mut buffer[..bytes as usize]).await?,
        }
        comm.send::<u8>(sender, CONTROL, &[]).await?;
    }
}
