//! Blocking collectives on slices of plain data.

use bytemuck::Pod;
use superstep_runtime::{Bsp, Result, Signature};

use super::using::{Team, Using};
use crate::call::arguments::{Arguments, own, total};
use crate::call::running::{apart, in_place};
use crate::model::Operation::*;
use crate::tuning::{InheritedTuning, tune_sync};
use crate::{Algorithm, Operator};

/// Operations in which all ranks of a team take part, on slices of plain data.
///
/// All ranks must make the same calls in the same order, with the same root, lengths, element type
/// and operator. Otherwise the job ends with an error that names two ranks and their calls.
/// Collectives do not end a superstep, and leave pending puts, queues and messages alone.
/// Reductions work element by element, and an `allreduce` gives every rank the same bits.
///
/// # Errors
/// [`Error::Invalid`](superstep_runtime::Error::Invalid) for a root or a buffer length that cannot
/// be right. Any error poisons the team.
///
/// # Cancel safety
/// Dropping a call before it has ended poisons the team.
pub trait Collectives: Team {
    /// Returns when all ranks have called it.
    #[track_caller]
    fn barrier(&self) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::new(self.caller(), Barrier, Signature::new("barrier"), 1);
        call.begin().moving(in_place::<u8>(&mut []))
    }

    /// Copies the root's `data` to all ranks.
    #[track_caller]
    fn bcast<T: Pod>(
        &self,
        root: usize,
        data: &mut [T],
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::vector::<T>(self.caller(), Bcast, "bcast", data.len());
        call.root(root).begin().moving(in_place(data))
    }

    /// Combines all ranks' `data` in the root's. The others' stays as it is.
    #[track_caller]
    fn reduce<T: Pod>(
        &self,
        root: usize,
        data: &mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::vector::<T>(self.caller(), Reduce, "reduce", data.len()).root(root);
        call.operator(&operator).in_place().begin().combining(in_place(data), operator)
    }

    /// Combines all ranks' `input` in the root's `output`. The others' `output` is ignored.
    #[track_caller]
    fn reduce_into<'a, T: Pod>(
        &self,
        root: usize,
        input: &'a [T],
        output: &'a mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::vector::<T>(self.caller(), Reduce, "reduce_into", input.len());
        let call = call.root(root).expect_whole_at_root("output", output.len());
        call.operator(&operator).begin().combining(apart(input, output), operator)
    }

    /// Replaces `data` by the combination of all ranks'.
    #[track_caller]
    fn allreduce<T: Pod>(
        &self,
        data: &mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::vector::<T>(self.caller(), Allreduce, "allreduce", data.len());
        call.operator(&operator).in_place().begin().combining(in_place(data), operator)
    }

    /// Combines all ranks' `input` in every rank's `output`.
    #[track_caller]
    fn allreduce_into<'a, T: Pod>(
        &self,
        input: &'a [T],
        output: &'a mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::vector::<T>(self.caller(), Allreduce, "allreduce_into", input.len());
        let call = call.expect_whole("output", output.len());
        call.operator(&operator).begin().combining(apart(input, output), operator)
    }

    /// Replaces `data` by the combination of that of all ranks up to and including this one.
    #[track_caller]
    fn scan<T: Pod>(
        &self,
        data: &mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::vector::<T>(self.caller(), Scan, "scan", data.len());
        call.operator(&operator).in_place().begin().combining(in_place(data), operator)
    }

    /// Combines the `input` of all ranks up to and including this one in `output`.
    #[track_caller]
    fn scan_into<'a, T: Pod>(
        &self,
        input: &'a [T],
        output: &'a mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::vector::<T>(self.caller(), Scan, "scan_into", input.len());
        let call = call.expect_whole("output", output.len());
        call.operator(&operator).begin().combining(apart(input, output), operator)
    }

    /// Replaces `data` by the combination of that of all lower ranks. Rank 0's stays as it is.
    #[track_caller]
    fn exscan<T: Pod>(
        &self,
        data: &mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::vector::<T>(self.caller(), Exscan, "exscan", data.len());
        call.operator(&operator).in_place().begin().combining(in_place(data), operator)
    }

    /// Combines the `input` of all lower ranks in `output`. Rank 0's stays as it is.
    #[track_caller]
    fn exscan_into<'a, T: Pod>(
        &self,
        input: &'a [T],
        output: &'a mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::vector::<T>(self.caller(), Exscan, "exscan_into", input.len());
        let call = call.expect_whole("output", output.len());
        call.operator(&operator).begin().combining(apart(input, output), operator)
    }

    /// Lines up all ranks' `input` in the root's `output`. The others' `output` is ignored.
    #[track_caller]
    fn gather<'a, T: Pod>(
        &self,
        root: usize,
        input: &'a [T],
        output: &'a mut [T],
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::blocks::<T>(self.caller(), Gather, "gather", input.len());
        call.root(root)
            .expect_whole_at_root("output", output.len())
            .begin()
            .moving(apart(input, output))
    }

    /// As [`gather`](Self::gather), with `counts[i]` elements from rank i. All pass the same counts.
    #[track_caller]
    fn gatherv<'a, T: Pod>(
        &self,
        root: usize,
        input: &'a [T],
        output: &'a mut [T],
        counts: &[usize],
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::uneven::<T>(self.caller(), Gather, "gatherv", counts).root(root);
        let call = call.expect("input", input.len(), own(self.caller(), counts));
        call.expect_whole_at_root("output", output.len()).begin().moving(apart(input, output))
    }

    /// Deals the root's `input` out to all ranks' `output`. The others' `input` is ignored.
    #[track_caller]
    fn scatter<'a, T: Pod>(
        &self,
        root: usize,
        input: &'a [T],
        output: &'a mut [T],
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::blocks::<T>(self.caller(), Scatter, "scatter", output.len());
        call.root(root)
            .expect_whole_at_root("input", input.len())
            .begin()
            .moving(apart(input, output))
    }

    /// As [`scatter`](Self::scatter), with `counts[i]` elements for rank i. All pass the same counts.
    #[track_caller]
    fn scatterv<'a, T: Pod>(
        &self,
        root: usize,
        input: &'a [T],
        counts: &[usize],
        output: &'a mut [T],
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::uneven::<T>(self.caller(), Scatter, "scatterv", counts).root(root);
        let call = call.expect("output", output.len(), own(self.caller(), counts));
        call.expect_whole_at_root("input", input.len()).begin().moving(apart(input, output))
    }

    /// Lines up all ranks' `input` in every rank's `output`.
    #[track_caller]
    fn allgather<'a, T: Pod>(
        &self,
        input: &'a [T],
        output: &'a mut [T],
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::blocks::<T>(self.caller(), Allgather, "allgather", input.len());
        call.expect_whole("output", output.len()).begin().moving(apart(input, output))
    }

    /// As [`allgather`](Self::allgather), with `counts[i]` elements from rank i. All pass the same
    /// counts.
    #[track_caller]
    fn allgatherv<'a, T: Pod>(
        &self,
        input: &'a [T],
        output: &'a mut [T],
        counts: &[usize],
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::uneven::<T>(self.caller(), Allgather, "allgatherv", counts);
        let call = call.expect("input", input.len(), own(self.caller(), counts));
        call.expect_whole("output", output.len()).begin().moving(apart(input, output))
    }

    /// Cuts both buffers into a block for each rank, and copies block j of rank i's `input` to
    /// block i of rank j's `output`.
    #[track_caller]
    fn alltoall<'a, T: Pod>(
        &self,
        input: &'a [T],
        output: &'a mut [T],
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::vector::<T>(self.caller(), Alltoall, "alltoall", input.len());
        call.expect_blocks()
            .expect_whole("output", output.len())
            .begin()
            .moving(apart(input, output))
    }

    /// As [`alltoall`](Self::alltoall), with `sent[i]` elements for rank i and `received[i]` from it.
    /// An `alltoall` of `sent` gives `received`.
    #[track_caller]
    fn alltoallv<'a, T: Pod>(
        &self,
        input: &'a [T],
        sent: &[usize],
        output: &'a mut [T],
        received: &[usize],
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::pairs::<T>(self.caller(), sent, received);
        let call = call.expect("input", input.len(), total(sent));
        call.expect("output", output.len(), total(received)).begin().moving(apart(input, output))
    }

    /// Combines all ranks' `input`, and leaves block i of the result in rank i's `output`.
    #[track_caller]
    fn reduce_scatter<'a, T: Pod>(
        &self,
        input: &'a [T],
        output: &'a mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call =
            Arguments::blocks::<T>(self.caller(), ReduceScatter, "reduce_scatter", output.len());
        let call = call.expect_whole("input", input.len());
        call.operator(&operator).begin().combining(apart(input, output), operator)
    }

    /// As [`reduce_scatter`](Self::reduce_scatter), with `counts[i]` elements for rank i. All pass
    /// the same counts.
    #[track_caller]
    fn reduce_scatterv<'a, T: Pod>(
        &self,
        input: &'a [T],
        counts: &[usize],
        output: &'a mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = Arguments::uneven::<T>(self.caller(), ReduceScatter, "reduce_scatterv", counts);
        let call = call.expect("output", output.len(), own(self.caller(), counts));
        let call = call.expect_whole("input", input.len());
        call.operator(&operator).begin().combining(apart(input, output), operator)
    }

    /// Gives a new team of the ranks that pass the same `colour`, numbered by `key` and then by
    /// their rank here. It has supersteps, messages and collectives of its own.
    #[track_caller]
    fn split(&self, colour: u64, key: i64) -> impl Future<Output = Result<Bsp>> + Send {
        let call = self.caller().comm.begin(Signature::new("split"));
        let inherited = InheritedTuning::of(&call);
        async move {
            let mut wishes = vec![[0i64; 2]; call.size()];
            let colour = colour.cast_signed();
            let team = async {
                call.allgather(&[[colour, key]], &mut wishes).await?;
                let mut members: Vec<_> =
                    (0..call.size()).filter(|&rank| wishes[rank][0] == colour).collect();
                members.sort_by_key(|&rank| wishes[rank][1]);
                let team = Bsp::new(&call.among(&members));
                inherited.pass_to(team.comm()).await?;
                tune_sync(team.comm()).await.map(|()| team)
            };
            let team = team.await;
            call.finish(team)
        }
    }

    /// The same team, whose calls use this algorithm. All ranks must name the same one.
    fn using(&self, algorithm: impl Into<Algorithm>) -> Using<'_> {
        let caller = self.caller();
        Using {
            comm: caller.comm,
            algorithm: Some(algorithm.into()),
            reproducible: caller.reproducible,
        }
    }

    /// The same team, whose reductions give the bits that a loop over the ranks would, whatever the
    /// tuning and the hosts. `BSP_COLL_REPRODUCIBLE=yes` does that for a whole job.
    fn reproducible(&self) -> Using<'_> {
        let caller = self.caller();
        Using { comm: caller.comm, algorithm: caller.algorithm.cloned(), reproducible: true }
    }
}

impl<C: Team> Collectives for C {}
