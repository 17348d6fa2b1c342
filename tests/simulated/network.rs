//! What a transfer costs.

use std::time::Duration;

use superstep::testing::Simulated;

use crate::assert_near;

/// A megabyte takes a second, and crossing the switch 10 ms.
fn slow_switch(ranks: usize) -> Simulated {
    Simulated::new(ranks).switch(1e6, Duration::from_millis(5))
}

/// Starts all of `(from, to, bytes)` at time zero, and returns when each had arrived.
fn arrivals(job: Simulated, transfers: &[(usize, usize, usize)]) -> Vec<f64> {
    let times = job.run(async |bsp| {
        let mut receives = Vec::new();
        for (&(from, to, bytes), tag) in transfers.iter().zip(0..) {
            if from == bsp.rank() {
                bsp.start_send(to, tag, vec![7u8; bytes]);
            }
            if to == bsp.rank() {
                let comm = bsp.comm().clone();
                receives.push(bsp.spawn(async move {
                    assert!(comm.recv(from, tag).await.unwrap().bytes() == vec![7; bytes]);
                    (tag, comm.time())
                }));
            }
        }
        let times = futures_util::future::join_all(receives).await;
        bsp.compute(Duration::from_secs(100)).await;
        Ok(times)
    });
    let mut times = times.unwrap().concat();
    times.sort_by_key(|&(tag, _)| tag);
    times.into_iter().map(|(_, time)| time).collect()
}

#[track_caller]
fn assert_arrivals(job: Simulated, transfers: &[(usize, usize, usize)], expected: &[f64]) {
    let found = arrivals(job, transfers);
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).for_each(|(&found, &expected)| assert_near(found, expected, 0.001));
}

#[test]
fn a_send_returns_when_its_last_byte_has_left_and_arrives_a_latency_later() {
    let times = slow_switch(2).run(async |bsp| {
        let mut data = vec![0u8; 99_960];
        match bsp.rank() {
            0 => bsp.send(1, 0, &data).await?,
            _ => bsp.recv_into(0, 0, &mut data).await?,
        }
        let time = bsp.time();
        bsp.compute(Duration::from_secs(1)).await;
        Ok(time)
    });
    assert_eq!(times, Ok(vec![0.1, 0.11]), "with its header, the message is 100,000 bytes");
}

#[test]
fn the_messages_of_a_connection_go_in_turn_and_overlap_their_latency() {
    assert_arrivals(slow_switch(2), &[(0, 1, 960); 4], &[0.011, 0.012, 0.013, 0.014]);
}

#[test]
fn links_are_full_duplex_and_shared_fairly() {
    const M: usize = 500_000;
    assert_arrivals(slow_switch(2), &[(0, 1, M), (1, 0, M)], &[0.51, 0.51]);
    // The longer transfer speeds up once the shorter has ended.
    assert_arrivals(slow_switch(3), &[(0, 2, M), (1, 2, 2 * M)], &[1.01, 1.51]);
    // Rank 3's link gives a third to each sender, which leaves rank 0 two thirds for rank 4.
    let transfers = [(0, 3, M), (1, 3, M), (2, 3, M), (0, 4, M)];
    assert_arrivals(slow_switch(5), &transfers, &[1.51, 1.51, 1.51, 0.76]);
}

#[test]
fn ranks_of_one_host_share_its_link_and_have_a_fast_loopback() {
    let transfers = [(0, 2, 500_000), (1, 3, 500_000), (0, 1, 500_000)];
    assert_arrivals(slow_switch(4).hosts(&[9, 9, 4, 5]), &transfers, &[1.01, 1.01, 50e-6]);
}

#[test]
fn pacing_limits_a_rank_over_all_its_connections() {
    let paced = slow_switch(3).setting("BSP_PACKET_SIZE", "100").setting("BSP_SLOT_SIZE", "1000");
    assert_arrivals(paced, &[(0, 1, 100_000), (0, 2, 100_000)], &[2.01, 2.01]);
}
