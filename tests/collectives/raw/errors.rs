//! Raw calls that cannot be right, and ranks that disagree.
#![allow(unsafe_code)]

use superstep::prelude::*;
use superstep::testing::simulated;
use superstep::{Error, Result, Signature};
use superstep_collectives::raw::{
    Collective, Combine, Elementwise, InPlaceOperator, InputBlocks, OutputBlocks,
};

use crate::errors::{assert_mismatch, assert_says};

fn named(team: &Comm) -> Collective<'_> {
    Collective::new(team, Signature::new("Face_call"))
}

fn operator(team: &Comm, element_size: usize, commutes: bool) -> impl Combine + use<> {
    InPlaceOperator::new(team, element_size, commutes, |_: &[u8], _: &mut [u8]| {})
}

/// Rank 0 of three makes a call with a buffer of 6 bytes. It must fail for `cause`, and leave the
/// buffer alone.
#[track_caller]
fn assert_refused(cause: &str, call: impl AsyncFn(&Comm, &mut [u8]) -> Result<()>) {
    let ended = simulated(3, async |bsp| {
        if bsp.rank() > 0 {
            return bsp.recv(0, 0).await.map(drop);
        }
        let mut buffer = [7; 6];
        let result = call(bsp, &mut buffer).await;
        assert_eq!(buffer, [7; 6]);
        assert!(matches!(result, Err(Error::Invalid(_))), "{result:?}");
        result
    });
    assert_says(&ended.unwrap_err(), &["Face_call", cause, file!()]);
}

#[test]
fn bad_displacements_are_named() {
    let table: [(&[usize], &[usize], &str); 8] = [
        (&[1, 2, 2], &[0, 4, 3], "in the output, blocks 2 and 1 overlap"),
        (&[1, 0, 1], &[2, 2, 2], "in the output, blocks 0 and 2 overlap"),
        (
            &[1, 2, 2],
            &[0, 5, 1],
            "block 1 has 2 bytes at displacement 5, but the buffer has only 6",
        ),
        (&[1, 2, 2], &[0, 1, usize::MAX], "block 2 has 2 bytes at displacement 1844"),
        (&[1, 2, 2], &[0, 1], "2 displacements for 3 counts"),
        (&[1, 2, 2], &[0, 1, 3, 5], "more displacements than the 3 counts"),
        (&[1, 2], &[0, 1], "2 counts for 3 ranks"),
        (&[1, usize::MAX, 2], &[0, 1, 2], "more than memory can hold"),
    ];
    for (counts, displacements, cause) in table {
        for form in 0..4 {
            assert_refused(cause, async |team, buffer| {
                let blocks =
                    OutputBlocks::displaced(buffer, counts.to_vec(), displacements.to_vec());
                match form {
                    0 => named(team).gatherv(0, Some(&[1]), blocks).await,
                    1 => named(team).gatherv_counts_at_root(0, None, Some(blocks)).await,
                    2 => named(team).allgatherv(Some(&[1]), blocks).await,
                    _ => named(team).alltoallv(None, blocks).await,
                }
            });
        }
    }
    assert_refused("in the input, block 2 has 3 bytes at displacement 4", async |team, buffer| {
        named(team).scatterv(0, InputBlocks::displaced(buffer, [1, 1, 3], [0, 1, 4]), None).await
    });
}

#[test]
fn bad_pointers_are_named() {
    let table = [
        (false, [0, 3, 2], "blocks 2 and 1 overlap"),
        (false, [0, 2, isize::MIN], "outside the address space"),
        (true, [0, 2, 4], "the buffer is null"),
    ];
    for (is_null, displacements, cause) in table {
        assert_refused(cause, async |team, buffer| {
            let base = if is_null { std::ptr::null_mut() } else { buffer.as_mut_ptr() };
            // SAFETY: the contract says that these only make the call fail.
            let blocks = unsafe { OutputBlocks::lent(base, [2; 3], displacements) };
            named(team).allgatherv(None, blocks).await
        });
    }
}

