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

/// Whether a signal has stopped the process; `None` if there is no such process.
pub(crate) fn is_stopped(pid: u32) -> Option<bool> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The state follows the program's name, which is in brackets and may hold some itself.
    Some(stat.rsplit(|&byte| byte == b')').next()?.starts_with(b" T"))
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
