//! Collectives that go on while the caller does something else.

use bytemuck::{Pod, zeroed_vec};
use superstep_runtime::{Comm, Request, Result, Signature};

use super::using::Team;
use crate::Operator;
use crate::call::arguments::Arguments;
use crate::call::running::{apart, in_place};
use crate::model::Operation::*;
use crate::toolkit::{Combine, Elementwise, NoOperator};

/// [`Collectives`](crate::Collectives) that start at once and own their buffers.
///
/// They make progress while the caller computes or awaits anything else. Any number may be under
/// way and be awaited in any order, but all ranks must start them in the same order, and must not
/// match one with its blocking form. Each request gives the buffer that holds the result.
pub trait NonBlocking: Team {
    /// Starts a [`barrier`](crate::Collectives::barrier).
    #[track_caller]
    fn start_barrier(&self) -> Request<Result<()>> {
        let call = Arguments::new(self.caller(), Barrier, Signature::new("start_barrier"), 1);
        self.caller().comm.spawn(call.non_blocking().begin().moving(in_place::<u8>(&mut [])))
    }

    /// Starts a [`bcast`](crate::Collectives::bcast).
    #[track_caller]
    fn start_bcast<T: Pod + Send>(&self, root: usize, data: Vec<T>) -> Request<Result<Vec<T>>> {
        let call = Arguments::vector::<T>(self.caller(), Bcast, "start_bcast", data.len());
        start(self.caller().comm, call.root(root), data, None, NoOperator)
    }

    /// Starts a [`reduce`](crate::Collectives::reduce). Other ranks than the root get `data` back.
    #[track_caller]
    fn start_reduce<T: Pod + Send>(
        &self,
        root: usize,
        data: Vec<T>,
        operator: impl Operator<T> + 'static,
    ) -> Request<Result<Vec<T>>> {
        let call = Arguments::vector::<T>(self.caller(), Reduce, "start_reduce", data.len());
        let call = call.root(root).operator(&operator).in_place();
        start(self.caller().comm, call, data, None, Elementwise::new(operator))
    }

    /// Starts an [`allreduce`](crate::Collectives::allreduce).
    #[track_caller]
    fn start_allreduce<T: Pod + Send>(
        &self,
        data: Vec<T>,
        operator: impl Operator<T> + 'static,
    ) -> Request<Result<Vec<T>>> {
        let call = Arguments::vector::<T>(self.caller(), Allreduce, "start_allreduce", data.len());
        start(
            self.caller().comm,
            call.operator(&operator).in_place(),
            data,
            None,
            Elementwise::new(operator),
        )
    }

    /// Starts a [`scan`](crate::Collectives::scan).
    #[track_caller]
    fn start_scan<T: Pod + Send>(
        &self,
        data: Vec<T>,
        operator: impl Operator<T> + 'static,
    ) -> Request<Result<Vec<T>>> {
        let call = Arguments::vector::<T>(self.caller(), Scan, "start_scan", data.len());
        start(
            self.caller().comm,
            call.operator(&operator).in_place(),
            data,
            None,
            Elementwise::new(operator),
        )
    }

    /// Starts an [`exscan`](crate::Collectives::exscan). Rank 0 gets `data` back.
    #[track_caller]
    fn start_exscan<T: Pod + Send>(
        &self,
        data: Vec<T>,
        operator: impl Operator<T> + 'static,
    ) -> Request<Result<Vec<T>>> {
        let call = Arguments::vector::<T>(self.caller(), Exscan, "start_exscan", data.len());
        start(
            self.caller().comm,
            call.operator(&operator).in_place(),
            data,
            None,
            Elementwise::new(operator),
        )
    }

    /// Starts a [`gather`](crate::Collectives::gather). Other ranks than the root get nothing.
    #[track_caller]
    fn start_gather<T: Pod + Send>(&self, root: usize, input: Vec<T>) -> Request<Result<Vec<T>>> {
        let comm = self.caller().comm;
        let call = Arguments::blocks::<T>(self.caller(), Gather, "start_gather", input.len());
        let output = if comm.rank() == root { call.elements() } else { 0 };
        start(comm, call.root(root), input, Some(output), NoOperator)
    }

    /// Starts a [`scatter`](crate::Collectives::scatter) of `count` elements to each rank.
    #[track_caller]
    fn start_scatter<T: Pod + Send>(
        &self,
        root: usize,
        input: Vec<T>,
        count: usize,
    ) -> Request<Result<Vec<T>>> {
        let call = Arguments::blocks::<T>(self.caller(), Scatter, "start_scatter", count);
        let call = call.root(root).expect_whole_at_root("input", input.len());
        start(self.caller().comm, call, input, Some(count), NoOperator)
    }

    /// Starts an [`allgather`](crate::Collectives::allgather).
    #[track_caller]
    fn start_allgather<T: Pod + Send>(&self, input: Vec<T>) -> Request<Result<Vec<T>>> {
        let call = Arguments::blocks::<T>(self.caller(), Allgather, "start_allgather", input.len());
        let output = call.elements();
        start(self.caller().comm, call, input, Some(output), NoOperator)
    }

    /// Starts an [`alltoall`](crate::Collectives::alltoall).
    #[track_caller]
    fn start_alltoall<T: Pod + Send>(&self, input: Vec<T>) -> Request<Result<Vec<T>>> {
        let len = input.len();
        let call = Arguments::vector::<T>(self.caller(), Alltoall, "start_alltoall", len);
        start(self.caller().comm, call.expect_blocks(), input, Some(len), NoOperator)
    }

    /// Starts a [`reduce_scatter`](crate::Collectives::reduce_scatter).
    #[track_caller]
    fn start_reduce_scatter<T: Pod + Send>(
        &self,
        input: Vec<T>,
        operator: impl Operator<T> + 'static,
    ) -> Request<Result<Vec<T>>> {
        let (comm, len) = (self.caller().comm, input.len());
        let call =
            Arguments::vector::<T>(self.caller(), ReduceScatter, "start_reduce_scatter", len);
        let call = call.expect_blocks().operator(&operator);
        start(comm, call, input, Some(len / comm.size()), Elementwise::new(operator))
    }
}

impl<C: Team> NonBlocking for C {}

/// Runs a call in place, or into a new `output` of that many elements.
#[track_caller]
fn start<T: Pod + Send>(
    comm: &Comm,
    call: Arguments<'_>,
    mut data: Vec<T>,
    output: Option<usize>,
    operator: impl Combine + Send + 'static,
) -> Request<Result<Vec<T>>> {
    let call = call.non_blocking().begin();
    comm.spawn(async move {
        let Some(len) = output.filter(|_| call.is_valid()) else {
            let running = call.run(in_place(&mut data), &operator);
            return running.await.map(|()| data);
        };
        let mut output = zeroed_vec(len);
        let running = call.run(apart(&data, &mut output), &operator);
        running.await.map(|()| output)
    })
}
