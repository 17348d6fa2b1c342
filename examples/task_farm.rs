//! A task farm. Rank 0 hands each worker its next task when that worker returns a result, so tasks of
//! very different lengths keep all workers busy. A task finds the longest Collatz chain in a range.
//!
//!     bsprun -npes 4 task_farm [TASKS]

use serde::{Deserialize, Serialize};
use superstep::prelude::*;

const TASK: u32 = 0;
const RESULT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Task {
    starts: std::ops::Range<u64>,
}

#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Chain {
    length: u32,
    start: u64,
}

/// Their ranges grow, and so the last takes hundreds of times as long as the first.
fn tasks(count: u64) -> impl Iterator<Item = Task> {
    (1..=count).rev().map(|n| Task { starts: n.pow(3)..(n + 1).pow(3) })
}

fn solve(task: Task) -> Chain {
    let chain = |start| {
        let next = |&n: &u64| (n > 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
        Chain { length: std::iter::successors(Some(start), next).count() as u32, start }
    };
    task.starts.map(chain).max().unwrap_or_default()
}

/// A worker that gets `None` stops.
async fn farmer(team: &Comm, mut tasks: impl Iterator<Item = Task>) -> superstep::Result<Chain> {
    let (mut longest, mut workers) = (Chain::default(), team.size() - 1);
    while workers > 0 {
        let (envelope, chain) = team.recv_value::<Chain>(None, RESULT).await?;
        longest = longest.max(chain);
        let task = tasks.next();
        workers -= usize::from(task.is_none());
        team.send_value(envelope.source, TASK, &task).await?;
    }
    // With no workers, all tasks are left.
    Ok(tasks.map(solve).fold(longest, Chain::max))
}

/// Its first result is empty, and only asks for a task.
async fn worker(team: &Comm) -> superstep::Result<()> {
    team.send_value(0, RESULT, &Chain::default()).await?;
    while let (_, Some(task)) = team.recv_value(0, TASK).await? {
        team.send_value(0, RESULT, &solve(task)).await?;
    }
    Ok(())
}

fn main() -> anyhow::Result<()> {
    superstep::try_run(async |bsp| {
        let count = std::env::args().nth(1).map_or(Ok(99), |count| count.parse())?;
        if bsp.rank() > 0 {
            return Ok(worker(bsp).await?);
        }
        let longest = farmer(bsp, tasks(count)).await?;
        let expected = solve(Task { starts: 1..(count + 1).pow(3) });
        anyhow::ensure!(longest == expected, "found {longest:?}, but expected {expected:?}");
        println!("the chain from {} has {} numbers", longest.start, longest.length);
        Ok(())
    })
}
