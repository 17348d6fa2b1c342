//! The arguments OPS and BYTES.

use superstep_collectives::raw::tuning::{Case, Operation, SYNC, operation_names, parse_size};

/// A collective, or an empty superstep.
#[derive(Clone, Copy, PartialEq)]
pub enum BenchOp {
    Collective(Operation),
    Sync,
}

impl BenchOp {
    pub fn name(self) -> &'static str {
        match self {
            BenchOp::Collective(operation) => operation.name(),
            BenchOp::Sync => SYNC,
        }
    }

    pub fn moves_data(self) -> bool {
        !matches!(self, BenchOp::Sync | BenchOp::Collective(Operation::Barrier))
    }

    /// The call that the benchmarks make for a whole vector of `bytes`.
    pub fn case(self, bytes: usize, ranks: usize) -> Option<Case> {
        use Operation::*;
        let BenchOp::Collective(operation) = self else { return None };
        let elements = match operation {
            Barrier => 0,
            Gather | Scatter | Allgather | Alltoall | ReduceScatter => block(bytes, ranks) * ranks,
            Bcast | Reduce | Allreduce | Scan | Exscan => elements(bytes),
        };
        let element = if operation == Barrier { 1 } else { size_of::<f64>() };
        Some(Case { element, ..Case::new(operation, elements * element) })
    }
}

/// The number of `f64` in a whole vector.
pub fn elements(bytes: usize) -> usize {
    (bytes / size_of::<f64>()).max(1)
}

/// The number of `f64` in one rank's block of a vector.
pub fn block(bytes: usize, ranks: usize) -> usize {
    (elements(bytes) / ranks).max(1)
}

#[derive(Clone)]
pub struct BenchOps(pub Vec<BenchOp>);

#[derive(Clone)]
pub struct Sizes(pub Vec<usize>);

pub fn parse_ops(list: &str) -> Result<BenchOps, String> {
    let bench_op = |name: &str| match Operation::named(name) {
        Some(operation) => Ok(BenchOp::Collective(operation)),
        None if name == SYNC => Ok(BenchOp::Sync),
        None => {
            let known = operation_names().collect::<Vec<_>>().join(", ");
            Err(format!("unknown operation {name:?}; there are {known}, or all"))
        }
    };
    let names =
        if list == "all" { operation_names().collect() } else { Vec::from_iter(list.split(',')) };
    names.into_iter().map(bench_op).collect::<Result<_, _>>().map(BenchOps)
}

pub fn parse_sizes(list: &str) -> Result<Sizes, String> {
    list.split(',').map(parse_size).collect::<Result<_, _>>().map(Sizes)
}
