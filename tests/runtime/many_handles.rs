//! The cost of queues, areas and unmatched messages grows linearly with their number.

use superstep::testing::simulated;
use superstep::{Bsp, Result};

use crate::instructions::{COUNT, assert_linear};

/// Measures a copy of the calling test, in which this runs `program` on two ranks.
fn assert_is_linear(program: impl AsyncFn(&mut Bsp, usize) -> Result<()>) {
    match std::env::var(COUNT) {
        Ok(count) => {
            simulated(2, async |bsp| program(bsp, count.parse().unwrap()).await).unwrap();
        }
        Err(_) => {
            let test = std::thread::current();
            let arguments = [test.name().unwrap(), "--exact", "--ignored"];
            assert_linear(std::env::current_exe().unwrap(), &arguments);
        }
    }
}

#[test]
#[ignore = "needs valgrind"]
fn ten_times_the_queues_cost_about_ten_times_as_much() {
    assert_is_linear(async |bsp, count| {
        let queues: Vec<_> = (0..count).map(|_| bsp.queue::<usize>()).collect();
        for index in (0..count).map(|step| step * 7 % count) {
            bsp.enqueue(bsp.next(), queues[index], &index);
        }
        bsp.sync().await?;
        for (index, &queue) in queues.iter().enumerate() {
            assert_eq!(bsp.messages(queue)?, [(bsp.previous(), index)]);
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs valgrind"]
fn ten_times_the_areas_cost_about_ten_times_as_much() {
    assert_is_linear(async |bsp, count| {
        let areas: Vec<_> = (0..count).map(|_| bsp.register(vec![0; 1 + bsp.rank()])).collect();
        for (index, &area) in areas.iter().enumerate() {
            bsp.put(bsp.next(), area, 0, &[index]);
        }
        bsp.sync().await?;
        for index in (0..count).map(|step| step * 7 % count) {
            assert_eq!(bsp[areas[index]][0], index);
            bsp.deregister(areas[index]);
        }
        bsp.sync().await
    });
}

#[test]
#[ignore = "needs valgrind"]
fn ten_times_the_unmatched_messages_cost_about_ten_times_as_much() {
    assert_is_linear(async |bsp, count| {
        let (peer, count) = (bsp.next(), count as u32);
        for tag in 0..count {
            bsp.post(peer, tag, vec![tag]).await?;
        }
        bsp.sync().await?;
        for tag in (0..count).rev() {
            let from = (tag % 2 == 0).then_some(peer);
            assert_eq!(bsp.recv(from, tag).await?.to_vec::<u32>()?, [tag]);
        }
        Ok(())
    });
}
