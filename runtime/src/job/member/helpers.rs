//! Tells a rank from a program that a rank has started, which inherits its variables.
//!
//! A process that acts as a rank binds an abstract socket, whose name holds its process id and goes
//! when it exits. A wrapper script binds none, so the program that it starts is the rank.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::OnceLock;

use super::environment::{AGENT, RANK, RENDEZVOUS, variable};
use crate::job::simulation::processes::member as simulated;
use crate::sys;

enum Role {
    /// The socket is only held.
    Rank(#[expect(dead_code)] Option<UnixDatagram>),
    Helper,
}

/// Whether a rank has started this process. If not, this process is the rank from now on.
pub(crate) fn is_helper() -> bool {
    static ROLE: OnceLock<Role> = OnceLock::new();
    let Some(job) = variable(AGENT).or_else(|| variable(RENDEZVOUS)) else {
        return variable(simulated::VARIABLE).is_some() && simulated::process().is_none();
    };
    let role = ROLE.get_or_init(|| {
        let place = blake3::hash(format!("{job} {:?}", variable(RANK)).as_bytes());
        let name = |pid: u32| SocketAddr::from_abstract_name(format!("superstep-{place}-{pid}"));
        let is_rank = |pid| -> io::Result<()> {
            sys::above_stdio(UnixDatagram::unbound)?.connect_addr(&name(pid)?)
        };
        // A program in the background may have lost its parent, but is still in the rank's group.
        let leader = sys::group_leader();
        if sys::ancestors().chain(leader).any(|pid| is_rank(pid).is_ok()) {
            return Role::Helper;
        }
        Role::Rank(sys::above_stdio(|| UnixDatagram::bind_addr(&name(std::process::id())?)).ok())
    });
    matches!(role, Role::Helper)
}
