//! Messages and supersteps through shared memory, beside the same over TCP.

use std::time::Duration;

use futures_util::future::try_join_all;
use superstep::testing::{Processes, processes};
use superstep::{Bsp, Collectives, Result};
use superstep_runtime::raw::{self, SendMode};

use crate::pattern;
use crate::support::{eventually, on_every_transport, own_memory};

/// Lengths around the bytes of a cell, a piece, a ring and the credit.
const LENGTHS: [usize; 12] =
    [0, 1, 16, 17, 2048, 2049, 16_383, 16_385, 100_000, 262_145, 700_001, 2_200_000];

async fn exchange_with_all(bsp: &mut Bsp) -> Result<()> {
    let (team, own) = (bsp.comm(), bsp.rank());
    let exchange = |peer: usize| async move {
        for length in LENGTHS {
            let (sent, mut received) = (pattern(own + peer + own, length), vec![0; length]);
            tokio::try_join!(team.send(peer, 0, &sent), team.recv_into(peer, 0, &mut received))?;
            assert!(received == pattern(peer + own + peer, length), "{length} bytes from {peer}");
        }
        Ok(())
    };
    try_join_all((0..team.size()).map(exchange)).await.map(drop)
}

#[test]
fn messages_of_any_length_arrive_over_every_transport_and_way_of_waiting() {
    for job in on_every_transport(5) {
        for mode in ["spin", "yield", "sleep"] {
            job.clone().setting("BSP_WAIT", mode).run(exchange_with_all).unwrap();
        }
    }
}

/// There are enough for the transport to time both ways, and then to use the quicker. A sender
/// changes its bytes as soon as its send has ended.
#[test]
fn long_messages_are_right_whether_they_are_pulled_or_not() {
    for mode in ["spin", "yield", "sleep"] {
        let outcome = Processes::new(2).setting("BSP_WAIT", mode).run(async |bsp| {
            for length in [16_384, 70_001, 600_000] {
                let (mut data, mut received) = (vec![0u8; length], vec![0u8; length]);
                for round in 1..60 {
                    data.fill(round);
                    let (peer, is_sender) = (bsp.next(), usize::from(round % 2) == bsp.rank());
                    match round / 20 {
                        0 => {
                            _ = tokio::try_join!(
                                bsp.send(peer, 0, &data),
                                bsp.recv_into(peer, 0, &mut received)
                            )?
                        }
                        _ if is_sender => {
                            bsp.send(peer, 0, &data).await?;
                            continue;
                        }
                        1 => bsp.recv_into(peer, 0, &mut received).await?,
                        _ => received = bsp.recv(None, None).await?.into_bytes(),
                    }
                    assert!(received == data);
                }
            }
            Ok(())
        });
        outcome.unwrap();
    }
}

/// The ranks never sleep, and neither receives until its own send has ended.
#[test]
#[allow(unsafe_code)]
fn a_long_send_that_is_only_tested_ends_without_its_receive() {
    processes(2, async |bsp| {
        for round in 0..20 {
            let sent = pattern(round, 400_000);
            // SAFETY: the bytes are left alone until the request has ended.
            let mut send = unsafe {
                raw::post_send(bsp, "send", bsp.next(), 0, sent[..].into(), SendMode::Eager)
            }?;
            while send.test()?.is_none() {}
            assert!(bsp.recv(bsp.next(), 0).await?.bytes() == sent);
        }
        Ok(())
    })
    .unwrap();
}

/// The ranks at the other end of this process's TCP connections, and one for its agent.
fn connections() -> usize {
    let table = std::fs::read_to_string("/proc/self/net/tcp").unwrap();
    let is_established = |inode: &str| {
        let mut rows = table.lines().map(|row| Vec::from_iter(row.split_whitespace()));
        rows.any(|row| row[3] == "01" && row[9] == inode)
    };
    let links = std::fs::read_dir("/proc/self/fd").unwrap();
    let mut inodes: Vec<String> = links
        .filter_map(|entry| std::fs::read_link(entry.unwrap().path()).ok())
        .filter_map(|link| Some(link.to_str()?.strip_prefix("socket:[")?.replace(']', "")))
        .filter(|inode| is_established(inode))
        .collect();
    inodes.sort();
    inodes.dedup();
    inodes.len()
}

