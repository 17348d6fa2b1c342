//! A connection that breaks between two ranks that both live.

use std::net::SocketAddr;
use std::os::fd::BorrowedFd;

use rustix::net::{Shutdown, getpeername, shutdown};

use crate::support::{Launch, all_to_all, bsprun, program};

/// Shuts down every TCP connection of this process but the one to its agent.
fn break_links() {
    let agent: SocketAddr = std::env::var("BSP_AGENT").unwrap().parse().unwrap();
    for entry in std::fs::read_dir("/proc/self/fd").unwrap().flatten() {
        let number = entry.file_name().to_str().unwrap().parse().unwrap();
        // SAFETY: a link stays open while its rank computes. On anything else the calls only fail.
        #[allow(unsafe_code)]
        let socket = unsafe { BorrowedFd::borrow_raw(number) };
        if let Ok(Some(peer)) = getpeername(socket)
            && SocketAddr::try_from(peer).is_ok_and(|peer| peer != agent)
        {
            let _ = shutdown(socket, Shutdown::Both);
        }
    }
}

#[test]
fn both_ranks_are_named() {
    let job = program(async |bsp| {
        all_to_all(bsp).await?;
        if bsp.rank() == 1 {
            break_links();
        }
        bsp.sync().await
    });
    let ended = bsprun().args(["-n", "2", "--transport", "tcp"]).args(job).finish();
    ended.failure(125, &["rank 0 ", "rank 1 ", "broke"]);
}
