//! Calls that cannot be right, and ranks that disagree.

use superstep::prelude::*;
use superstep::testing::{Processes, processes};
use superstep::{Error, Result};

#[track_caller]
pub fn assert_says(error: &Error, phrases: &[&str]) {
    let text = error.to_string();
    assert!(
        phrases.iter().all(|phrase| text.contains(phrase)),
        "{phrases:?} are not all in: {text}"
    );
}

#[test]
fn bad_arguments_are_named_with_the_call_and_its_line() {
    async fn call(team: &Comm, number: usize) -> Option<(Result<()>, &'static str, &'static str)> {
        let (one, two, three) = (&mut [0u32], &mut [0u32; 2], &mut [0u32; 3]);
        let tree = Algorithm::named("tree");
        Some(match number {
            0 => (team.bcast(2, one).await, "bcast", "the root is 2, but the ranks are 0 to 1"),
            1 => (
                team.using(tree.degree(1)).bcast(0, one).await,
                "bcast",
                "degree must be at least 2, not 1",
            ),
            2 => {
                (team.using(tree.chunk(0)).bcast(0, one).await, "bcast", "chunk must be at least 1")
            }
            3 => (team.using("nonesuch").scan(one, Sum).await, "scan", "doubling"),
            4 => (
                team.using("ring").allreduce(one, |a, _| a).await,
                "allreduce",
                "an operator that commutes",
            ),
            5 => (
                team.using("ring").reproducible().allreduce(one, Sum).await,
                "allreduce",
                "not reproducible",
            ),
            6 => (
                team.using("butterfly").exscan(one, Sum).await,
                "exscan",
                "only for inclusive scans",
            ),
            7 => (
                team.allreduce_into(one, two, Sum).await,
                "allreduce_into",
                "output has 2 elements but must have 1",
            ),
            8 => (
                team.allgather(one, three).await,
                "allgather",
                "output has 3 elements but must have 2",
            ),
            9 => (
                team.alltoall(three, &mut [0; 3]).await,
                "alltoall",
                "3 elements are not 2 equal blocks",
            ),
            10 => (
                team.allgatherv(one, three, &[1, 1, 1]).await,
                "allgatherv",
                "3 counts for 2 ranks",
            ),
            11 => (
                team.gatherv(0, one, two, &[usize::MAX, 1]).await,
                "gatherv",
                "more than memory can hold",
            ),
            12 => (
                team.alltoallv(two, &[1, 1], &mut [], &[0, 0]).await,
                "alltoallv",
                "sends itself 1 elements",
            ),
            13 => (
                team.reduce_scatter(three, one, Sum).await,
                "reduce_scatter",
                "input has 3 elements",
            ),
            14 => (team.start_bcast(9, vec![0u8]).await.map(drop), "start_bcast", "the root is 9"),
            15 => (
                team.start_scatter(0, vec![0u8], usize::MAX).await.map(drop),
                "start_scatter",
                "memory",
            ),
            16 => (team.bcast_value(5, Some(())).await, "bcast_value", "the root is 5"),
            17 => (
                team.alltoall_values(vec![1]).await.map(drop),
                "alltoall_values",
                "1 values for 2 ranks",
            ),
            18 => {
                (team.using("chain").scan_value(1, Sum).await.map(drop), "scan_value", "on slices")
            }
            _ => return None,
        })
    }
    let ended = processes(2, async |bsp| {
        for number in 0.. {
            let team = bsp.duplicate();
            let Some((result, name, cause)) = call(&team, number).await else { break };
            let error = result.expect_err(cause);
            assert!(matches!(error, Error::Invalid(_)), "{error}");
            assert_says(&error, &[name, cause, file!()]);
            assert!(matches!(team.barrier().await, Err(Error::Poisoned(_))));
        }
        bsp.barrier().await?;
        Err::<(), _>(Error::other("all were refused"))
    });
    assert_says(&ended.unwrap_err(), &["all were refused"]);
}

#[test]
fn a_root_that_passes_nothing_ends_the_job() {
    let error = processes(3, async |bsp| bsp.bcast_value::<u8>(1, None).await).unwrap_err();
    assert_says(&error, &["rank 1", "the root must pass `Some`"]);
}

