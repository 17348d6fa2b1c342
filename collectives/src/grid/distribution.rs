//! Which rank has which index.

/// How the indices `0..len` are spread over some ranks. Each rank numbers its own from 0, in order.
///
/// For an array on a [`Grid`](crate::Grid), take one for each dimension, over the coordinates.
///
/// ```
/// # use superstep_collectives::Distribution;
/// let rows = Distribution::block(10, 4);
/// assert_eq!([0, 1, 2, 3].map(|rank| rows.count(rank)), [3, 3, 2, 2]);
/// assert_eq!((rows.owner(7), rows.global(2, 1)), ((2, 1), 7));
/// assert_eq!(Distribution::cyclic(10, 4).owner(7), (3, 1));
/// ```
///
/// # Panics
/// If there are no ranks, if a block is empty, or if a rank or an index is out of range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Distribution {
    len: usize,
    ranks: usize,
    /// The length of the blocks that are dealt in turn, or `None` for one block a rank.
    dealt: Option<usize>,
}

impl Distribution {
    /// One run of indices for each rank. Their lengths differ by at most 1, and the longer come first.
    #[track_caller]
    pub fn block(len: usize, ranks: usize) -> Distribution {
        assert!(ranks > 0, "a distribution needs at least one rank");
        Distribution { len, ranks, dealt: None }
    }

    /// Index `i` on rank `i % ranks`.
    #[track_caller]
    pub fn cyclic(len: usize, ranks: usize) -> Distribution {
        Distribution::block_cyclic(len, ranks, 1)
    }

    /// Runs of `block` indices, dealt to the ranks in turn.
    #[track_caller]
    pub fn block_cyclic(len: usize, ranks: usize, block: usize) -> Distribution {
        assert!(block > 0, "a distribution's blocks cannot be empty");
        Distribution { dealt: Some(block), ..Distribution::block(len, ranks) }
    }

    /// How many indices `rank` has.
    #[track_caller]
    #[inline]
    pub fn count(&self, rank: usize) -> usize {
        let Distribution { len, ranks, dealt } = *self;
        assert!(rank < ranks, "there is no rank {rank} in a distribution over {ranks}");
        let block = dealt.unwrap_or(1);
        let (whole, last_rank) = (len / block / ranks, len / block % ranks);
        let rest =
            if rank < last_rank { block } else { len % block * usize::from(rank == last_rank) };
        whole * block + rest
    }

    /// The rank that has the index `global`, and its index there.
    #[track_caller]
    #[inline]
    pub fn owner(&self, global: usize) -> (usize, usize) {
        let Distribution { len, ranks, dealt } = *self;
        assert!(global < len, "there is no index {global} in a distribution of {len}");
        if let Some(block) = dealt {
            return (global / block % ranks, global / block / ranks * block + global % block);
        }
        let (short, longer) = (len / ranks, len % ranks);
        match global.checked_sub(longer * short + longer) {
            Some(rest) => (longer + rest / short, rest % short),
            None => (global / (short + 1), global % (short + 1)),
        }
    }

    /// The index that is number `local` on `rank`.
    #[track_caller]
    #[inline]
    pub fn global(&self, rank: usize, local: usize) -> usize {
        let (Distribution { len, ranks, dealt }, count) = (*self, self.count(rank));
        assert!(local < count, "there is no index {local} on rank {rank}, which has {count}");
        match dealt {
            Some(block) => (local / block * ranks + rank) * block + local % block,
            None => rank * (len / ranks) + rank.min(len % ranks) + local,
        }
    }
}
