//! Futures that are dropped, forgotten or left unpolled.

use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use superstep::prelude::*;
use superstep::testing::{Processes, Simulated, processes};
use superstep::{Error, Signature};

use crate::pattern;

async fn poll_once<F: Future>(mut future: Pin<&mut F>) -> Poll<F::Output> {
    std::future::poll_fn(|cx| Poll::Ready(future.as_mut().poll(cx))).await
}

#[test]
fn a_recv_that_is_dropped_at_any_point_loses_nothing() {
    processes(2, async |bsp| {
        for (index, length) in [10, 6_000_000, 0, 300_000, 6_000_000].into_iter().enumerate() {
            if bsp.rank() == 0 {
                bsp.send(1, 0, &pattern(index, length)).await?;
                continue;
            }
            let message = loop {
                tokio::select! {
                    biased;
                    message = bsp.recv(None, 0) => break message?,
                    () = tokio::task::yield_now() => {}
                }
            };
            assert!(message.bytes() == pattern(index, length));
        }
        Ok(())
    })
    .unwrap();
}

/// These calls begin by measuring or searching, on a hidden team of their own.
#[test]
fn a_call_on_a_poisoned_team_fails_before_it_waits_for_anyone() {
    for (search, call) in
        ["no", "yes"].into_iter().flat_map(|search| [0, 1, 2, 3].map(|call| (search, call)))
    {
        let job = Simulated::new(2).setting("BSP_COLL_ENABLE_SEARCH", search);
        let outcomes = job.run(async |bsp| {
            let team = bsp.duplicate();
            if bsp.rank() == 0 {
                drop(team.begin(Signature::new("abandoned")));
                let error = match call {
                    0 => team.allreduce(&mut [0u8; 40_000], Sum).await.err(),
                    1 => team.start_bcast(0, vec![0u8; 40_000]).await.err(),
                    2 => team.allgather_values(vec![0u8; 40_000]).await.err(),
                    _ => team.measure_parameters().await.err(),
                };
                assert!(matches!(error, Some(Error::Poisoned(_))), "{call}: {error:?}");
            }
            bsp.allreduce(&mut [0u8; 40_000], Sum).await
        });
        assert_eq!(outcomes, Ok(vec![(), ()]), "call {call}, search {search}");
    }
}

#[test]
fn a_send_that_is_dropped_because_another_was_blames_the_first() {
    let causes = Simulated::new(3).run(async |bsp| {
        let team = bsp.duplicate();
        let (rank, mut cause) = (bsp.rank(), String::new());
        let mut receive = Box::pin(team.recv(bsp.previous(), 0));
        let mut send = Box::pin(team.send_rendezvous(bsp.next(), 0, &[0u8; 1]));
        assert!(rank == 0 || poll_once(receive.as_mut()).await.is_pending());
        bsp.barrier().await?;
        assert!(rank == 2 || poll_once(send.as_mut()).await.is_pending());
        if rank > 0 {
            cause = receive.await.unwrap_err().report().cause.clone();
        }
        drop(send);
        bsp.barrier().await.map(|()| cause)
    });
    assert_eq!(causes.unwrap()[1..], ["rank 0 dropped its send before it ended"; 2]);
}

#[test]
fn a_timeout_fires_while_a_rank_waits() {
    processes(2, async |bsp| {
        assert!(
            tokio::time::timeout(Duration::from_millis(20), bsp.recv(None, None)).await.is_err()
        );
        bsp.sync().await
    })
    .unwrap();
}

#[test]
fn a_dropped_send_poisons_its_team_and_leaves_the_link_sound() {
    // Pacing keeps one poll from sending it all, however fast the peer reads.
    Processes::new(2)
        .setting("BSP_SLOT_SIZE", "10")
        .run(async |bsp| {
            let (team, data) = (bsp.duplicate(), pattern(0, 30_000_000));
            let mut buffer = vec![0u8; data.len()];
            let mut receive = Box::pin(team.recv_into(0, 0, &mut buffer));
            let mut send = Box::pin(team.send(1, 0, &data));
            if bsp.rank() == 1 {
                assert!(poll_once(receive.as_mut()).await.is_pending());
            }
            for _ in 0..2 {
                bsp.sync().await?;
                assert!(bsp.rank() == 1 || poll_once(send.as_mut()).await.is_pending());
            }
            drop(send);
            if bsp.rank() == 1 {
                assert!(receive.await.unwrap_err().to_string().contains("rank 0 dropped its send"));
            }
            assert!(matches!(team.send(0, 0, &[0u8]).await, Err(Error::Poisoned(_))));
            bsp.sync().await
        })
        .unwrap();
}

#[test]
fn a_receive_that_is_not_polled_stalls_nothing() {
    for forget in [false, true] {
        processes(2, async |bsp| {
            let (team, data) = (bsp.duplicate(), pattern(1, 5_000_000));
            if bsp.rank() == 0 {
                bsp.sync().await?;
                team.send(1, 0, &data).await?;
                return bsp.sync().await;
            }
            let mut buffer = vec![0u8; data.len()];
            let mut receive = Box::pin(team.recv_into(0, 0, &mut buffer));
            assert!(poll_once(receive.as_mut()).await.is_pending());
            let receive = if forget {
                std::mem::forget(receive);
                None
            } else {
                Some(receive)
            };
            bsp.sync().await?;
            bsp.sync().await?;
            futures_util::future::OptionFuture::from(receive).await.transpose()?;
            assert!(buffer == if forget { vec![0; data.len()] } else { data });
            Ok(())
        })
        .unwrap();
    }
}

#[test]
fn a_dropped_or_forgotten_sync_poisons_its_team() {
    processes(2, async |bsp| {
        for forget in [false, true] {
            let mut team = Bsp::new(bsp);
            if bsp.rank() == 0 {
                let mut sync = Box::pin(team.sync());
                assert!(poll_once(sync.as_mut()).await.is_pending());
                if forget {
                    std::mem::forget(sync)
                } else {
                    drop(sync)
                }
                assert!(matches!(team.sync().await, Err(Error::Poisoned(_))));
            }
            bsp.sync().await?;
            if bsp.rank() == 1 {
                // It may have rank 0's bundle or not, so it is left in the same way.
                drop(team.sync());
            }
        }
        Ok(())
    })
    .unwrap();
}
