//! Long jobs keep their memory and descriptors flat.

use std::time::Duration;

use superstep::prelude::*;
use superstep::testing::Processes;

use crate::support::status_of;

/// What an allocator may come to hold beyond its warm state, in KiB.
const SLACK: usize = 256;

/// Resident KiB that no file backs, and open descriptors.
fn footprint() -> (usize, usize) {
    let memory = status_of(std::process::id(), "RssAnon").unwrap();
    let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().count();
    (memory.trim_end_matches(" kB").parse().unwrap(), descriptors)
}

fn assert_flat(
    ranks: usize,
    rounds: usize,
    round: impl AsyncFn(&mut Bsp, usize) -> superstep::Result<()>,
) {
    let footprints = Processes::new(ranks).timeout(Duration::from_secs(1800)).run(async |bsp| {
        let mut warm = footprint();
        for number in 0..rounds {
            round(bsp, number).await?;
            if number == rounds / 10 {
                warm = footprint();
            }
        }
        let last = footprint();
        // No rank closes its links before all have counted theirs.
        bsp.sync().await.map(|()| (warm, last))
    });
    for (rank, (warm, last)) in footprints.unwrap().into_iter().enumerate() {
        println!("rank {rank}: (KiB, descriptors) {warm:?} after a tenth, {last:?} after {rounds}");
        assert!(last.0 <= warm.0 + SLACK && last.1 == warm.1, "{warm:?} grew to {last:?}");
    }
}

/// Registers, puts, gets, queues and removes.
async fn superstep(bsp: &mut Bsp, number: usize) -> superstep::Result<()> {
    let (next, previous) = (bsp.next(), bsp.previous());
    let (cells, notes) = (bsp.register(vec![number + bsp.rank()]), bsp.queue());
    let ticket = bsp.get(next, cells, 0..1);
    bsp.put(next, cells, 0, &[number]);
    bsp.enqueue(next, notes, &number);
    bsp.deregister(cells);
    bsp.sync().await?;
    assert_eq!(bsp.redeem(ticket)?, [number + next]);
    assert_eq!(bsp.messages(notes)?, [(previous, number)]);
    Ok(())
}

/// Splits by a colour that changes, and uses the new team.
async fn split(bsp: &mut Bsp, number: usize) -> superstep::Result<()> {
    let colour = |rank: usize| (rank >> (number % 3)) as u64 % 2;
    let mut team = bsp.split(colour(bsp.rank()), 0).await?;
    let mut sum = [bsp.rank()];
    team.allreduce(&mut sum, Sum).await?;
    let members = (0..bsp.size()).filter(|&rank| colour(rank) == colour(bsp.rank()));
    assert_eq!(sum, [members.sum::<usize>()]);
    team.sync().await
}

#[test]
fn ten_thousand_supersteps() {
    assert_flat(2, 10_000, superstep);
}

#[test]
fn a_thousand_splits() {
    assert_flat(4, 1_000, split);
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn a_million_supersteps() {
    assert_flat(2, 1_000_000, superstep);
}

#[test]
#[ignore = "takes half a minute in a debug build"]
fn ten_thousand_splits() {
    assert_flat(4, 10_000, split);
}
