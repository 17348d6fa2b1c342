//! The processors that this process may use.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::{Deserialize, Serialize};

/// A control group's limit on processor time, which all processes in or below the group share.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CpuQuota {
    /// The inode of the group's folder, which is the same in every container of one kernel.
    pub(crate) group: u64,
    pub(crate) cores: f64,
}

/// The numbers of the processors on which the calling thread may run.
pub(crate) fn affinity() -> Vec<usize> {
    match sched_getaffinity(None) {
        Ok(set) => (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect(),
        // The machine has more processors than a `CpuSet` holds.
        Err(_) => (0..std::thread::available_parallelism().map_or(1, usize::from)).collect(),
    }
}

/// The first processor after `own`, going round, that the calling thread may use and that `is_free`.
/// It allocates nothing, as a rank asks while it waits.
pub(crate) fn next_processor(own: usize, is_free: impl Fn(usize) -> bool) -> Option<usize> {
    let allowed = sched_getaffinity(None).ok()?;
    (own + 1..CpuSet::MAX_CPU).chain(0..own).find(|&cpu| allowed.is_set(cpu) && is_free(cpu))
}

/// The one that has `index` before it, of the processors that the calling thread may use.
pub(crate) fn nth_processor(index: usize) -> Option<usize> {
    let allowed = sched_getaffinity(None).ok()?;
    (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).nth(index)
}

/// The processor that runs the calling thread. Rustix's own way to it crashes under valgrind.
#[allow(unsafe_code)]
pub(crate) fn current_processor() -> Option<usize> {
    // SAFETY: it has no arguments.
    usize::try_from(unsafe { libc::sched_getcpu() }).ok()
}

/// Moves the calling thread to `processor`, if it can, and leaves it as free to move as it was.
pub(crate) fn move_to(processor: usize) {
    let Ok(allowed) = sched_getaffinity(None) else { return };
    let mut only = CpuSet::new();
    only.set(processor);
    if sched_setaffinity(None, &only).is_ok() {
        // It has just been allowed one of these, which is all that the kernel asks.
        let _ = sched_setaffinity(None, &allowed);
    }
}

/// The tightest quota of this process's control group and those above it, in either version of
/// cgroups at its usual mount point.
pub(crate) fn cpu_quota() -> Option<CpuQuota> {
    let memberships = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    tightest_quota(&memberships, Path::new("/sys/fs/cgroup"))
}

fn tightest_quota(memberships: &str, root: &Path) -> Option<CpuQuota> {
    let mut quotas = Vec::new();
    for line in memberships.lines() {
        let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        let mount = if controllers.is_empty() {
            root.to_owned()
        } else if controllers.split(',').any(|controller| controller == "cpu") {
            root.join("cpu")
        } else {
            continue;
        };
        // A container may have its own group mounted as the root, which is the last ancestor.
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        quotas.extend(groups.filter_map(|group| quota_of(&mount.join(group))));
    }
    // Of equal quotas, the outermost is shared by the most processes.
    quotas.into_iter().rev().min_by(|a, b| a.cores.total_cmp(&b.cores))
}

fn quota_of(folder: &Path) -> Option<CpuQuota> {
    let read = |name| std::fs::read_to_string(folder.join(name)).ok();
    let text = match read("cpu.max") {
        Some(both) => both,
        None => format!("{} {}", read("cpu.cfs_quota_us")?, read("cpu.cfs_period_us")?),
    };
    // No limit is spelt `max` or -1, neither of which parses.
    let mut numbers = text.split_whitespace().map(|word| word.parse::<u64>().ok());
    let (quota, period) = (numbers.next()??, numbers.next()??);
    let cores = quota as f64 / period.max(1) as f64;
    Some(CpuQuota { group: folder.metadata().ok()?.ino(), cores })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_has_moved_may_run_wherever_it_could() {
        let before = affinity();
        for &processor in &before {
            move_to(processor);
            assert_eq!(affinity(), before);
        }
    }

    #[test]
    fn the_tightest_quota_above_a_process_counts_in_both_versions() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("pod/cpu.max", "250000 100000\n"),
            ("pod/task/cpu.max", "max 100000\n"),
            ("pod/wide/cpu.max", "800000 100000\n"),
            ("cpu/cpu.cfs_quota_us", "-1\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
            ("cpu/job/cpu.cfs_quota_us", "150000\n"),
            ("cpu/job/cpu.cfs_period_us", "50000\n"),
        ] {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let quota = |memberships| tightest_quota(memberships, root.path());
        assert_eq!(quota("0::/pod/task\n").unwrap().cores, 2.5);
        assert_eq!(quota("0::/pod/task\n"), quota("0::/pod/wide\n"));
        assert_eq!(quota("3:cpuset:/pod\n2:cpu,cpuacct:/job/step\n0::/\n").unwrap().cores, 3.0);
        assert_eq!(quota("2:cpu:/\n0::/elsewhere\n"), None);
    }
}
