//! What the job layer asks of the operating system.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::Result;
use crate::common::roster::Host;
use crate::common::setup;
use crate::sys;
use crate::transport::tcp::listener;

/// The descriptors left for the program, the listeners and the runtime's own needs.
const SPARE_DESCRIPTORS: usize = 32;

/// Raises this process's soft limit on descriptors as far as it goes, and returns the new limit.
pub fn raise_descriptor_limit() -> u64 {
    let limit = getrlimit(Resource::Nofile);
    // On failure the old limit stands, and is what is returned.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Makes sure of room for `connections`, since running out in mid-job would be far harder to read.
pub(crate) fn reserve_descriptors(connections: usize) -> Result<()> {
    let needed = (connections + listener::STRANGERS + SPARE_DESCRIPTORS) as u64;
    // Two ranks that dial each other hold two connections for a moment.
    if getrlimit(Resource::Nofile).current.is_none_or(|limit| limit >= 3 * needed) {
        return Ok(());
    }
    match raise_descriptor_limit() {
        limit if limit >= needed => Ok(()),
        limit => Err(setup(format!(
            "this job needs {needed} file descriptors a process, and the hard limit is {limit}; \
             raise it with `ulimit -Hn {needed}`"
        ))),
    }
}

pub(crate) fn this_host() -> Host {
    let number = |text: &[u8]| {
        let hash = blake3::hash(text);
        u64::from_le_bytes(std::array::from_fn(|byte| hash.as_bytes()[byte]))
    };
    let boot = sys::boot_id();
    Host {
        name: rustix::system::uname().nodename().to_string_lossy().into_owned(),
        kernel: number(&boot),
        group: number(&[boot, sys::scheduling_group()].concat()),
        cores: std::thread::available_parallelism().map_or(1, usize::from),
    }
}
