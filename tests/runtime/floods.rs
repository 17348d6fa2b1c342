//! More unreceived messages than a receiver has room for.

use superstep::prelude::*;
use superstep::testing::{Processes, Simulated, processes};

/// In a job of this size a receiver takes 1,056 unmatched messages from each sender.
const MANY_RANKS: usize = 129;

#[test]
fn receives_in_any_order_complete_and_collectives_pass_the_flood() {
    const MESSAGES: u32 = 2500;
    let job = Simulated::new(MANY_RANKS).run(async |bsp| {
        let flooders = [1, 2];
        let mut requests = Vec::new();
        if flooders.contains(&bsp.rank()) {
            requests.extend((0..MESSAGES).map(|tag| bsp.start_send(0, tag, vec![tag])));
        }
        bsp.sync().await?;
        assert_eq!(bsp.allreduce_value(1, Sum).await?, MANY_RANKS);
        if bsp.rank() == 0 {
            while bsp.probe(1, MESSAGES - 2).await?.is_none() {}
            for tag in (0..MESSAGES).rev().filter(|tag| tag % 2 == 1).flat_map(|tag| [tag, tag]) {
                assert_eq!(bsp.recv(None, tag).await?.to_vec::<u32>()?, [tag]);
            }
            for (tag, from) in
                (0..MESSAGES).step_by(2).flat_map(|tag| flooders.map(|from| (tag, from)))
            {
                assert_eq!(bsp.recv(from, None).await?.tag(), tag);
            }
        }
        superstep::join_window(1, requests).await
    });
    job.unwrap();
}

#[test]
fn wildcards_find_their_messages_among_many() {
    const MESSAGES: u32 = 20_000;
    processes(2, async |bsp| {
        if bsp.rank() == 1 {
            for tag in 0..MESSAGES {
                bsp.post(0, tag, vec![tag]).await?;
            }
            return bsp.sync().await;
        }
        bsp.sync().await?;
        // 7919 is prime, so this visits every tag once.
        for tag in (0..MESSAGES).map(|index| index * 7919 % MESSAGES) {
            assert_eq!(bsp.recv(None, tag).await?.to_vec::<u32>()?, [tag]);
        }
        Ok(())
    })
    .unwrap();
}

/// How much the receiver's memory grows while `messages` sends, each with a tag of its own, wait.
fn growth_of_receiver(messages: u32) -> usize {
    let job = Processes::new(2).timeout(std::time::Duration::from_secs(300));
    let growth = job.run(async |bsp| {
        let growth = crate::support::memory_growth();
        let mut requests = Vec::new();
        if bsp.rank() == 1 {
            requests.extend((0..messages).map(|tag| bsp.start_send(0, tag, vec![tag])));
        }
        bsp.sync().await?;
        if bsp.rank() == 0 {
            let last = messages - 1000;
            for tag in (last..messages).rev() {
                assert_eq!(bsp.recv(1, tag).await?.to_vec::<u32>()?, [tag]);
            }
            for tag in 0..last {
                assert_eq!(bsp.recv(None, None).await?.tag(), tag);
            }
        }
        superstep::join_window(1, requests).await?;
        Ok(growth())
    });
    growth.unwrap()[0]
}

/// Both counts are beyond the credit, so the receiver holds as many messages of the one as of the
/// other.
#[test]
#[ignore = "slow unless optimised"]
fn a_million_unreceived_sends_take_bounded_memory_at_the_receiver() {
    let [fewer, million] = [200_000, 1_000_000].map(growth_of_receiver);
    println!("the receiver grew by {} and by {} MB", fewer / 1_000_000, million / 1_000_000);
    assert!(million < fewer + fewer / 4 && million < 80_000_000, "{fewer}, then {million}");
}
