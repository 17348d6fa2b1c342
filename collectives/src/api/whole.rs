//! Reductions whose operator must see whole operands, as BSPlib's do.

use superstep_runtime::{Comm, Result, Signature};

use super::using::Team;
use crate::call::arguments::Arguments;
use crate::call::running::TeamState;
use crate::model::{Operation, Order};
use crate::toolkit::{Buffers, Whole, WholeOperator};

/// Combines all ranks' `input`, in rank order, in every rank's `output`.
#[track_caller]
pub fn fold_whole<'a>(
    comm: &'a Comm,
    input: &'a [u8],
    output: &'a mut [u8],
    operator: &'a WholeOperator<'a>,
) -> impl Future<Output = Result<()>> + Send + 'a {
    reduce(comm, Operation::Allreduce, "fold", Buffers::new(input, output), operator)
}

/// Combines the `input` of all ranks up to and including this one, in rank order, in `output`.
#[track_caller]
pub fn scan_whole<'a>(
    comm: &'a Comm,
    input: &'a [u8],
    output: &'a mut [u8],
    operator: &'a WholeOperator<'a>,
) -> impl Future<Output = Result<()>> + Send + 'a {
    reduce(comm, Operation::Scan, "scan", Buffers::new(input, output), operator)
}

#[track_caller]
fn reduce<'a>(
    comm: &'a Comm,
    operation: Operation,
    name: &'static str,
    data: Buffers<'a>,
    operator: &'a WholeOperator<'a>,
) -> impl Future<Output = Result<()>> + Send + 'a {
    let len = data.len();
    let call =
        Arguments::new(comm.caller(), operation, Signature::new(name).elements::<u8>(len), len);
    let call = call.sized(1).order(Order::Rank).expect("output", data.output.len(), len).begin();
    async move { call.run(data, &Whole { operator, pool: &TeamState::of(comm).pool }).await }
}
