//! How many cores the ranks of each machine have between them.

use std::collections::{HashMap, HashSet};

use crate::job::protocol::JoinRequest;

#[derive(Default)]
struct UsableCores {
    processors: HashSet<usize>,
    /// By control group.
    quotas: HashMap<u64, f64>,
    has_unlimited_rank: bool,
}

/// For each kernel, the size of the union of its ranks' affinity sets, bounded by their quotas.
/// Hosts that share a kernel, such as containers, draw on the same processors.
pub(super) fn by_kernel<'a>(ranks: impl Iterator<Item = &'a JoinRequest>) -> HashMap<u64, usize> {
    let mut kernels: HashMap<u64, UsableCores> = HashMap::new();
    for rank in ranks {
        let usable = kernels.entry(rank.host.kernel).or_default();
        usable.processors.extend(&rank.affinity);
        match rank.quota {
            Some(quota) => _ = usable.quotas.insert(quota.group, quota.cores),
            None => usable.has_unlimited_rank = true,
        }
    }
    kernels.into_iter().map(|(kernel, usable)| (kernel, usable.count())).collect()
}

impl UsableCores {
    fn count(&self) -> usize {
        let mut cores = self.processors.len();
        if !self.has_unlimited_rank {
            cores = cores.min(self.quotas.values().sum::<f64>() as usize);
        }
        cores.max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::CpuQuota;

    /// The cores of 64 ranks, of which rank `r` is pinned to processor `r % 48`.
    fn cores(quota_of: impl Fn(u64) -> Option<CpuQuota>) -> usize {
        let request = |rank: usize| JoinRequest {
            affinity: vec![rank % 48],
            quota: quota_of(rank as u64),
            ..JoinRequest::default()
        };
        by_kernel(Vec::from_iter((0..64).map(request)).iter())[&0]
    }

    #[test]
    fn pinned_ranks_add_up_and_a_shared_quota_counts_once() {
        assert_eq!(cores(|_| None), 48);
        assert_eq!(cores(|_| Some(CpuQuota { group: 7, cores: 2.5 })), 2);
        assert_eq!(cores(|_| Some(CpuQuota { group: 7, cores: 0.1 })), 1);
        assert_eq!(cores(|rank| Some(CpuQuota { group: rank, cores: 0.5 })), 32);
        assert_eq!(cores(|rank| Some(CpuQuota { group: rank, cores: 4.0 })), 48);
    }
}
