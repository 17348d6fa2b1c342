//! Collectives that go on while the caller does something else.

use bytemuck::{Pod, cast_slice, cast_slice_mut, zeroed_vec};
use superstep_runtime::{Request, Result, Signature};

use super::slices::typed;
use super::using::Team;
use crate::Operator;
use crate::call::CallArguments;
use crate::model::Operation::{self, *};
use crate::raw::Collective;
use crate::toolkit::{BlockBuffers, Combine, Elementwise, NoOperator};

/// [`Collectives`](crate::Collectives) that start at once and own their buffers.
///
/// They make progress while the caller computes or awaits anything else. Any number may be under
/// way and be awaited in any order, but all ranks must start them in the same order, and must not
/// match one with its blocking form. Each request gives the buffer that holds the result.
pub trait NonBlocking: Team {
    /// Starts a [`barrier`](crate::Collectives::barrier).
    #[track_caller]
    fn start_barrier(&self) -> Request<Result<()>> {
        let call = Collective::new(self, Signature::new("start_barrier"));
        self.caller().comm.spawn(call.non_blocking().barrier())
    }

    /// Starts a [`bcast`](crate::Collectives::bcast).
    #[track_caller]
    fn start_bcast<T: Pod + Send>(&self, root: usize, data: Vec<T>) -> Request<Result<Vec<T>>> {
        let mut call = arguments::<T>(self, Bcast, "start_bcast", data.len());
        call.vector(size_of_val(&data[..])).root(root);
        start(self, call, data, None, NoOperator)
    }

    /// Starts a [`reduce`](crate::Collectives::reduce). Other ranks than the root get `data` back.
    #[track_caller]
    fn start_reduce<T: Pod + Send>(
        &self,
        root: usize,
        data: Vec<T>,
        operator: impl Operator<T> + 'static,
    ) -> Request<Result<Vec<T>>> {
        start_reduction(self, Reduce, "start_reduce", Some(root), data, operator)
    }

    /// Starts an [`allreduce`](crate::Collectives::allreduce).
    #[track_caller]
    fn start_allreduce<T: Pod + Send>(
        &self,
        data: Vec<T>,
        operator: impl Operator<T> + 'static,
    ) -> Request<Result<Vec<T>>> {
        start_reduction(self, Allreduce, "start_allreduce", None, data, operator)
    }

    /// Starts a [`scan`](crate::Collectives::scan).
    #[track_caller]
    fn start_scan<T: Pod + Send>(
        &self,
        data: Vec<T>,
        operator: impl Operator<T> + 'static,
    ) -> Request<Result<Vec<T>>> {
        start_reduction(self, Scan, "start_scan", None, data, operator)
    }

    /// Starts an [`exscan`](crate::Collectives::exscan). Rank 0 gets `data` back.
    #[track_caller]
    fn start_exscan<T: Pod + Send>(
        &self,
        data: Vec<T>,
        operator: impl Operator<T> + 'static,
    ) -> Request<Result<Vec<T>>> {
        start_reduction(self, Exscan, "start_exscan", None, data, operator)
    }

    /// Starts a [`gather`](crate::Collectives::gather). Other ranks than the root get nothing.
    #[track_caller]
    fn start_gather<T: Pod + Send>(&self, root: usize, input: Vec<T>) -> Request<Result<Vec<T>>> {
        let mut call = arguments::<T>(self, Gather, "start_gather", input.len());
        call.block(size_of_val(&input[..])).root(root);
        let blocks = if call.is_root() { self.caller().comm.size() } else { 0 };
        let output = input.len().saturating_mul(blocks);
        start(self, call, input, Some(output), NoOperator)
    }

