//! Measures α and β between pairs of ranks, while the others wait.

use serde::{Deserialize, Serialize};
use superstep_runtime::raw::CommInternals;
use superstep_runtime::{Comm, Result};

use super::bandwidth::{BandwidthProbe, LARGEST};
use crate::tuning::agree;

/// Holds the size of the next transfer, and comes back empty when that has arrived.
const CONTROL: u32 = 0;
const PAYLOAD: u32 = 1;
const STOP: u64 = u64::MAX;

/// Enough to find a slow host or a narrow backbone, and the same cost on any number of hosts.
const MOST_PAIRS: usize = 8;

/// The seconds that a message and a byte take.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ObservedLink {
    /// An empty message, one way.
    pub alpha: f64,
    /// A byte, sustained.
    pub beta: f64,
}

/// The worst of the links that were tried, alike on all ranks. `comm` must be private to the call.
pub async fn observe(comm: &Comm) -> Result<ObservedLink> {
    let mut worst = [0.0; 2];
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
    Ok(ObservedLink { alpha: worst[0], beta: worst[1] })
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

async fn measure(comm: &Comm, receiver: usize) -> Result<[f64; 2]> {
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
    comm.send(receiver, CONTROL, &[STOP]).await?;
    Ok([round_trip / 2.0, probe.beta()])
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
