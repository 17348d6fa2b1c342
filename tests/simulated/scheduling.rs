//! Time, seeds and failures.

use std::collections::BTreeSet;
use std::time::Duration;

use superstep::prelude::*;
use superstep::testing::{Simulated, simulated};
use superstep::{Error, Result};

use crate::assert_near;

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn only_declared_computation_takes_time() {
    let times = simulated(3, async |bsp| {
        std::thread::sleep(Duration::from_millis(1));
        tokio::time::sleep(Duration::from_millis(3 - bsp.rank() as u64)).await;
        bsp.compute(SECOND * bsp.rank() as u32).await;
        Ok(bsp.time())
    });
    assert_eq!(times, Ok(vec![0.0, 1.0, 2.0]));
}

#[test]
fn requests_go_on_during_computation() {
    let times = Simulated::new(2).switch(1e6, Duration::ZERO).run(async |bsp| {
        let request = bsp.using("chain").start_bcast(0, vec![0u8; 900_000]);
        bsp.compute(SECOND).await;
        request.await?;
        Ok(bsp.time())
    });
    assert_eq!(times, Ok(vec![1.0, 1.0]));
}

#[test]
fn a_send_follows_a_loop_that_reads_the_clock() {
    let times = simulated(2, async |bsp| {
        if bsp.rank() == 0 {
            while bsp.time() < 0.001 {}
            bsp.send(1, 0, &[1u8]).await?;
        } else {
            bsp.recv(0, 0).await?;
        }
        Ok(bsp.time())
    });
    assert_near(times.unwrap()[1], 0.001, 0.05);
}

#[test]
fn a_polling_loop_lets_time_pass() {
    let times = simulated(2, async |bsp| {
        if bsp.rank() == 0 {
            bsp.compute(SECOND).await;
            bsp.send(1, 0, &[1u8]).await?;
        } else {
            while bsp.probe(0, 0).await?.is_none() {}
            bsp.recv(0, 0).await?;
        }
        Ok(bsp.time())
    });
    assert_near(times.unwrap()[1], 1.0, 0.002);
}

/// Rank 0's view of three messages from each other rank: who sent it, its number, and when it came.
async fn race(bsp: &mut Bsp) -> Result<Vec<(usize, u32, u64)>> {
    let mut seen = Vec::new();
    for tag in 0..3 {
        if bsp.rank() > 0 {
            bsp.send(0, tag, &[0u8; 100]).await?;
        }
        for _ in (1..bsp.size()).filter(|_| bsp.rank() == 0) {
            let message = bsp.recv(None, None).await?;
            seen.push((message.source(), message.tag(), bsp.time().to_bits()));
        }
    }
    Ok(seen)
}

#[test]
fn seeds_reorder_connections_but_never_one_connection_and_each_replays() {
    let mut orders = BTreeSet::new();
    for seed in 0..20 {
        let run = || Simulated::new(5).seed(seed).run(race).unwrap().remove(0);
        let seen = run();
        assert_eq!(seen, run());
        for sender in 1..5 {
            assert!(seen.iter().filter(|seen| seen.0 == sender).map(|seen| seen.1).eq(0..3));
        }
        orders.insert(Vec::from_iter(seen.iter().map(|seen| seen.0)));
    }
    assert!(orders.len() > 15, "{orders:?}");
}

#[test]
fn a_deadlock_names_what_each_rank_waits_for() {
    let error =
        simulated(3, async |bsp| bsp.send_rendezvous(bsp.next(), 7, &[1u8]).await).unwrap_err();
    assert!(matches!(error, Error::Deadlock(_)), "{error}");
    for word in [
        "rank 0 waits for rank 1 to receive (tag 7)",
        "rank 2 waits for rank 0",
        "in send_rendezvous at tests/simulated/scheduling.rs",
    ] {
        assert!(error.to_string().contains(word), "{error}");
    }
}

#[test]
fn the_first_failure_is_the_jobs_and_names_its_rank() {
    let fail_with = |fault: fn(&Bsp) -> Result<()>| {
        let outcome = simulated(4, async |bsp| {
            bsp.barrier().await?;
            if bsp.rank() == 2 { fault(bsp) } else { bsp.barrier().await }
        });
        outcome.unwrap_err()
    };
    let errors = [
        fail_with(|_| Err(Error::other("no luck"))),
        fail_with(|bsp| Err(bsp.abort("no luck"))),
        fail_with(|_| panic!("no luck")),
    ];
    assert!(matches!(errors, [Error::Other(_), Error::Aborted(_), Error::Aborted(_)]));
    for error in errors {
        assert!(error.to_string().starts_with("rank 2 on host2"), "{error}");
        assert!(error.to_string().ends_with("no luck"), "{error}");
    }
}

#[test]
fn an_endless_job_times_out() {
    let outcome = Simulated::new(2).timeout(Duration::from_millis(20)).run(async |bsp| {
        while bsp.probe(None, None).await?.is_none() {}
        Ok(())
    });
    assert!(matches!(outcome, Err(Error::Timeout(_))));
}
