//! Blocking collectives on slices of plain data.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use superstep_runtime::raw::sorting;
use superstep_runtime::{Bsp, Result, Signature};

use super::using::{Team, Using};
use crate::raw::{Collective, Elementwise, InputBlocks, OutputBlocks};
use crate::tuning::{InheritedTuning, tune_sync};
use crate::{Algorithm, Operator};

/// Operations in which all ranks of a team take part, on slices of plain data.
///
/// All ranks must make the same calls in the same order, with the same root, lengths, element type
/// and operator. Otherwise the job ends with an error that names two ranks and their calls.
/// Collectives do not end a superstep, and leave pending puts, queues and messages alone.
/// Reductions work element by element, and an `allreduce` gives every rank the same bits.
///
/// ```
/// # use superstep_collectives::prelude::*;
/// # use superstep_runtime as superstep;
/// superstep::testing::simulated(4, async |bsp| {
///     // Rank 0 has the numbers, and each rank squares two of them.
///     let numbers = if bsp.rank() == 0 { Vec::from_iter(1..=8u64) } else { Vec::new() };
///     let mut part = [0; 2];
///     bsp.scatter(0, &numbers, &mut part).await?;
///
///     let mut squares = [part[0] * part[0] + part[1] * part[1]];
///     bsp.allreduce(&mut squares, Sum).await?;
///     assert_eq!(squares, [204]);
///     Ok(())
/// })?;
/// # Ok::<(), superstep::Error>(())
/// ```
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
        Collective::new(self, Signature::new("barrier")).barrier()
    }

    /// Copies the root's `data` to all ranks.
    #[track_caller]
    fn bcast<T: Pod>(
        &self,
        root: usize,
        data: &mut [T],
    ) -> impl Future<Output = Result<()>> + Send {
        typed::<T>(self, "bcast", data.len()).bcast(root, cast_slice_mut(data))
    }

    /// Combines all ranks' `data` in the root's. The others' stays as it is.
    #[track_caller]
    fn reduce<T: Pod>(
        &self,
        root: usize,
        data: &mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = typed::<T>(self, "reduce", data.len()).tuned_in_place();
        call.reduce(root, None, cast_slice_mut(data), Elementwise::new(operator))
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
        let call = typed::<T>(self, "reduce_into", input.len());
        call.reduce(
            root,
            Some(cast_slice(input)),
            cast_slice_mut(output),
            Elementwise::new(operator),
        )
    }

    /// Replaces `data` by the combination of all ranks'.
    #[track_caller]
    fn allreduce<T: Pod>(
        &self,
        data: &mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = typed::<T>(self, "allreduce", data.len()).tuned_in_place();
        call.allreduce(None, cast_slice_mut(data), Elementwise::new(operator))
    }

    /// Combines all ranks' `input` in every rank's `output`.
    #[track_caller]
    fn allreduce_into<'a, T: Pod>(
        &self,
        input: &'a [T],
        output: &'a mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = typed::<T>(self, "allreduce_into", input.len());
        call.allreduce(Some(cast_slice(input)), cast_slice_mut(output), Elementwise::new(operator))
    }

    /// Replaces `data` by the combination of that of all ranks up to and including this one.
    #[track_caller]
    fn scan<T: Pod>(
        &self,
        data: &mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = typed::<T>(self, "scan", data.len()).tuned_in_place();
        call.scan(None, cast_slice_mut(data), Elementwise::new(operator))
    }

    /// Combines the `input` of all ranks up to and including this one in `output`.
    #[track_caller]
    fn scan_into<'a, T: Pod>(
        &self,
        input: &'a [T],
        output: &'a mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = typed::<T>(self, "scan_into", input.len());
        call.scan(Some(cast_slice(input)), cast_slice_mut(output), Elementwise::new(operator))
    }

    /// Replaces `data` by the combination of that of all lower ranks. Rank 0's stays as it is.
    #[track_caller]
    fn exscan<T: Pod>(
        &self,
        data: &mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = typed::<T>(self, "exscan", data.len()).tuned_in_place();
        call.exscan(None, cast_slice_mut(data), Elementwise::new(operator))
    }

    /// Combines the `input` of all lower ranks in `output`. Rank 0's stays as it is.
    #[track_caller]
    fn exscan_into<'a, T: Pod>(
        &self,
        input: &'a [T],
        output: &'a mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = typed::<T>(self, "exscan_into", input.len());
        call.exscan(Some(cast_slice(input)), cast_slice_mut(output), Elementwise::new(operator))
    }

    /// Lines up all ranks' `input` in the root's `output`. The others' `output` is ignored.
    #[track_caller]
    fn gather<'a, T: Pod>(
        &self,
        root: usize,
        input: &'a [T],
        output: &'a mut [T],
    ) -> impl Future<Output = Result<()>> + Send {
        let call = typed::<T>(self, "gather", input.len());
        call.gather(root, Some(cast_slice(input)), cast_slice_mut(output))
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
        let output = OutputBlocks::packed(cast_slice_mut(output), in_bytes::<T>(counts));
        typed::<T>(self, "gatherv", sum(counts)).gatherv(root, Some(cast_slice(input)), output)
    }

    /// Copies block i of the root's `input` to rank i's `output`. The others' `input` is ignored.
    #[track_caller]
    fn scatter<'a, T: Pod>(
        &self,
        root: usize,
        input: &'a [T],
        output: &'a mut [T],
    ) -> impl Future<Output = Result<()>> + Send {
        let call = typed::<T>(self, "scatter", output.len());
        call.scatter(root, cast_slice(input), Some(cast_slice_mut(output)))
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
        let input = InputBlocks::packed(cast_slice(input), in_bytes::<T>(counts));
        typed::<T>(self, "scatterv", sum(counts)).scatterv(
            root,
            input,
            Some(cast_slice_mut(output)),
        )
    }

    /// Lines up all ranks' `input` in every rank's `output`.
    #[track_caller]
    fn allgather<'a, T: Pod>(
        &self,
        input: &'a [T],
        output: &'a mut [T],
    ) -> impl Future<Output = Result<()>> + Send {
        let call = typed::<T>(self, "allgather", input.len());
        call.allgather(Some(cast_slice(input)), cast_slice_mut(output))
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
        let output = OutputBlocks::packed(cast_slice_mut(output), in_bytes::<T>(counts));
        typed::<T>(self, "allgatherv", sum(counts)).allgatherv(Some(cast_slice(input)), output)
    }

    /// Splits both buffers into a block for each rank, and copies block j of rank i's `input` to
    /// block i of rank j's `output`.
    #[track_caller]
    fn alltoall<'a, T: Pod>(
        &self,
        input: &'a [T],
        output: &'a mut [T],
    ) -> impl Future<Output = Result<()>> + Send {
        let call = typed::<T>(self, "alltoall", input.len());
        call.alltoall(Some(cast_slice(input)), cast_slice_mut(output))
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
        let input = InputBlocks::packed(cast_slice(input), in_bytes::<T>(sent));
        let output = OutputBlocks::packed(cast_slice_mut(output), in_bytes::<T>(received));
        let signature = Signature::new("alltoallv").element_type::<T>();
        Collective::of_type::<T>(self, signature).alltoallv(Some(input), output)
    }

    /// Combines all ranks' `input`, and leaves block i of the result in rank i's `output`.
    #[track_caller]
    fn reduce_scatter<'a, T: Pod>(
        &self,
        input: &'a [T],
        output: &'a mut [T],
        operator: impl Operator<T>,
    ) -> impl Future<Output = Result<()>> + Send {
        let call = typed::<T>(self, "reduce_scatter", output.len());
        call.reduce_scatter(
            Some(cast_slice(input)),
            cast_slice_mut(output),
            Elementwise::new(operator),
        )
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
        let call = typed::<T>(self, "reduce_scatterv", sum(counts));
        let counts = Vec::from_iter(in_bytes::<T>(counts));
        call.reduce_scatterv(
            Some(cast_slice(input)),
            &counts,
            cast_slice_mut(output),
            Elementwise::new(operator),
        )
    }

    /// Gives a new team of the ranks that pass the same `colour`, numbered by `key` and then by
    /// their rank here. It has supersteps, messages and collectives of its own.
    #[track_caller]
    fn split(&self, colour: u64, key: i64) -> impl Future<Output = Result<Bsp>> + Send {
        let call = self.caller().comm.begin(Signature::new("split"));
        let inherited = InheritedTuning::of(&call);
        async move {
            let mut requests = vec![[0i64; 2]; call.size()];
            let colour = colour.cast_signed();
            let team = async {
                call.allgather(&[[colour, key]], &mut requests).await?;
                let mut members: Vec<_> =
                    (0..call.size()).filter(|&rank| requests[rank][0] == colour).collect();
                sorting::sort_by_key(&mut members, |&rank| requests[rank][1]);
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

/// The call `name`, in which all ranks must pass the same `T` and `len`.
#[inline(always)]
pub(super) fn typed<'a, T>(
    team: &'a (impl Team + ?Sized),
    name: &'static str,
    len: usize,
) -> Collective<'a> {
    Collective::of_type::<T>(team, Signature::new(name).elements::<T>(len))
}

fn in_bytes<T>(counts: &[usize]) -> impl Iterator<Item = usize> {
    counts.iter().map(|count| count.saturating_mul(size_of::<T>()))
}

fn sum(counts: &[usize]) -> usize {
    counts.iter().fold(0, |sum, &count| sum.saturating_add(count))
}