#[test]
fn bad_lengths_and_roots_are_named() {
    assert_refused("only the root can work in place", async |team, buffer| {
        named(team).gather(1, None, buffer).await
    });
    assert_refused("only the root can work in place", async |team, _| {
        named(team).scatterv_counts_at_root(1, None, None).await
    });
    assert_refused("the root must pass the blocks", async |team, _| {
        named(team).gatherv_counts_at_root(0, Some(&[1]), None).await
    });
    assert_refused("the output's 5 bytes are not 3 equal blocks", async |team, buffer| {
        named(team).allgather(None, &mut buffer[1..]).await
    });
    assert_refused("the output has 6 bytes but must have 5", async |team, buffer| {
        named(team).allgatherv(None, OutputBlocks::packed(buffer, [1, 2, 2])).await
    });
    assert_refused("6 bytes are not whole elements of 4 bytes", async |team, buffer| {
        named(team).allreduce(None, buffer, operator(team, 4, true)).await
    });
    assert_refused("not whole elements of 0 bytes", async |team, buffer| {
        named(team).scan(None, buffer, operator(team, 0, true)).await
    });
    assert_refused("not 3 equal blocks of whole elements", async |team, buffer| {
        named(team).reduce_scatter(None, buffer, operator(team, 3, true)).await
    });
    assert_refused("block 1 is not whole elements of 2 bytes", async |team, buffer| {
        named(team).reduce_scatterv(None, &[2, 1, 3], buffer, operator(team, 2, true)).await
    });
}

#[test]
fn blocks_that_are_only_read_may_overlap() {
    simulated(3, async |bsp| {
        let mut own = [0; 2];
        let blocks = InputBlocks::displaced(b"abc", [2; 3], [0, 1, 0]);
        named(bsp).scatterv(0, blocks, Some(&mut own)).await?;
        assert_eq!(&own, [b"ab", b"bc", b"ab"][bsp.rank()]);
        Ok(())
    })
    .unwrap();
}

#[test]
fn the_callers_signature_is_checked() {
    assert_mismatch(&["MPI_Bcast", "MPI_Ibcast"], async |team, deviates| {
        let name = if deviates { "MPI_Bcast" } else { "MPI_Ibcast" };
        Collective::new(team, Signature::new(name)).bcast(0, &mut [0]).await
    });
    assert_mismatch(&["MPI_Bcast"], async |team, deviates| {
        let signature = Signature::new("MPI_Bcast").detail(deviates.into());
        Collective::new(team, signature).bcast(0, &mut [0]).await
    });
}

#[test]
fn what_the_choice_rests_on_is_checked_whatever_the_signature() {
    assert_mismatch(&["root 0", "root 1"], async |team, deviates| {
        named(team).bcast(deviates.into(), &mut [0]).await
    });
    for difference in 0..7 {
        assert_mismatch(&["Face_call"], async |team, deviates| {
            let (call, data) = (named(team), &mut [0; 4]);
            let usual = operator(team, 1, true);
            match (deviates, difference) {
                (true, 0) => call.allreduce(None, data, operator(team, 2, true)).await,
                (true, 1) => call.allreduce(None, data, operator(team, 1, false)).await,
                (true, 2) => call.allreduce(None, data, Elementwise::<u8, _>::new(Sum)).await,
                (true, 3) => call.non_blocking().allreduce(None, data, usual).await,
                (true, 4) => call.tuned_in_place().allreduce(None, data, usual).await,
                (true, 5) => call.scan(None, data, usual).await,
                (true, _) => call.allreduce(None, &mut data[1..], usual).await,
                (false, _) => call.allreduce(None, data, usual).await,
            }
        });
    }
}

#[test]
fn a_block_that_is_longer_than_the_root_counts_is_caught() {
    for (len, room) in [(3, 0), (4, 1)] {
        assert_mismatch(&["Face_call"], async |team, deviates| {
            let mut all = [0; 2];
            let blocks = (!deviates).then(|| OutputBlocks::packed(&mut all, [0, 2]));
            named(team).gatherv_counts_at_root(0, deviates.then_some(&[1; 4][..len]), blocks).await
        });
        assert_mismatch(&["Face_call"], async |team, deviates| {
            let (blocks, own) =
                ((!deviates).then(|| InputBlocks::packed(&[1; 2], [0, 2])), &mut [0; 3]);
            named(team)
                .scatterv_counts_at_root(0, blocks, deviates.then_some(&mut own[..room]))
                .await
        });
    }
}
