//! What ranks send to their coordinator, and how long that may take.

use std::thread::sleep;
use std::time::Duration;

use crate::proxy::Proxy;
use crate::rendezvous::{free_address, rank};
use crate::support::{Job, Launch, all_to_all, program};

/// The bytes that each rank sends in a few seconds, while it waits for a rank that reads stdin.
fn bytes_per_waiting_rank(job: &[String], size: usize) -> usize {
    let at = free_address();
    let proxy = Proxy::to(at, Duration::ZERO);
    let start =
        |number| rank(job, number, size, if number == 0 { at } else { proxy.address }).start();
    let mut ranks: Vec<Job> = (0..size).map(start).collect();
    for rank in &mut ranks {
        rank.stdout.expect("is up", 1);
    }
    let before = proxy.bytes_from_clients();
    sleep(Duration::from_secs(4));
    let bytes = proxy.bytes_from_clients() - before;
    for rank in ranks {
        rank.finish().ok();
    }
    bytes / (size - 1)
}

#[test]
fn what_a_waiting_rank_reports_does_not_grow_with_its_links() {
    let job = program(async |bsp| {
        all_to_all(bsp).await?;
        if bsp.rank() == 0 {
            std::io::stdin().read_line(&mut String::new())?;
        }
        // Each rank now has a link to every other, and waits on all of them.
        let peers = (0..bsp.size()).filter(|&peer| peer != bsp.rank());
        if bsp.rank() != 0 {
            let receives = peers.map(|peer| Box::pin(bsp.recv(peer, 1)));
            let first = futures_util::future::select_all(receives).await;
            first.0?;
            for peer in 1..bsp.size() {
                if peer != bsp.rank() {
                    bsp.send(peer, 1, &[0u8]).await?;
                }
            }
            futures_util::future::try_join_all(first.2).await?;
        } else {
            for peer in peers {
                bsp.send(peer, 1, &[0u8]).await?;
            }
        }
        Ok(())
    });
    let (few, many) = std::thread::scope(|scope| {
        let few = scope.spawn(|| bytes_per_waiting_rank(&job, 3));
        let many = bytes_per_waiting_rank(&job, 32);
        (few.join().unwrap(), many)
    });
    assert!(many <= 2 * few, "{few} bytes a rank among 3 ranks, and {many} among 32");
}

#[test]
fn a_rendezvous_whose_handshake_takes_seconds_is_only_slow() {
    let (job, at) = (program(async |bsp| all_to_all(bsp).await), free_address());
    let proxy = Proxy::to(at, Duration::from_millis(3500));
    let first = rank(&job, 0, 2, at).start();
    rank(&job, 1, 2, proxy.address).env("BSP_JOIN_TIMEOUT", "30").finish().ok();
    first.finish().ok();
}
