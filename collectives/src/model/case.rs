//! What the choice of an algorithm may depend on. All ranks of a call agree on it.

/// A collective operation on slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Operation {
    Barrier,
    Bcast,
    Reduce,
    Allreduce,
    Scan,
    Exscan,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    ReduceScatter,
}

impl Operation {
    /// Every operation.
    pub const ALL: [Operation; 11] = {
        use Operation::*;
        [
            Barrier,
            Bcast,
            Reduce,
            Allreduce,
            Scan,
            Exscan,
            Gather,
            Scatter,
            Allgather,
            Alltoall,
            ReduceScatter,
        ]
    };

    /// Its name in settings, files and output.
    pub fn name(self) -> &'static str {
        match self {
            Operation::Barrier => "barrier",
            Operation::Bcast => "bcast",
            Operation::Reduce => "reduce",
            Operation::Allreduce => "allreduce",
            Operation::Scan => "scan",
            Operation::Exscan => "exscan",
            Operation::Gather => "gather",
            Operation::Scatter => "scatter",
            Operation::Allgather => "allgather",
            Operation::Alltoall => "alltoall",
            Operation::ReduceScatter => "reduce_scatter",
        }
    }

    /// The operation of this name.
    pub fn named(name: &str) -> Option<Operation> {
        Operation::ALL.into_iter().find(|operation| operation.name() == name)
    }

    /// Whether it takes an operator.
    pub fn combines(self) -> bool {
        use Operation::*;
        matches!(self, Reduce | Allreduce | Scan | Exscan | ReduceScatter)
    }
}

/// How values may be combined, from the loosest demand to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Order {
    /// In any order: the operator commutes, or there is none.
    Any,
    /// In rank order, with any grouping.
    Rank,
    /// One rank after another, as a loop would.
    Sequential,
}

/// One kind of call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Case {
    /// The operation.
    pub operation: Operation,
    /// The whole vector: all blocks of a gather, say. 0 if some ranks do not know it.
    pub bytes: usize,
    /// The bytes that no chunk or block may split.
    pub element: usize,
    /// What the operator demands.
    pub order: Order,
    /// Whether the result replaces the input.
    pub in_place: bool,
    /// Whether the caller waits for the result.
    pub blocking: bool,
    /// Whether the caller gave each block's length.
    pub uneven: bool,
    /// Whether only the root knows those lengths.
    pub counts_at_root: bool,
    /// The longest block is about 2 to this power times the mean, if all ranks know the lengths.
    pub skew: u8,
}

impl Case {
    /// A blocking call on `f64`, out of place, with an operator that commutes.
    #[inline]
    pub fn new(operation: Operation, bytes: usize) -> Case {
        Case {
            operation,
            bytes,
            element: 8,
            order: Order::Any,
            in_place: false,
            blocking: true,
            uneven: false,
            counts_at_root: false,
            skew: 0,
        }
    }

    /// Whether each rank knows only the lengths of the blocks that it sends and receives.
    #[inline]
    pub(crate) fn has_local_counts(&self) -> bool {
        self.uneven && self.operation == Operation::Alltoall
    }

    /// All of it in one number that is never 0, for a call's signature.
    #[inline]
    pub(crate) fn fingerprint(&self) -> u64 {
        let product = u128::from(self.code()) * 0x9e37_79b9_7f4a_7c15;
        (product as u64 ^ (product >> 64) as u64 ^ (self.bytes as u64) << 1) | 1
    }

    /// All but `bytes` in one number.
    #[inline]
    fn code(&self) -> u64 {
        let Case {
            operation,
            bytes: _,
            element,
            order,
            in_place,
            blocking,
            uneven,
            counts_at_root,
            skew,
        } = *self;
        let fields =
            (element as u64) << 12 | u64::from(skew) << 6 | (operation as u64) << 2 | order as u64;
        let flags = [in_place, blocking, uneven, counts_at_root];
        flags.into_iter().fold(fields, |code, flag| code << 1 | u64::from(flag))
    }
}