    /// Starts a [`scatter`](crate::Collectives::scatter) of `count` elements to each rank.
    #[track_caller]
    fn start_scatter<T: Pod + Send>(
        &self,
        root: usize,
        input: Vec<T>,
        count: usize,
    ) -> Request<Result<Vec<T>>> {
        let mut call = arguments::<T>(self, Scatter, "start_scatter", count);
        call.block(count.saturating_mul(size_of::<T>())).root(root);
        call.expect_whole_at_root("input", size_of_val(&input[..]));
        start(self, call, input, Some(count), NoOperator)
    }

    /// Starts an [`allgather`](crate::Collectives::allgather).
    #[track_caller]
    fn start_allgather<T: Pod + Send>(&self, input: Vec<T>) -> Request<Result<Vec<T>>> {
        let mut call = arguments::<T>(self, Allgather, "start_allgather", input.len());
        call.block(size_of_val(&input[..]));
        let output = input.len().saturating_mul(self.caller().comm.size());
        start(self, call, input, Some(output), NoOperator)
    }

    /// Starts an [`alltoall`](crate::Collectives::alltoall).
    #[track_caller]
    fn start_alltoall<T: Pod + Send>(&self, input: Vec<T>) -> Request<Result<Vec<T>>> {
        let len = input.len();
        let mut call = arguments::<T>(self, Alltoall, "start_alltoall", len);
        call.vector(size_of_val(&input[..])).expect_equal_blocks("input");
        start(self, call, input, Some(len), NoOperator)
    }

    /// Starts a [`reduce_scatter`](crate::Collectives::reduce_scatter).
    #[track_caller]
    fn start_reduce_scatter<T: Pod + Send>(
        &self,
        input: Vec<T>,
        operator: impl Operator<T> + 'static,
    ) -> Request<Result<Vec<T>>> {
        let (len, operator) = (input.len(), Elementwise::new(operator));
        let mut call = arguments::<T>(self, ReduceScatter, "start_reduce_scatter", len);
        call.vector(size_of_val(&input[..])).operator(&operator).expect_equal_blocks("input");
        start(self, call, input, Some(len / self.caller().comm.size()), operator)
    }
}

impl<C: Team> NonBlocking for C {}

/// A call on `len` elements. It is checked by its lengths alone, since the buffers that a
/// [`Collective`]'s methods would borrow have yet to move into the task.
fn arguments<'a, T>(
    team: &'a (impl Team + ?Sized),
    operation: Operation,
    name: &'static str,
    len: usize,
) -> CallArguments<'a> {
    typed::<T>(team, name, len).non_blocking().arguments(operation)
}

/// Starts a reduction whose result replaces `data`.
#[track_caller]
fn start_reduction<T: Pod + Send>(
    team: &(impl Team + ?Sized),
    operation: Operation,
    name: &'static str,
    root: Option<usize>,
    data: Vec<T>,
    operator: impl Operator<T> + 'static,
) -> Request<Result<Vec<T>>> {
    let operator = Elementwise::new(operator);
    let mut call =
        typed::<T>(team, name, data.len()).non_blocking().tuned_in_place().arguments(operation);
    call.vector(size_of_val(&data[..])).operator(&operator);
    if let Some(root) = root {
        call.root(root);
    }
    start(team, call, data, None, operator)
}

/// Runs a call in place, or into a new `output` of that many elements.
#[track_caller]
fn start<T: Pod + Send>(
    team: &(impl Team + ?Sized),
    call: CallArguments<'_>,
    mut data: Vec<T>,
    output: Option<usize>,
    operator: impl Combine + 'static,
) -> Request<Result<Vec<T>>> {
    let call = call.begin();
    team.caller().comm.spawn(async move {
        // An invalid call may ask for an output that cannot be allocated.
        let Some(len) = output.filter(|_| call.is_valid()) else {
            let buffers = BlockBuffers::packed(None, cast_slice_mut(&mut data));
            return call.combining(buffers, &operator).await.map(|()| data);
        };
        let mut output = zeroed_vec(len);
        let buffers = BlockBuffers::packed(Some(cast_slice(&data)), cast_slice_mut(&mut output));
        call.combining(buffers, &operator).await.map(|()| output)
    })
}
