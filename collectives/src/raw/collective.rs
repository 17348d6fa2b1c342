//! Every collective, on bytes.

use superstep_runtime::{Result, Signature};

use super::blocks::starts;
use super::{Combine, InputBlocks, OutputBlocks};
use crate::api::{Caller, Team};
use crate::call::{CallArguments, total};
use crate::model::Case;
use crate::model::Operation::{self, *};
use crate::toolkit::{BlockBuffers, InputMemory, OutputMemory};

/// One collective call, about to be made. The [module](super) gives the rules.
#[derive(Clone, Copy)]
#[must_use = "only its methods make a call"]
pub struct Collective<'a> {
    caller: Caller<'a>,
    signature: Signature,
    type_size: Option<usize>,
    blocking: bool,
    tuned_in_place: bool,
}

impl<'a> Collective<'a> {
    /// A call on `team`, which is a [`Comm`](superstep_runtime::Comm) or a [`Using`](crate::Using).
    ///
    /// `signature` names the call in errors and profiles, and holds whatever else the caller's
    /// language requires ranks to agree on. The operation, the root, the lengths in bytes and the
    /// operator are always checked.
    #[inline(always)]
    pub fn new(team: &'a (impl Team + ?Sized), signature: Signature) -> Self {
        let caller = team.caller();
        Collective { caller, signature, type_size: None, blocking: true, tuned_in_place: false }
    }

    /// A call on slices of `T`, which `signature` must name. No chunk splits an element, and
    /// errors count elements.
    #[inline(always)]
    pub(crate) fn of_type<T>(team: &'a (impl Team + ?Sized), signature: Signature) -> Self {
        Collective::of_size(team, signature, size_of::<T>())
    }

    /// The same for elements of `size` bytes.
    #[inline(always)]
    pub fn of_size(team: &'a (impl Team + ?Sized), signature: Signature, size: usize) -> Self {
        Collective { type_size: Some(size), ..Collective::new(team, signature) }
    }

    /// Tells the tuner that the call will be spawned. All ranks must say so, or none.
    pub fn non_blocking(self) -> Self {
        Collective { blocking: false, ..self }
    }

    /// Tells the tuner that this reduction works in place. All ranks must say so, or none. Any rank
    /// may work in place without it.
    #[inline(always)]
    pub fn tuned_in_place(self) -> Self {
        Collective { tuned_in_place: true, ..self }
    }