#[test]
fn a_bad_reproducible_setting_is_named() {
    let job = Processes::new(1).setting("BSP_COLL_REPRODUCIBLE", "maybe");
    let error = job.run(async |bsp| bsp.allreduce(&mut [1.0], Sum).await).unwrap_err();
    assert_says(&error, &["BSP_COLL_REPRODUCIBLE", "maybe"]);
}

/// Rank 1 of two is told to deviate. The job must fail, naming both ranks and these phrases.
#[track_caller]
pub fn assert_mismatch(phrases: &[&str], call: impl AsyncFn(&Comm, bool) -> Result<()>) {
    let error = processes(2, async |bsp| call(bsp, bsp.rank() == 1).await).unwrap_err();
    assert!(matches!(error, Error::Mismatch(_)), "{error}");
    assert_says(&error, &["rank 0", "rank 1"]);
    assert_says(&error, phrases);
}

#[test]
fn different_collectives_end_the_job() {
    assert_mismatch(&["scan", "allreduce"], async |team, deviates| {
        if deviates { team.scan(&mut [1], Sum).await } else { team.allreduce(&mut [1], Sum).await }
    });
}

#[test]
fn different_collectives_that_only_send_end_the_job() {
    assert_mismatch(&["bcast", "reduce"], async |team, deviates| {
        if deviates { team.reduce(0, &mut [1], Sum).await } else { team.bcast(0, &mut [1]).await }
    });
}

#[test]
fn ranks_that_each_think_themselves_the_root_end_the_job() {
    assert_mismatch(&["root 0", "root 1"], async |team, deviates| {
        team.bcast(deviates.into(), &mut [1]).await
    });
}

#[test]
fn ranks_that_each_wait_for_the_other_as_the_root_end_the_job() {
    assert_mismatch(&["root 0", "root 1"], async |team, deviates| {
        team.bcast((!deviates).into(), &mut [1]).await
    });
}

#[test]
fn different_lengths_end_the_job_and_no_data_is_accepted() {
    for (algorithm, lengths) in [("auto", [0, 1]), ("chain", [4096, 2048]), ("tree", [3, 4])] {
        let phrases = lengths.map(|len| format!("{len} × u8"));
        assert_mismatch(&[&phrases[0], &phrases[1]], async |team, deviates| {
            let mut data = vec![u8::from(!deviates); lengths[usize::from(deviates)]];
            let result =
                team.using(Algorithm::named(algorithm).chunk(1024)).bcast(0, &mut data).await;
            assert!(!deviates || (result.is_err() && !data.contains(&1)));
            result
        });
    }
}

#[test]
fn different_types_of_one_size_end_the_job() {
    assert_mismatch(&["f32", "i32"], async |team, deviates| {
        if deviates {
            team.allreduce(&mut [1f32], Sum).await
        } else {
            team.allreduce(&mut [1i32], Sum).await
        }
    });
    assert_mismatch(&["u8", "bool"], async |team, deviates| {
        if deviates {
            team.allgather_values(true).await.map(drop)
        } else {
            team.allgather_values(1u8).await.map(drop)
        }
    });
}

#[test]
fn different_operators_counts_or_algorithms_end_the_job() {
    assert_mismatch(&["allreduce"], async |team, deviates| {
        if deviates {
            team.allreduce(&mut [1], Max).await
        } else {
            team.allreduce(&mut [1], Min).await
        }
    });
    assert_mismatch(&["allgatherv"], async |team, deviates| {
        team.allgatherv(&[1], &mut [0; 3], if deviates { &[2, 1] } else { &[1, 2] }).await
    });
    assert_mismatch(&["scan"], async |team, deviates| {
        team.using(if deviates { "chain" } else { "doubling" }).scan(&mut [1], Sum).await
    });
    assert_mismatch(&["alltoallv"], async |team, deviates| {
        if deviates {
            team.alltoallv(&[], &[0, 0], &mut [0u8; 2], &[2, 0]).await
        } else {
            team.alltoallv(&[1u8], &[0, 1], &mut [], &[0, 0]).await
        }
    });
}

#[test]
fn one_rank_of_many_that_deviates_is_named() {
    let job = processes(7, async |bsp| {
        let len = if bsp.rank() == 5 { 100_000 } else { 1 };
        bsp.allreduce(&mut vec![0f64; len], Sum).await
    });
    assert_says(&job.unwrap_err(), &["rank 5", "100000 × f64", " 1 × f64"]);
}
