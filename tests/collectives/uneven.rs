//! What uneven blocks cost, and what their chunks must not hide.

use std::time::Duration;

use superstep::prelude::*;
use superstep::testing::{Simulated, simulated};
use superstep::{Comm, Result};
use superstep_collectives::raw::tuning::known_parameters;

const RATE: f64 = 1.25e9;

fn switch(hosts: usize) -> Simulated {
    Simulated::new(hosts).switch(RATE, Duration::from_micros(5))
}

/// Rank i sends rank j `length(i, j)` bytes, and checks what it gets.
async fn exchange(
    team: &impl Collectives,
    comm: &Comm,
    length: fn(usize, usize) -> usize,
) -> Result<()> {
    let (rank, all) = (comm.rank(), || 0..comm.size());
    let block = |from, to| (0..length(from, to)).map(move |at| (at % 251 + 3 * from + to) as u8);
    let input = Vec::from_iter(all().flat_map(|to| block(rank, to)));
    let expected = Vec::from_iter(all().flat_map(|from| block(from, rank)));
    let sent = Vec::from_iter(all().map(|to| length(rank, to)));
    let received = Vec::from_iter(all().map(|from| length(from, rank)));
    let mut output = vec![0; expected.len()];
    team.alltoallv(&input, &sent, &mut output, &received).await?;
    assert!(output == expected);
    Ok(())
}

#[test]
fn blocks_may_end_anywhere_in_a_chunk() {
    let job = simulated(5, async |bsp| {
        for degree in [2, 5] {
            let team = bsp.using(Algorithm::named("pairwise").degree(degree).chunk(64));
            exchange(&team, bsp, |from, to| [0, 1, 63, 64, 65, 128, 1000][(3 * from + to) % 7])
                .await?;
        }
        Ok(())
    });
    job.unwrap();
}

#[test]
fn a_pair_that_differs_by_whole_chunks_finds_out() {
    for (sent, expected) in [(128, 64), (64, 128), (0, 64), (130, 194)] {
        let job = simulated(2, async |bsp| {
            let team = bsp.using(Algorithm::named("pairwise").chunk(64));
            match bsp.rank() {
                0 => team.alltoallv(&vec![0u8; sent], &[0, sent], &mut [], &[0, 0]).await,
                _ => team.alltoallv(&[], &[0, 0], &mut vec![0u8; expected], &[expected, 0]).await,
            }
        });
        assert!(matches!(job, Err(superstep::Error::Mismatch(_))), "{sent}, {expected}: {job:?}");
    }
}

#[test]
fn one_long_block_makes_all_ranks_observe_the_network() {
    let rates = switch(4).run(async |bsp| {
        exchange(bsp.comm(), bsp, |_, _| 8).await?;
        let assumed = known_parameters(bsp).await?.beta;
        exchange(bsp.comm(), bsp, |from, to| if (from, to) == (2, 3) { 100_000 } else { 8 })
            .await?;
        Ok([assumed, known_parameters(bsp).await?.beta].map(|beta| 1.0 / beta / RATE))
    });
    for [assumed, observed] in rates.unwrap() {
        assert!(assumed < 0.2 && (observed - 1.0).abs() < 0.01, "{assumed}, {observed}");
    }
}

#[test]
fn short_blocks_all_go_at_once() {
    let times = switch(12).run(async |bsp| {
        exchange(bsp.comm(), bsp, |_, _| 10_000).await?;
        let start = bsp.allreduce_value(bsp.time(), Max).await? + 1.0;
        bsp.compute(Duration::from_secs_f64(start - bsp.time())).await;
        exchange(bsp.comm(), bsp, |from, to| from + to).await?;
        Ok(bsp.time() - start)
    });
    // One latency is 10 µs.
    assert!(times.as_ref().unwrap().iter().all(|&time| time < 15e-6), "{times:?}");
}

#[test]
fn an_allgather_of_one_long_block_takes_about_as_long_as_the_wire() {
    const LONG: usize = 1 << 20;
    let times = switch(8).run(async |bsp| {
        let counts = Vec::from_iter((0..8).map(|rank| if rank == 3 { LONG } else { 0 }));
        let (own, mut all) = (vec![7u8; counts[bsp.rank()]], vec![0; LONG]);
        bsp.allgatherv(&own, &mut all, &counts).await?;
        bsp.barrier().await?;
        let start = bsp.time();
        bsp.allgatherv(&own, &mut all, &counts).await?;
        Ok((bsp.time() - start) * RATE / LONG as f64)
    });
    assert!(times.as_ref().unwrap().iter().all(|&ratio| ratio < 1.3), "{times:?}");
}