    #[inline(always)]
    pub(crate) fn arguments(self, operation: Operation) -> CallArguments<'a> {
        let case = Case {
            element: self.type_size.unwrap_or(1),
            blocking: self.blocking,
            in_place: self.tuned_in_place,
            ..Case::new(operation, 0)
        };
        CallArguments::new(self.caller, self.signature, case, self.type_size)
    }

    /// Ends when all ranks have called it.
    #[track_caller]
    #[inline(always)]
    pub fn barrier(self) -> impl Future<Output = Result<()>> + Send + use<> {
        self.arguments(Barrier).begin().moving(BlockBuffers::packed(None, &mut []))
    }

    /// Copies the root's `data` to all ranks.
    #[track_caller]
    #[inline(always)]
    pub fn bcast<'b>(
        self,
        root: usize,
        data: &'b mut [u8],
    ) -> impl Future<Output = Result<()>> + Send + use<'b> {
        let mut call = self.arguments(Bcast);
        call.vector(data.len()).root(root);
        call.begin().moving(BlockBuffers::packed(None, data))
    }

    /// Combines all ranks' `input` in the root's `output`. The others' `output` is never written.
    #[track_caller]
    #[inline(always)]
    pub fn reduce<'b, O: Combine>(
        self,
        root: usize,
        input: Option<&'b [u8]>,
        output: &'b mut [u8],
        operator: O,
    ) -> impl Future<Output = Result<()>> + Send + use<'b, O> {
        let mut call = self.arguments(Reduce);
        call.vector(input.unwrap_or(output).len()).root(root).operator(&operator);
        call.expect_whole_at_root("output", output.len());
        call.begin().combining(BlockBuffers::packed(input, output), operator)
    }

    /// Combines all ranks' `input` in every rank's `output`.
    #[track_caller]
    #[inline(always)]
    pub fn allreduce<'b, O: Combine>(
        self,
        input: Option<&'b [u8]>,
        output: &'b mut [u8],
        operator: O,
    ) -> impl Future<Output = Result<()>> + Send + use<'b, O> {
        self.reduction(Allreduce, input, output, operator)
    }

    /// Combines the `input` of all ranks up to and including this one in `output`.
    #[track_caller]
    #[inline(always)]
    pub fn scan<'b, O: Combine>(
        self,
        input: Option<&'b [u8]>,
        output: &'b mut [u8],
        operator: O,
    ) -> impl Future<Output = Result<()>> + Send + use<'b, O> {
        self.reduction(Scan, input, output, operator)
    }

    /// Combines the `input` of all lower ranks in `output`. Rank 0's stays as it is.
    #[track_caller]
    #[inline(always)]
    pub fn exscan<'b, O: Combine>(
        self,
        input: Option<&'b [u8]>,
        output: &'b mut [u8],
        operator: O,
    ) -> impl Future<Output = Result<()>> + Send + use<'b, O> {
        self.reduction(Exscan, input, output, operator)
    }

    #[track_caller]
    #[inline(always)]
    fn reduction<'b, O: Combine>(
        self,
        operation: Operation,
        input: Option<&'b [u8]>,
        output: &'b mut [u8],
        operator: O,
    ) -> impl Future<Output = Result<()>> + Send + use<'b, O> {
        let mut call = self.arguments(operation);
        call.vector(input.unwrap_or(output).len()).operator(&operator);
        call.expect_whole("output", output.len());
        call.begin().combining(BlockBuffers::packed(input, output), operator)
    }

    /// Lines up all ranks' `input` in the root's `output`. The others' `output` is ignored. In
    /// place, the root's block is already where it belongs.
    #[track_caller]
    #[inline(always)]
    pub fn gather<'b>(
        self,
        root: usize,
        input: Option<&'b [u8]>,
        output: &'b mut [u8],
    ) -> impl Future<Output = Result<()>> + Send + use<'b> {
        let mut call = self.arguments(Gather);
        call.root(root);
        match input {
            Some(own) => call.block(own.len()).expect_whole_at_root("output", output.len()),
            None => call.expect_root_in_place().vector(output.len()).expect_equal_blocks("output"),
        };
        call.begin().moving(BlockBuffers::packed(input, output))
    }

    /// As [`gather`](Self::gather), where all ranks pass the same counts. Only the root's memory
    /// and displacements are looked at.
    #[track_caller]
    pub fn gatherv<'b>(
        self,
        root: usize,
        input: Option<&'b [u8]>,
        output: OutputBlocks<'b>,
    ) -> impl Future<Output = Result<()>> + Send + use<'b> {
        let mut call = self.arguments(Gather);
        let own = call.root(root).shared_counts(output.starts);
        expect_own_block(&mut call, "input", input, own);
        let output = if call.is_root() {
            call.output(output.memory, call.bytes())
        } else {
            OutputMemory::Packed(&mut [])
        };
        call.begin().moving(BlockBuffers { input: InputMemory::new(input), output })
    }

    /// As [`gather`](Self::gather), where only the root knows the counts, as in `MPI_Gatherv`. The
    /// others' `output` is ignored, and they may send less than their counts.
    #[track_caller]
    pub fn gatherv_counts_at_root<'b>(
        self,
        root: usize,
        input: Option<&'b [u8]>,
        output: Option<OutputBlocks<'b>>,
    ) -> impl Future<Output = Result<()>> + Send + use<'b> {
        let mut call = self.arguments(Gather);
        call.root(root).counts_at_root();
        let output = match output {
            Some(OutputBlocks { starts, memory }) if call.is_root() => {
                let total = total(&starts);
                let own = call.local_counts(starts);
                expect_own_block(&mut call, "input", input, own);
                call.output(memory, total)
            }
            _ => {
                expect_non_root(&mut call, input);
                OutputMemory::Packed(&mut [])
            }
        };
        call.begin().moving(BlockBuffers { input: InputMemory::new(input), output })
    }

    /// Copies block i of the root's `input` to rank i's `output`. The others' `input` is ignored.
    /// The root works in place by passing no `output`: its block then stays in `input`.
    #[track_caller]
    #[inline(always)]
    pub fn scatter<'b>(
        self,
        root: usize,
        input: &'b [u8],
        output: Option<&'b mut [u8]>,
    ) -> impl Future<Output = Result<()>> + Send + use<'b> {
        let mut call = self.arguments(Scatter);
        call.root(root);
        match &output {
            Some(own) => call.block(own.len()).expect_whole_at_root("input", input.len()),
            None => call.expect_root_in_place().vector(input.len()).expect_equal_blocks("input"),
        };
        call.begin().moving(BlockBuffers::packed(Some(input), output.unwrap_or_default()))
    }

    /// As [`scatter`](Self::scatter), where all ranks pass the same counts. Only the root's memory
    /// and displacements are looked at.
    #[track_caller]
    pub fn scatterv<'b>(
        self,
        root: usize,
        input: InputBlocks<'b>,
        output: Option<&'b mut [u8]>,
    ) -> impl Future<Output = Result<()>> + Send + use<'b> {
        let mut call = self.arguments(Scatter);
        let own = call.root(root).shared_counts(input.starts);
        expect_own_block(&mut call, "output", output.as_deref(), own);
        let input = if call.is_root() {
            call.input(input.memory, call.bytes())
        } else {
            InputMemory::Packed(&[])
        };
        let output = OutputMemory::Packed(output.unwrap_or_default());
        call.begin().moving(BlockBuffers { input, output })
    }

    /// As [`scatter`](Self::scatter), where only the root knows the counts, as in `MPI_Scatterv`.
    /// The others' `input` is ignored, and their `output` may be longer than their block.
    #[track_caller]
    pub fn scatterv_counts_at_root<'b>(
        self,
        root: usize,
        input: Option<InputBlocks<'b>>,
        output: Option<&'b mut [u8]>,
    ) -> impl Future<Output = Result<()>> + Send + use<'b> {
        let mut call = self.arguments(Scatter);
        call.root(root).counts_at_root();
        let input = match input {
            Some(InputBlocks { starts, memory }) if call.is_root() => {
                let total = total(&starts);
                let own = call.local_counts(starts);
                expect_own_block(&mut call, "output", output.as_deref(), own);
                call.input(memory, total)
            }
            _ => {
                expect_non_root(&mut call, output.as_deref());
                InputMemory::Packed(&[])
            }
        };
        let output = OutputMemory::Packed(output.unwrap_or_default());
        call.begin().moving(BlockBuffers { input, output })
    }

    /// Lines up all ranks' `input` in every rank's `output`. In place, this rank's block is already
    /// where it belongs.
    #[track_caller]
    #[inline(always)]
    pub fn allgather<'b>(
        self,
        input: Option<&'b [u8]>,
        output: &'b mut [u8],
    ) -> impl Future<Output = Result<()>> + Send + use<'b> {
        let mut call = self.arguments(Allgather);
        match input {
            Some(own) => call.block(own.len()).expect_whole("output", output.len()),
            None => call.vector(output.len()).expect_equal_blocks("output"),
        };
        call.begin().moving(BlockBuffers::packed(input, output))
    }

    /// As [`allgather`](Self::allgather). All ranks pass the same counts, and any displacements.
    #[track_caller]
    pub fn allgatherv<'b>(
        self,
        input: Option<&'b [u8]>,
        output: OutputBlocks<'b>,
    ) -> impl Future<Output = Result<()>> + Send + use<'b> {
        let mut call = self.arguments(Allgather);
        let own = call.shared_counts(output.starts);
        if let Some(input) = input {
            call.expect("input", input.len(), own);
        }
        let output = call.output(output.memory, call.bytes());
        call.begin().moving(BlockBuffers { input: InputMemory::new(input), output })
    }

    /// Splits both buffers into a block for each rank, and copies block j of rank i's `input` to
    /// block i of rank j's `output`.
    #[track_caller]
    #[inline(always)]
    pub fn alltoall<'b>(
        self,
        input: Option<&'b [u8]>,
        output: &'b mut [u8],
    ) -> impl Future<Output = Result<()>> + Send + use<'b> {
        let mut call = self.arguments(Alltoall);
        call.vector(input.unwrap_or(output).len()).expect_equal_blocks("input");
        call.expect_whole("output", output.len());
        call.begin().moving(BlockBuffers::packed(input, output))
    }

    /// As [`alltoall`](Self::alltoall), where each rank knows only its own counts. In place, each
    /// block of `output` is sent and then replaced.
    #[track_caller]
    pub fn alltoallv<'b>(
        self,
        input: Option<InputBlocks<'b>>,
        output: OutputBlocks<'b>,
    ) -> impl Future<Output = Result<()>> + Send + use<'b> {
        let mut call = self.arguments(Alltoall);
        let received = total(&output.starts);
        let input = match input {
            Some(InputBlocks { starts, memory }) => {
                let sent = total(&starts);
                let own = call.local_counts(starts);
                call.received_counts(output.starts, own);
                call.input(memory, sent)
            }
            None => {
                call.local_counts(output.starts);
                InputMemory::InPlace
            }
        };
        let output = call.output(output.memory, received);
        call.begin().moving(BlockBuffers { input, output })
    }

    /// Combines all ranks' `input`, and leaves block i of the result in rank i's `output`. In
    /// place, `output` holds the whole vector, and the result replaces its front.
    #[track_caller]
    #[inline(always)]
    pub fn reduce_scatter<'b, O: Combine>(
        self,
        input: Option<&'b [u8]>,
        output: &'b mut [u8],
        operator: O,
    ) -> impl Future<Output = Result<()>> + Send + use<'b, O> {
        let mut call = self.arguments(ReduceScatter);
        match input {
            Some(input) => call.block(output.len()).expect_whole("input", input.len()),
            None => call.vector(output.len()),
        };
        call.operator(&operator).expect_equal_blocks("input");
        call.begin().combining(BlockBuffers::packed(input, output), operator)
    }

    /// As [`reduce_scatter`](Self::reduce_scatter), with `counts[i]` bytes for rank i. All ranks
    /// pass the same counts.
    #[track_caller]
    pub fn reduce_scatterv<'b, O: Combine>(
        self,
        input: Option<&'b [u8]>,
        counts: &[usize],
        output: &'b mut [u8],
        operator: O,
    ) -> impl Future<Output = Result<()>> + Send + use<'b, O> {
        let mut call = self.arguments(ReduceScatter);
        let own = call.shared_counts(starts(counts.iter().copied()));
        if input.is_some() {
            call.expect("output", output.len(), own);
        }
        call.expect_whole("input", input.unwrap_or(output).len()).operator(&operator);
        call.begin().combining(BlockBuffers::packed(input, output), operator)
    }
}

/// Checks a rank's own block in a gather or a scatter. Without one, it works in place.
fn expect_own_block(call: &mut CallArguments<'_>, what: &str, block: Option<&[u8]>, count: usize) {
    match block {
        Some(block) => call.expect(what, block.len(), count),
        None => call.expect_root_in_place(),
    };
}

/// Checks a rank that has no counts.
fn expect_non_root(call: &mut CallArguments<'_>, own_block: Option<&[u8]>) {
    call.require(!call.is_root(), || "the root must pass the blocks".into());
    if own_block.is_none() {
        call.expect_root_in_place();
    }
}
