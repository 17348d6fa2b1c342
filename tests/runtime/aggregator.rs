use std::time::Duration;

use superstep::testing::{Processes, processes};
use superstep::{Aggregator, Error};

use crate::support::memory_growth;

#[test]
fn every_message_is_handled_once_and_in_order_whatever_the_pool() {
    processes(5, async |bsp| {
        for (buffer_size, buffers) in [(4096, 256), (1, 1), (100, 2)] {
            let mut next = vec![0u32; bsp.size()];
            let handler = |source: usize, number: u32, _: &mut _| {
                assert_eq!(number, next[source]);
                next[source] += 1;
                Ok(())
            };
            let mut aggregator =
                Aggregator::new(bsp, handler).buffer_size(buffer_size).buffers(buffers);
            for number in 0..500 {
                for to in 0..bsp.size() {
                    aggregator.send(to, &number).await?;
                }
            }
            aggregator.finish().await?;
            assert_eq!(next, [500; 5]);
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn finish_waits_for_replies_to_replies() {
    let handled = processes(4, async |bsp| {
        let (mut handled, own, size) = (0u64, bsp.rank(), bsp.size());
        let mut aggregator = Aggregator::new(bsp, |_, depth: usize, replies| {
            handled += 1;
            (1..=2)
                .filter(|_| depth > 0)
                .try_for_each(|step| replies.send((own + step * depth) % size, &(depth - 1)))
        })
        .buffers(3);
        if own == 0 {
            aggregator.send(1, &13).await?;
        }
        aggregator.finish().await?;
        Ok(handled)
    });
    assert_eq!(handled.unwrap().iter().sum::<u64>(), (1 << 14) - 1);
}

#[test]
fn a_flush_delivers_without_a_finish_and_empty_messages_count() {
    processes(2, async |bsp| {
        let seen = std::cell::Cell::new(0);
        let mut aggregator = Aggregator::new(bsp, |_, (): (), _| {
            seen.set(seen.get() + 1);
            Ok(())
        });
        for _ in 0..3 {
            aggregator.send(bsp.next(), &()).await?;
        }
        aggregator.flush().await?;
        while seen.get() < 3 {
            aggregator.flush().await?;
        }
        assert!(
            aggregator.send(2, &()).await.unwrap_err().to_string().contains("there is no rank 2")
        );
        aggregator.finish().await
    })
    .unwrap();
}

#[test]
fn aggregators_of_different_types_fail_the_job() {
    let error = processes(2, async |bsp| {
        if bsp.rank() == 0 {
            return Aggregator::new(bsp, |_, _: u8, _| panic!("a mismatched message was handled"))
                .finish()
                .await;
        }
        let mut aggregator = Aggregator::new(bsp, |_, _: i8, _| Ok(()));
        aggregator.send(0, &1).await?;
        aggregator.finish().await
    });
    assert!(matches!(error, Err(Error::Mismatch(_))), "{error:?}");
}

/// 15 ranks send 120 MiB to one that takes a millisecond for each message, directly or through a
/// rank that forwards.
#[test]
fn a_flood_waits_for_a_slow_handler_in_bounded_memory() {
    const EACH: u32 = 64;
    for first_stop in [0, 1] {
        // With a mapping for each long message, holes in the heap do not count as memory held.
        let job = Processes::new(16).variable("MALLOC_MMAP_THRESHOLD_", "65536");
        let growth = job.run(async |bsp| {
            let (own, growth, mut next) = (bsp.rank(), memory_growth(), [0; 16]);
            let mut aggregator =
                Aggregator::new(bsp, |_, message: (usize, u32, String), replies| {
                    if own != 0 {
                        return replies.send(0, &message);
                    }
                    std::thread::sleep(Duration::from_millis(1));
                    assert_eq!(message.1, next[message.0]);
                    next[message.0] += 1;
                    Ok(())
                })
                .buffers(8);
            for number in (0..EACH).filter(|_| own > 0) {
                aggregator.send(first_stop, &(own, number, "x".repeat(128 << 10))).await?;
            }
            aggregator.finish().await?;
            assert!(own > 0 || next[1..] == [EACH; 15]);
            Ok(growth() as u64 >> 10)
        });
        // 2 MiB of credit for each sender, and two pools of buffers.
        for (rank, kib) in growth.unwrap().into_iter().enumerate() {
            assert!(
                kib < if rank == first_stop { 44 << 10 } else { 12 << 10 },
                "rank {rank} grew by {kib} KiB"
            );
        }
    }
}
