//! Collectives that go on while the caller does something else.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use superstep::prelude::*;
use superstep::testing::processes;

#[test]
fn all_kinds_run_at_once_and_end_in_any_order() {
    processes(5, async |bsp| {
        let (rank, long) = (bsp.rank(), 30_000);
        let at =
            |root, of_root: Vec<usize>, of_others| if rank == root { of_root } else { of_others };
        let barrier = bsp.start_barrier();
        let mut requests = vec![
            (bsp.start_bcast(3, vec![rank; long]), vec![3; long]),
            (bsp.start_reduce(1, vec![rank; 2], Sum), at(1, vec![10; 2], vec![rank; 2])),
            (bsp.start_allreduce(vec![rank; long], Max), vec![4; long]),
            (bsp.using("butterfly").start_scan(vec![1], Sum), vec![rank + 1]),
            (bsp.start_exscan(vec![rank + 7], |_, last| last), at(0, vec![7], vec![rank + 6])),
            (bsp.start_gather(2, vec![rank]), at(2, vec![0, 1, 2, 3, 4], vec![])),
            (bsp.start_scatter(4, at(4, vec![5, 6, 7, 8, 9], vec![]), 1), vec![rank + 5]),
            (bsp.start_allgather(vec![rank]), vec![0, 1, 2, 3, 4]),
            (bsp.start_alltoall((rank * 5..).take(5).collect()), (rank..25).step_by(5).collect()),
            (bsp.start_reduce_scatter((0..5).collect(), Sum), vec![5 * rank]),
        ];
        // A blocking collective and a superstep pass them.
        assert_eq!(bsp.allreduce_value(1, Sum).await?, 5);
        bsp.sync().await?;
        requests.rotate_left(2 * rank);
        for (request, expected) in requests {
            assert!(request.await? == expected);
        }
        barrier.await
    })
    .unwrap();
}

#[test]
fn a_reduction_goes_on_while_every_rank_blocks_its_thread() {
    processes(3, async |bsp| {
        let (len, combined) = (60_000, Arc::new(AtomicUsize::new(0)));
        let counter = combined.clone();
        let add = Commutative(move |left: u64, right: u64| {
            counter.fetch_add(1, Relaxed);
            left + right
        });
        let request =
            bsp.using(Algorithm::named("ring").chunk(4096)).start_allreduce(vec![1; len], add);
        let deadline = Instant::now() + Duration::from_secs(30);
        while combined.load(Relaxed) < len / 3 * 2 {
            assert!(Instant::now() < deadline, "no progress without a call into the library");
            std::thread::sleep(Duration::from_millis(2));
        }
        assert!(request.await? == vec![3; len]);
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_request_that_is_dropped_still_serves_the_other_ranks() {
    let sums = processes(3, async |bsp| {
        let request = bsp.start_allreduce(vec![2u8], Sum);
        if bsp.rank() == 2 { request.await } else { Ok(Vec::new()) }
    });
    assert_eq!(sums.unwrap()[2], [6]);
}
