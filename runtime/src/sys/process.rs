//! What `/proc` tells of a process and its machine, and files that live in memory.

use std::io;
use std::os::fd::AsRawFd;

/// Text that is the same for all processes under one running kernel, and differs between kernels.
pub(crate) fn boot_id() -> Vec<u8> {
    // Without /proc, hosts are taken to share a kernel only if they share a name.
    std::fs::read("/proc/sys/kernel/random/boot_id")
        .unwrap_or_else(|_| rustix::system::uname().nodename().to_bytes().to_vec())
}

/// Text that is the same for processes that the kernel schedules as one group: those of one session
/// and one control group. Containers all see their own control group as the root.
pub(crate) fn scheduling_group() -> Vec<u8> {
    let container = std::fs::read_link("/proc/self/ns/cgroup").unwrap_or_default();
    let files = ["/proc/self/autogroup", "/proc/self/cgroup"].into_iter().flat_map(std::fs::read);
    files.chain([container.into_os_string().into_encoded_bytes()]).flatten().collect()
}

/// The fields of a process's `stat` that follow its name: its state, its parent, its group, and so on.
fn stat_field(pid: u32, index: usize) -> Option<String> {
    let _reservation = super::StdioReservation::new();
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name is in brackets, and may hold some itself.
    let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    fields.split_whitespace().nth(index).map(str::to_owned)
}

/// Whether a signal has stopped the process; `None` if there is no such process.
pub(crate) fn is_stopped(pid: u32) -> Option<bool> {
    Some(stat_field(pid, 0)? == "T")
}

/// Whether a thread of this process, other than the caller, is running or in the midst of a call.
pub(crate) fn does_another_thread_run() -> bool {
    let own = rustix::thread::gettid().as_raw_nonzero().get().cast_unsigned();
    let tasks =
        super::above_stdio(|| std::fs::read_dir("/proc/self/task")).into_iter().flatten().flatten();
    let mut threads = tasks.filter_map(|task| task.file_name().to_str()?.parse().ok());
    threads
        .any(|id| id != own && stat_field(id, 0).is_some_and(|state| state == "R" || state == "D"))
}

/// Whether a debugger holds the process.
pub(crate) fn is_held_by_tracer(pid: u32) -> bool {
    stat_field(pid, 0).is_some_and(|state| state == "t")
}

/// This process's parent, that one's parent, and so on.
pub(crate) fn ancestors() -> impl Iterator<Item = u32> {
    let parent = |pid: &u32| stat_field(*pid, 1)?.parse().ok();
    std::iter::successors(Some(std::os::unix::process::parent_id()), parent)
}

/// The leader of this process's group.
pub(crate) fn group_leader() -> Option<u32> {
    stat_field(std::process::id(), 2)?.parse().ok()
}

/// Whether this process has a controlling terminal.
pub(crate) fn has_terminal() -> bool {
    stat_field(std::process::id(), 4).is_some_and(|device| device != "0")
}

/// A file that lives in memory and has no path.
pub(crate) fn memory_file(name: &str) -> io::Result<std::fs::File> {
    super::above_stdio(|| {
        Ok(rustix::fs::memfd_create(name, rustix::fs::MemfdFlags::CLOEXEC)?.into())
    })
}

/// A path by which another process can open `file`, while this one has it open.
pub(crate) fn path_of(file: &std::fs::File) -> io::Result<std::path::PathBuf> {
    Ok(std::fs::canonicalize("/proc/self/fd")?.join(file.as_raw_fd().to_string()))
}
