//! Starting ranks as a platform would, with `BSP_RENDEZVOUS`.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use crate::support::isolated;

pub const SECRET: &str = "only this job knows";

/// A loopback address of this process's own, since a port that was found free may not stay so.
pub fn free_address() -> SocketAddr {
    static PORT: AtomicU16 = AtomicU16::new(27_000);
    let address = Ipv4Addr::from_bits(0x7f80_0000 | std::process::id());
    (address, PORT.fetch_add(1, Relaxed)).into()
}

pub fn rank(program: &[String], rank: usize, size: usize, at: SocketAddr) -> Command {
    let mut command = isolated(&program[0]);
    command.args(&program[1..]);
    command.env("BSP_RANK", rank.to_string()).env("BSP_SIZE", size.to_string());
    command.env("BSP_RENDEZVOUS", at.to_string()).env("BSP_SECRET", SECRET);
    command
}