#[test]
fn only_ranks_of_different_hosts_connect_unless_tcp_is_asked_for() {
    let [shared, tcp, mixed] = on_every_transport(3).map(|job| {
        let counts = job.run(async |bsp| {
            for peer in 0..3 {
                bsp.send(peer, 0, &[1u8]).await?;
            }
            for peer in 0..3 {
                bsp.recv(peer, 0).await?;
            }
            Ok((connections() - 1, own_memory("RssShmem") > 0))
        });
        counts.unwrap()
    });
    assert_eq!(shared, [(0, true); 3]);
    assert_eq!(tcp, [(2, false); 3]);
    assert_eq!(mixed, [(1, true), (1, true), (2, false)]);
}

#[test]
fn a_wrong_transport_fails_the_job_by_name() {
    let error =
        Processes::new(2).setting("BSP_TRANSPORT", "shm").run(async |_| Ok(())).unwrap_err();
    assert!(
        error.to_string().contains("BSP_TRANSPORT is \"shm\", but must be auto or tcp"),
        "{error}"
    );
}

/// A ring is far shorter than the credit, so the receiver's control thread has to empty it.
#[test]
fn a_send_within_the_credit_does_not_wait_for_a_receiver_that_computes() {
    processes(2, async |bsp| {
        let parent = std::os::unix::process::parent_id();
        let path = format!("{}/sent-{parent}", env!("CARGO_TARGET_TMPDIR"));
        for (count, length) in [(1, 1_500_000), (5000, 40)] {
            if bsp.rank() == 0 {
                for number in 0..count {
                    bsp.send(1, 0, &pattern(number, length)).await?;
                }
                std::fs::write(&path, "")?;
            } else {
                eventually("the sends end", || std::fs::remove_file(&path).is_ok());
                for number in 0..count {
                    assert!(bsp.recv(0, 0).await?.bytes() == pattern(number, length));
                }
            }
            bsp.sync().await?;
        }
        Ok(())
    })
    .unwrap();
}

/// Some blocks fit in a slot, some in the arena, and some in neither.
#[test]
fn a_sync_delivers_blocks_of_any_length_over_every_transport() {
    for job in on_every_transport(7) {
        let outcome = job.run(async |bsp| {
            const ROOM: usize = 70_000;
            let (own, size) = (bsp.rank(), bsp.size());
            let area = bsp.register(vec![0u8; size * ROOM]);
            for length in [0, 1, 40, 5000, 60_000, ROOM] {
                for to in (0..size).rev() {
                    bsp.put(to, area, own * ROOM, &pattern(own + to + length, length));
                }
                bsp.sync().await?;
                for (from, block) in bsp[area].chunks(ROOM).enumerate() {
                    assert!(block[..length] == pattern(from + own + length, length));
                }
            }
            Ok(())
        });
        outcome.unwrap();
    }
}

/// Each rank is late in turn, by more than the others spin, so that they must be woken.
#[test]
fn sleepers_are_woken_by_messages_and_by_syncs() {
    processes(4, async |bsp| {
        for late in 0..8 {
            if bsp.rank() == late % 4 {
                std::thread::sleep(Duration::from_millis(15));
            }
            if late < 4 {
                bsp.sync().await?;
            } else {
                bsp.send(bsp.next(), 0, &[late]).await?;
                assert_eq!(bsp.recv(bsp.previous(), 0).await?.to_vec::<usize>()?, [late]);
            }
        }
        Ok(())
    })
    .unwrap();
}

/// Rank 0 is late for a receive, a collective and a sync, each of which waits in its own way.
#[test]
fn a_rank_that_waits_long_uses_under_a_hundredth_of_a_core() {
    use rustix::time::{ClockId, clock_gettime};
    const WAIT: Duration = Duration::from_secs(5);
    let used = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap();
    let times = Processes::new(2).setting("BSP_WAIT", "spin").run(async |bsp| {
        bsp.barrier().await?;
        let before = used();
        for way in 0..3 {
            if bsp.rank() == 0 {
                std::thread::sleep(WAIT / 3);
            }
            match way {
                0 if bsp.rank() == 0 => bsp.send(1, 0, &[0u8]).await?,
                0 => _ = bsp.recv(0, 0).await?,
                1 => bsp.barrier().await?,
                _ => bsp.sync().await?,
            }
        }
        Ok(used() - before)
    });
    let time = times.unwrap()[1];
    assert!(time < WAIT / 100, "{time:?}");
}
