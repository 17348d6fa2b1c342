//! `Comm::block_on`, and other executors' `block_on`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::stream::{FuturesUnordered, StreamExt};
use rayon::prelude::*;
use superstep::prelude::*;
use superstep::testing::{Simulated, processes, simulated};
use superstep::{Error, Result};

/// As a solver would, this calls back from deep within its own frames.
fn recurse(depth: u64, callback: &impl Fn(u64) -> Result<u64>) -> Result<u64> {
    Ok(if depth == 0 { 0 } else { recurse(depth - 1, callback)? + callback(depth)? })
}

async fn solve(bsp: &mut Bsp) -> Result<u64> {
    let total = recurse(20, &|own| bsp.block_on(bsp.allreduce_value(own, Sum)))?;
    bsp.sync().await.map(|()| total)
}

#[test]
fn a_callback_blocks_on_real_and_simulated_networks() {
    assert_eq!(processes(3, solve), Ok(vec![630; 3]));
    assert_eq!(simulated(30, solve), Ok(vec![6300; 30]));
}

#[test]
fn many_threads_block_at_once() {
    let sums = processes(2, async |bsp| {
        let (team, pool) = (bsp.comm(), rayon::ThreadPoolBuilder::new().num_threads(8).build());
        let exchange = |context: rayon::BroadcastContext<'_>| {
            let tag = context.index() as u32;
            team.block_on(team.send_value(team.next(), tag, &(tag * 2)))?;
            Ok(team.block_on(team.recv_value::<u32>(None, 7 - tag))?.1)
        };
        pool.unwrap().broadcast(exchange).into_iter().sum::<Result<u32>>()
    });
    assert_eq!(sums, Ok(vec![56; 2]));
}

#[test]
fn a_wake_for_another_future_is_not_lost_while_a_rank_blocks() {
    let outcome = simulated(2, async |bsp| {
        bsp.send(bsp.next(), 0, &[1u8]).await?;
        let blocked = async { bsp.block_on(bsp.compute(Duration::from_secs(1))) };
        tokio::join!(biased; bsp.recv(None, 0), blocked).0.map(|_| bsp.time() >= 1.0)
    });
    assert_eq!(outcome, Ok(vec![true; 2]));
}

#[test]
fn deadlocks_within_it_are_reported_and_unwind_the_ranks() {
    static RETURNED: AtomicUsize = AtomicUsize::new(0);
    let program = async |bsp: &mut Bsp| {
        let received = bsp.block_on(bsp.recv(bsp.next(), 4));
        RETURNED.fetch_add(1, Relaxed);
        received.map(drop)
    };
    for error in [processes(2, program).unwrap_err(), simulated(2, program).unwrap_err()] {
        assert!(matches!(error, Error::Deadlock(_)), "{error}");
        assert!(error.to_string().contains(concat!("in recv at ", file!())), "{error}");
    }
    assert_eq!(RETURNED.load(Relaxed), 2);
}

#[test]
fn a_panic_beside_a_blocked_rank_is_the_jobs_error() {
    let outcome = simulated(2, async |bsp| {
        bsp.block_on(bsp.compute(Duration::from_secs(bsp.rank() as u64 + 1)));
        assert_eq!(bsp.rank(), 1, "boom");
        Ok(())
    });
    assert!(outcome.unwrap_err().to_string().contains("boom"));
}

#[test]
fn other_threads_of_a_simulated_rank_get_an_error() {
    let outcome = simulated(2, async |bsp| {
        let team = bsp.comm();
        (0..1).into_par_iter().try_for_each(|_| {
            std::thread::scope(|scope| {
                scope.spawn(|| team.block_on(team.barrier())).join().unwrap()
            })
        })
    });
    assert!(outcome.unwrap_err().to_string().contains("only on the rank's own thread"));
}

#[test]
fn a_foreign_block_on_works_unless_it_holds_up_a_simulation() {
    use futures_executor::block_on;
    let program = async |bsp: &mut Bsp| block_on(bsp.allreduce_value(1, Sum));
    assert_eq!(processes(2, program), Ok(vec![2; 2]));
    for outcome in [
        simulated(2, program).map(drop),
        simulated(2, async |bsp| block_on(bsp.start_bcast(1, vec![0u8]))).map(drop),
        simulated(1, async |bsp| block_on(bsp.compute(Duration::from_secs(1)).map(Ok))).map(drop),
    ] {
        assert!(outcome.unwrap_err().to_string().contains("use `Comm::block_on`"));
    }
    let limited = Simulated::new(2).timeout(Duration::from_millis(50)).run(program);
    assert!(matches!(limited, Err(Error::Timeout(_))), "{limited:?}");
}

#[test]
fn a_combinator_beside_a_long_computation_is_no_foreign_executor() {
    let outcome = simulated(1, async |bsp| {
        let mut receives = FuturesUnordered::from_iter([bsp.recv(0, 0)]);
        let work = async {
            std::thread::sleep(Duration::from_millis(800));
            bsp.send(0, 0, &[1u8]).await
        };
        tokio::join!(biased; receives.next(), work).1
    });
    assert_eq!(outcome, Ok(vec![()]));
}
