//! Wrong calls, and ranks that disagree.

use superstep::testing::processes;
use superstep::{Area, Bsp, Error, Signature};

#[track_caller]
fn assert_says(error: &Error, words: &[&str]) {
    let text = error.to_string();
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in: {text}");
}

#[test]
fn a_bad_put_or_get_fails_the_job_with_its_cause_and_line() {
    type Mistake = fn(&mut Bsp, Area<u32>, Area<u32>);
    let mistakes: [(Mistake, &[&str]); 10] = [
        (
            |bsp, area, _| bsp.put(0, area, 1, &[1, 2]),
            &["put at", "elements 1..3 are out of bounds", "2 elements on rank 0"],
        ),
        (|bsp, area, _| bsp.put(0, area, usize::MAX / 2, &[1]), &["out of bounds"]),
        (
            |bsp, area, _| bsp.put_owned(0, area, 0, vec![1; 50_000]),
            &["put_owned at", "out of bounds"],
        ),
        (|bsp, area, _| bsp.put(3, area, 0, &[1]), &["there is no rank 3"]),
        (|bsp, _, removed| bsp.put(0, removed, 0, &[1]), &["has been removed"]),
        (|bsp, _, removed| bsp.deregister(removed), &["deregister at", "has been removed"]),
        (|bsp, area, _| drop(bsp.get(0, area, 0..3)), &["get at", "out of bounds"]),
        (|bsp, area, _| drop(bsp.get(0, area, 0..usize::MAX)), &["get at", "out of bounds"]),
        (|bsp, area, _| bsp.get_into(2, area, 0..4, area, 0), &["get_into at", "own area has 3"]),
        (|bsp, area, _| bsp.put_from(2, area, 0, area, 2..4), &["put_from at", "own area has 3"]),
    ];
    for (mistake, words) in mistakes {
        // In the superstep that registers an area, its lengths on other ranks are not known yet.
        for is_fresh in [true, false] {
            let error = processes(3, async |bsp| {
                let removed = bsp.register(vec![0u32; 9]);
                bsp.deregister(removed);
                bsp.sync().await?;
                let area = bsp.register(vec![0u32; 2 + bsp.rank()]);
                if !is_fresh {
                    bsp.sync().await?;
                }
                if bsp.rank() == 1 {
                    mistake(bsp, area, removed);
                }
                let synced = bsp.sync().await;
                assert!(bsp[area].iter().all(|&element| element == 0));
                assert!(bsp.rank() != 1 || synced.is_err());
                synced
            })
            .unwrap_err();
            assert!(matches!(error, Error::Invalid(_)), "{error}");
            assert_says(&error, words);
            assert_says(
                &error,
                &["rank 1 on ", "faults.rs:", if is_fresh { "superstep 1" } else { "superstep 2" }],
            );
        }
    }
}

#[test]
fn ranks_that_disagree_at_a_sync_fail_the_job() {
    type Step = fn(&mut Bsp, [Area<u8>; 2], bool);
    let cases: [(Step, &str); 5] = [
        (|bsp, _, odd| _ = odd.then(|| bsp.register(vec![0u8])), "the number of areas registered"),
        (
            |bsp, _, odd| {
                if odd { _ = bsp.register(vec![0u32]) } else { _ = bsp.register(vec![0f32]) }
            },
            "the element types",
        ),
        (|bsp, areas, odd| bsp.deregister(areas[usize::from(odd)]), "which areas are removed"),
        (
            |bsp, areas, odd| _ = odd.then(|| bsp.deregister(areas[0])),
            "the number of areas removed",
        ),
        (|bsp, _, odd| _ = odd.then(|| bsp.queue::<u8>()), "the number of queues"),
    ];
    for (step, cause) in cases {
        let error = processes(5, async |bsp| -> superstep::Result<()> {
            let areas = [bsp.register(vec![0]), bsp.register(vec![0])];
            bsp.sync().await?;
            step(bsp, areas, bsp.rank() == 3);
            Err(bsp.sync().await.expect_err("no rank gets past the sync"))
        })
        .unwrap_err();
        assert!(matches!(error, Error::Mismatch(_)), "{error}");
        assert_says(&error, &[cause, "rank 3"]);
    }
}

#[test]
fn a_rank_that_ends_while_another_syncs_fails_the_job() {
    let error = processes(2, async |bsp| if bsp.rank() == 0 { bsp.sync().await } else { Ok(()) })
        .unwrap_err();
    assert!(matches!(error, Error::Mismatch(_)), "{error}");
    assert_says(&error, &["rank 0 called sync at", "rank 1's program returned"]);
}

#[test]
fn collectives_that_only_send_are_still_found_to_differ() {
    let error = processes(2, async |bsp| {
        let call = bsp.begin(Signature::new("shout").root(bsp.rank()).elements::<u8>(1));
        let sent = call.send(bsp.next(), 0, &[0u8]).await;
        call.finish(sent)
    })
    .unwrap_err();
    assert_says(
        &error,
        &["rank 0 called shout of 1 × u8 with root 0", "rank 1 called shout of 1 × u8 with root 1"],
    );
}

#[test]
fn a_message_of_the_wrong_length_is_not_accepted() {
    let error = processes(2, async |bsp| match bsp.rank() {
        0 => bsp.send(1, 0, &[7u8; 3]).await,
        _ => bsp.recv_into(0, 0, &mut [0u8; 4]).await,
    })
    .unwrap_err();
    assert_says(&error, &["rank 0 sent 3 bytes where 4 were expected", "recv_into at"]);
}

#[test]
fn a_wrong_argument_is_an_error_that_leaves_the_team_usable() {
    processes(2, async |bsp| {
        assert_says(
            &bsp.send(2, 0, &[0u8]).await.unwrap_err(),
            &["there is no rank 2", "send at", "faults.rs:"],
        );
        assert_says(&bsp.recv(9, 0).await.unwrap_err(), &["there is no rank 9"]);
        let area = bsp.register(vec![0u8]);
        let [early, late] = [(); 2].map(|()| bsp.get(0, area, 0..1));
        assert_says(&bsp.redeem(early).unwrap_err(), &["superstep after its get"]);
        bsp.sync().await?;
        bsp.sync().await?;
        assert!(bsp.redeem(late).is_err());
        Ok(())
    })
    .unwrap();
}

#[test]
fn one_abort_ends_ranks_that_wait() {
    let error = processes(4, async |bsp| {
        if bsp.rank() == 2 {
            Err(bsp.abort("the mesh has a hole"))
        } else {
            bsp.recv(2, 0).await.map(drop)
        }
    })
    .unwrap_err();
    assert!(matches!(error, Error::Aborted(_)), "{error}");
    assert_says(&error, &["rank 2 on ", "the mesh has a hole"]);
}
