//! The collectives on bytes: counts, displacements, in-place forms and lent memory.

mod errors;
mod scenario;

use std::time::Duration;

use superstep::prelude::*;
use superstep::testing::{Processes, Simulated, processes};
use superstep::{Result, Signature};
use superstep_collectives::raw::tuning::{Case, Layout, Operation, Order};
use superstep_collectives::raw::{Collective, OutputBlocks};

use scenario::Scenario;

/// The ways to call an operation.
fn cases(operation: Operation) -> Vec<Case> {
    use Operation::*;
    let even = Case::new(operation, 0);
    let uneven = Case { uneven: true, ..even };
    let mut cases = match operation {
        Barrier | Bcast | Reduce | Allreduce | Scan | Exscan => vec![even],
        Gather | Scatter => vec![even, uneven, Case { counts_at_root: true, ..uneven }],
        Allgather | Alltoall | ReduceScatter => vec![even, uneven],
    };
    if operation.combines() {
        for case in cases.clone() {
            cases.extend([Order::Rank, Order::Sequential].map(|order| Case { order, ..case }));
        }
    }
    cases
}

/// Checks every case with every algorithm that applies, `repeats` times with other roots and
/// seeds. `scale` is about the most elements in a block. Gives how many calls it checked.
async fn check_all(comm: &Comm, repeats: usize, scale: usize) -> Result<usize> {
    let (p, layout, mut calls) = (comm.size(), Layout::of(comm), 0);
    for case in Operation::ALL.into_iter().flat_map(cases) {
        let entries = case.operation.algorithms().iter();
        let names = entries.filter(|entry| entry.applies(&case, &layout)).map(|entry| entry.name);
        for name in names.chain(["auto"]) {
            for _ in 0..repeats {
                calls += 1;
                let algorithm =
                    Algorithm::named(name).degree(2 + calls % 3).chunk(scale + calls % 7);
                let seed = (1000 * calls + p) as u64;
                Scenario { case, algorithm, root: calls % p, scale, seed }.check(comm).await?;
            }
        }
    }
    Ok(calls)
}

#[test]
fn every_form_equals_the_sequential_answer_on_simulated_ranks() {
    let layouts: [&[usize]; 5] =
        [&[0], &[0, 1], &[0, 1, 2], &[0, 1, 0, 1, 1], &[0, 0, 0, 1, 1, 2, 2, 3]];
    for hosts in layouts {
        let job = Simulated::new(hosts.len()).hosts(hosts);
        let calls = job.run(async |bsp| check_all(bsp, 8, 6).await).unwrap();
        assert!(calls[0] > 1000, "{calls:?}");
    }
}

#[test]
fn every_form_equals_the_sequential_answer_on_processes() {
    let job = Processes::new(4).timeout(Duration::from_secs(300));
    let calls = job.run(async |bsp| check_all(bsp, 4, 200).await).unwrap();
    assert!(calls[0] > 500, "{calls:?}");
}

/// The root's total is long enough to start a search and a measurement, were it part of the case.
#[test]
fn counts_that_only_the_root_knows_do_not_affect_the_tuner() {
    let job = Simulated::new(5).setting("BSP_COLL_ENABLE_SEARCH", "yes");
    let job = job.setting("BSP_COLL_GATHER", "knomial");
    job.run(async |bsp| {
        let counts = [0, 1, 100_000, 3, 40_000];
        let (own, mut all) = (vec![bsp.rank() as u8; counts[bsp.rank()]], vec![9; 140_004]);
        let blocks = (bsp.rank() == 3).then(|| OutputBlocks::packed(&mut all, counts));
        let call = Collective::new(bsp.comm(), Signature::new("gatherv"));
        call.gatherv_counts_at_root(3, Some(&own), blocks).await?;
        let expected = (0..5).flat_map(|rank| vec![rank as u8; counts[rank]]);
        assert!(bsp.rank() != 3 || all.into_iter().eq(expected));
        bsp.barrier().await
    })
    .unwrap();
}

#[test]
#[allow(unsafe_code)]
fn calls_keep_the_order_in_which_they_were_made_and_may_fill_each_others_gaps() {
    processes(3, async |bsp| {
        let mut both = *b"......";
        let (start, rank) = (both.as_mut_ptr(), bsp.rank());
        let [small, capital] = [(0, b"abc"), (1, b"ABC")].map(|(offset, letters)| {
            // SAFETY: the blocks lie in `both`, which outlives the calls, and none overlap.
            let blocks = unsafe { OutputBlocks::lent(start.add(offset), [1; 3], [0, 2, 4]) };
            let call = Collective::new(bsp.comm(), Signature::new("iallgatherv"));
            call.non_blocking().allgatherv(Some(&letters[rank..=rank]), blocks)
        });
        let (first, second) = if rank == 1 { (capital, small) } else { (small, capital) };
        let (first, second) = (bsp.spawn(first), bsp.spawn(second));
        second.await?;
        first.await?;
        assert_eq!(&both, b"aAbBcC");
        Ok(())
    })
    .unwrap();
}
