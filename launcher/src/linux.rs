//! Everything that only Linux has.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::buffer::spare_capacity;
use rustix::event::{Timespec, epoll};
use rustix::pipe::{PipeFlags, fcntl_setpipe_size, pipe_with};
use rustix::process::{Pid, Signal, getpid};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use tokio::net::unix::pipe;

/// Asks for SIGTERM when the parent ends. Safe between `fork` and `exec`.
pub(crate) fn end_with_parent() -> io::Result<()> {
    Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?)
}

/// Makes this process the parent of every descendant that loses its own.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(getpid()))?)
}

/// Sets the name that `ps` shows and `pkill` matches.
pub(crate) fn name_process(name: &std::ffi::CStr) -> io::Result<()> {
    Ok(rustix::thread::set_name(name)?)
}

/// The children of this process.
pub(crate) fn children() -> Vec<Pid> {
    let child = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The name, in brackets, may hold anything. The state and the parent follow it.
        let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let parent = Pid::from_raw(fields.split_whitespace().nth(1)?.parse().ok()?)?;
        (parent == getpid()).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}

/// Whether this process was started with `signal` ignored, as by `nohup`.
pub(crate) fn ignores(signal: Signal) -> bool {
    is_in_mask("self", "SigIgn:", signal)
}

/// Whether a process has a handler for `signal`.
pub(crate) fn catches(process: Pid, signal: Signal) -> bool {
    is_in_mask(&process.to_string(), "SigCgt:", signal)
}

fn is_in_mask(process: &str, key: &str, signal: Signal) -> bool {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix(key));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal.as_raw() - 1) & 1 == 1)
}

/// The load average over the last minute.
pub(crate) fn load() -> f64 {
    let averages = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    averages.split_whitespace().next().and_then(|load| load.parse().ok()).unwrap_or(0.0)
}

/// A core on which this thread may run.
#[derive(Clone)]
pub(crate) struct Core {
    /// The kernel's number for its socket.
    pub socket: i64,
    /// Its hardware threads.
    pub processors: Vec<usize>,
}

/// The cores of the calling thread's affinity, socket by socket.
pub(crate) fn usable_cores() -> io::Result<Vec<Core>> {
    let allowed = sched_getaffinity(None)?;
    let (mut cores, mut index_of) = (Vec::<Core>::new(), HashMap::new());
    for cpu in (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)) {
        let read =
            |name| fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{name}"));
        let siblings = read("thread_siblings_list").unwrap_or_else(|_| cpu.to_string());
        let index = *index_of.entry(siblings).or_insert_with(|| {
            let socket = read("physical_package_id").ok().and_then(|id| id.trim().parse().ok());
            cores.push(Core { socket: socket.unwrap_or(0), processors: Vec::new() });
            cores.len() - 1
        });
        cores[index].processors.push(cpu);
    }
    cores.sort_by_key(|core| core.socket);
    Ok(cores)
}

/// Moves the calling thread, and with it the children that it starts.
pub(crate) fn run_on(cores: &[Core]) -> io::Result<()> {
    let mut processors = CpuSet::new();
    cores.iter().flat_map(|core| &core.processors).for_each(|&cpu| processors.set(cpu));
    Ok(sched_setaffinity(None, &processors)?)
}

/// A pipe that holds one write at a time: the next blocks until this one has been read.
pub(crate) fn one_write_pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::DIRECT)?;
    fcntl_setpipe_size(&writer, 1)?;
    Ok((reader, writer))
}

/// Whether a pipe is still as small as [`one_write_pipe`] made it.
pub(crate) fn holds_one_write(pipe: impl AsFd) -> bool {
    rustix::pipe::fcntl_getpipe_size(pipe).is_ok_and(|size| size == rustix::param::page_size())
}

/// Tells which pipes can be read, in the order in which they were written to.
pub(crate) struct ReadyPipes(pipe::Receiver);

impl ReadyPipes {
    pub fn new() -> io::Result<ReadyPipes> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        // It is never read: the wrapper only lets tokio wait for it.
        pipe::Receiver::from_owned_fd_unchecked(epoll).map(ReadyPipes)
    }

    /// Reports `pipe` once after each write or hang-up. Reporting for as long as it is readable
    /// would let it keep its old place in the kernel's queue, ahead of earlier writes to others.
    pub fn watch(&self, pipe: impl AsFd, key: usize) -> io::Result<()> {
        let flags = epoll::EventFlags::IN | epoll::EventFlags::ET;
        Ok(epoll::add(&self.0, pipe, epoll::EventData::new_u64(key as u64), flags)?)
    }

    /// The keys of the pipes that were written to or closed, and whether all their writers are gone. Never waits.
    pub fn take(&self) -> io::Result<Vec<(usize, bool)>> {
        let mut events = Vec::with_capacity(64);
        epoll::wait(&self.0, spare_capacity(&mut events), Some(&Timespec::default()))?;
        let entry = |event: epoll::Event| {
            (event.data.u64() as usize, { event.flags }.contains(epoll::EventFlags::HUP))
        };
        Ok(events.into_iter().map(entry).collect())
    }

    /// Like [`take`](Self::take), but waits for at least one. Cancel safe.
    pub async fn next(&self) -> io::Result<Vec<(usize, bool)>> {
        let take = || match self.take()? {
            ready if ready.is_empty() => Err(io::ErrorKind::WouldBlock.into()),
            ready => Ok(ready),
        };
        loop {
            self.0.readable().await?;
            match self.0.try_io(take) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                ready => return ready,
            }
        }
    }
}
