//! Very long vectors.

use std::time::Duration;

use superstep::Signature;
use superstep::prelude::*;
use superstep::testing::Processes;
use superstep_collectives::raw::tuning::{Case, Layout, Operation, Order};
use superstep_collectives::raw::{Collective, InputBlocks, OutputBlocks};

use crate::support::memory_growth;

/// Runs long calls with `names` of each operation, and bounds the memory that they add.
fn assert_little_memory(
    job: Processes,
    bytes: usize,
    names: impl Fn(&Case, &Layout) -> Vec<&'static str>,
) {
    type Page = [u8; 4096];
    // Otherwise glibc keeps what one algorithm has freed, and that would count against the next.
    let job = job.variable("MALLOC_MMAP_THRESHOLD_", "65536").timeout(Duration::from_secs(600));
    let growth = job.run(async |bsp| {
        let mut data: Vec<Page> = vec![[1; 4096]; bytes / 4096];
        let (growth, layout) = (memory_growth(), Layout::of(bsp));
        let last = |_, right: Page| right;
        for operation in
            [Operation::Bcast, Operation::Reduce, Operation::Scan, Operation::Allreduce]
        {
            for order in [Order::Any, Order::Sequential]
                .into_iter()
                .take(1 + usize::from(operation.combines()))
            {
                for name in names(&Case { order, ..Case::new(operation, bytes) }, &layout) {
                    let forced = bsp.using(name);
                    let team =
                        if order == Order::Any { forced.clone() } else { forced.reproducible() };
                    match operation {
                        Operation::Bcast => team.bcast(1, &mut data).await?,
                        Operation::Reduce => team.reduce(1, &mut data, Commutative(last)).await?,
                        Operation::Scan => team.scan(&mut data, Commutative(last)).await?,
                        _ => team.allreduce(&mut data, Commutative(last)).await?,
                    }
                }
            }
        }
        Ok(growth())
    });
    let growth = growth.unwrap();
    println!("bytes beyond the buffers, by rank: {growth:?}");
    assert!(growth.iter().all(|&bytes| bytes < 16 << 20), "{growth:?}");
}

#[test]
fn long_calls_need_under_16_mib_beyond_the_buffers() {
    assert_little_memory(Processes::new(4), 48 << 20, |_, _| vec!["auto"]);
}

#[test]
fn blocks_are_not_copied_if_contiguous_or_sent_one_by_one() {
    const BLOCK: usize = 16 << 20;
    let job = Processes::new(2).timeout(Duration::from_secs(120));
    let growth = job.run(async |bsp| {
        let (input, mut output) = (vec![1u8; 2 * BLOCK + 9], vec![2u8; 2 * BLOCK + 9]);
        let (contiguous, reversed, counts) = ([5, 5 + BLOCK], [BLOCK + 9, 0], [BLOCK; 2]);
        let growth = memory_growth();
        for (operation, name, displacements) in [
            (Operation::Gather, "knomial", contiguous),
            (Operation::Scatter, "knomial", contiguous),
            (Operation::Allgather, "circulant", contiguous),
            (Operation::Gather, "direct", reversed),
            (Operation::Scatter, "direct", reversed),
            (Operation::Allgather, "direct", reversed),
            (Operation::Allgather, "ring", reversed),
            (Operation::Alltoall, "pairwise", reversed),
        ] {
            let team = bsp.using(name);
            let call = Collective::new(&team, Signature::new("long"));
            let from = InputBlocks::displaced(&input, counts, displacements);
            if operation == Operation::Scatter {
                call.scatterv(0, from, Some(&mut output[..BLOCK])).await?;
                continue;
            }
            let to = OutputBlocks::displaced(&mut output, counts, displacements);
            match operation {
                Operation::Gather => call.gatherv(0, Some(&input[..BLOCK]), to).await?,
                Operation::Allgather => call.allgatherv(None, to).await?,
                _ => call.alltoallv(Some(from), to).await?,
            }
        }
        Ok(growth())
    });
    let growth = growth.unwrap();
    assert!(growth.iter().all(|&bytes| bytes < BLOCK / 2), "{growth:?}");
}

#[test]
#[ignore = "moves about 100 GiB"]
fn long_calls_need_under_16_mib_with_any_automatic_algorithm_and_16_ranks() {
    for transport in ["auto", "tcp"] {
        let job = Processes::new(16).variable("BSP_TRANSPORT", transport);
        assert_little_memory(job, 48 << 20, |case, layout| {
            let entries = case.operation.algorithms().iter();
            entries
                .filter(|entry| entry.automatic && entry.applies(case, layout))
                .map(|entry| entry.name)
                .collect()
        });
    }
}

#[test]
#[ignore = "needs 9 GiB of memory"]
fn a_broadcast_above_4_gib_is_right() {
    const WORDS: usize = (1 << 29) + 12_345;
    let word = |index: usize| (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let job = Processes::new(2).timeout(Duration::from_secs(900));
    job.run(async |bsp| {
        let mut data = vec![1u64; WORDS];
        let growth = memory_growth();
        // The second sends it all as one message.
        for algorithm in ["auto", "naive_bcast"] {
            for (index, value) in data.iter_mut().enumerate() {
                *value = if bsp.rank() == 1 { word(index) } else { 1 };
            }
            bsp.using(algorithm).bcast(1, bytemuck::cast_slice_mut::<u64, u8>(&mut data)).await?;
            assert!(
                data.iter().enumerate().all(|(index, &value)| value == word(index)),
                "{algorithm}"
            );
        }
        assert!(growth() < 16 << 20);
        Ok(())
    })
    .unwrap();
}
