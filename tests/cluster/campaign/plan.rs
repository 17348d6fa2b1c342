//! What a seed stands for: a fault, loopback or ssh, the target rank and the moment.

use std::time::Duration;

use super::workload::{RANKS, STEPS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillRank,
    StopRank,
    Panic,
    KillAgent,
    KillLauncher,
    Reset,
    Cut,
    DropFuture,
}

const FAULTS: [Fault; 8] = {
    use Fault::*;
    [KillRank, StopRank, Panic, KillAgent, KillLauncher, Reset, Cut, DropFuture]
};

#[derive(Clone, Copy, Debug)]
pub enum Moment {
    /// After this fraction of the start-up time, or as soon after as the target exists.
    StartUp(f64),
    /// This long after a step begins. After the last, the job is exiting.
    Step(usize, Duration),
}

#[derive(Clone, Copy, Debug)]
pub struct FaultPlan {
    pub fault: Fault,
    /// Over ssh on three hosts, and not on loopback.
    pub is_remote: bool,
    /// The ranks of a host use TCP, and not shared memory.
    pub is_tcp_only: bool,
    /// The target rank, or a rank on the target host.
    pub rank: usize,
    pub moment: Moment,
    /// Picks among connections, calls, or an agent's two processes.
    pub choice: usize,
}

impl FaultPlan {
    /// Any 16 consecutive seeds have every fault both on loopback and over ssh, and any 32 have
    /// each of those with and without shared memory.
    pub fn of(seed: usize) -> FaultPlan {
        let bytes = *blake3::hash(&(seed as u64).to_le_bytes()).as_bytes();
        let [phase, step, delay, rank, choice, ..] = bytes.map(usize::from);
        let fault = FAULTS[seed % FAULTS.len()];
        let moment = match phase % 4 {
            0 => Moment::StartUp(delay as f64 / 256.0),
            1 => Moment::Step(STEPS, Duration::from_micros(30 * delay as u64)),
            _ => Moment::Step(step % STEPS, Duration::from_micros(30 * delay as u64)),
        };
        let is_remote = seed / FAULTS.len() % 2 == 1 || fault == Fault::Cut;
        let is_tcp_only = seed / FAULTS.len() / 2 % 2 == 1;
        FaultPlan { fault, is_remote, is_tcp_only, rank: rank % RANKS, moment, choice }
    }

    /// The hosts have two ranks each, and the launcher has `node1` to itself.
    pub fn host(&self) -> String {
        format!("node{}", if self.is_remote { 2 + self.rank / 2 } else { 1 })
    }
}
