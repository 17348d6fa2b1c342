//! Measures the link and the processors of pairs of ranks, while the others wait.

use bytemuck::{cast_slice, cast_slice_mut};
use serde::{Deserialize, Serialize};
use superstep_runtime::raw::CommInternals;
use superstep_runtime::{Comm, Result};

use super::bandwidth::{BandwidthProbe, LARGEST};
use crate::Sum;
use crate::toolkit::{Combine, Elementwise};
use crate::tuning::agree;

/// Holds the size of the next transfer, and comes back empty when that has arrived.
const CONTROL: u32 = 0;
const PAYLOAD: u32 = 1;
const STOP: u64 = u64::MAX;

/// Enough to find a slow host or a narrow backbone, and the same cost on any number of hosts.
const MOST_PAIRS: usize = 8;

/// The bytes on which a processor is timed: what the kernel passes on in one piece, and a cache holds.
const PIECE: usize = 64 << 10;
/// A link that takes longer than this for a piece is the limit, whatever the processor.
const SLOW_PIECE: f64 = 1e-3;
/// Disturbances only add time, so the quickest of a few tries counts.
const TRIES: usize = 4;

/// The seconds that a message and a byte take. The last three are those of
/// [`ModelParameters`](crate::model::ModelParameters), and 0 where they have not been observed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ObservedLink {
    /// An empty message, one way.
    pub alpha: f64,
    /// A byte, sustained.
    pub beta: f64,
    /// A message, on the processors.
    pub overhead: f64,
    /// A byte, on the processors.
    pub copy: f64,
    /// Combining a byte.
    pub combine: f64,
}

/// The worst of the links that were tried, alike on all ranks. `comm` must be private to the call.
pub async fn observe(comm: &Comm) -> Result<ObservedLink> {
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
    Ok(ObservedLink { alpha, beta, overhead, copy, combine })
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
    // The first exchange opens the connection.
    let (mut round_trip, mut spent) = (transfer(comm, receiver, &[]).await?, 0.0);
    for _ in 0..16 {
        let seconds = transfer(comm, receiver, &[]).await?;
        round_trip = round_trip.min(seconds);
        spent += seconds;
        if spent > 2e-3 && seconds < 1.5 * round_trip {
            break;
        }
    }
    // A payload costs a second round trip, for its rendezvous.
    let mut probe = BandwidthProbe::new(2.0 * round_trip);
    while let Some(bytes) = probe.next() {
        probe.record(transfer(comm, receiver, &buffer[..bytes]).await?);
    }
    let beta = probe.beta();
    let [mut overhead, mut copy, mut combine] = [0.0; 3];
    if !comm.roster().simulated {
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
fn combining_time(comm: &Comm) -> f64 {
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
