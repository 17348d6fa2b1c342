//! What the job layer asks of the operating system.

use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::common::roster::Host;
use crate::common::setup;
use crate::transport::tcp::listener;
use crate::{Error, Result, sys};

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
    let needed = (connections + listener::EXTRA_HANDSHAKES + SPARE_DESCRIPTORS) as u64;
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

/// The error that says so, if the runtime has lacked a descriptor since the last call.
pub(crate) fn descriptor_shortage() -> Option<Error> {
    let errno = sys::take_descriptor_shortage()?;
    let remedy = if errno == Errno::NFILE {
        "the whole system is at its limit, fs.file-max".to_owned()
    } else {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        format!("the process may have {limit}: close some, or raise that with `ulimit -n`")
    };
    Some(setup(format!(
        "has run out of file descriptors, and cannot connect to other ranks: {errno}; {remedy}"
    )))
}

pub(crate) fn cpu_quota() -> Option<sys::CpuQuota> {
    let _reservation = sys::StdioReservation::new();
    sys::cpu_quota()
}

/// This machine. Its `cores` are the calling thread's, which the coordinator widens to the job's.
pub(crate) fn this_host() -> Host {
    let _reservation = sys::StdioReservation::new();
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
        segment: None,
    }
}
