//! Running a call whose arguments have been checked.

use futures_util::future::BoxFuture;
use superstep_runtime::{Call, Comm, Result, raw};

use super::{TeamState, staging};
use crate::model::{Case, Operation};
use crate::table::Choice;
use crate::toolkit::{
    BlockBuffers, Blocks, Buffers, Combine, Context, InputMemory, NoOperator, OneStep, OutputMemory,
};
use crate::tuning::Choosing;

/// With a longer vector, reading some ranks' bytes while others still write gains more than the
/// one-step form does.
const LONGEST_ONE_STEP: usize = 4096;

/// A call that has its place in the team's order.
pub(crate) struct BegunCall {
    pub call: Call,
    /// The algorithm, or what is wrong with the arguments.
    pub choosing: Result<Choosing>,
    pub geometry: Geometry,
}

impl BegunCall {
    /// Whether the arguments passed their checks.
    pub fn is_valid(&self) -> bool {
        self.choosing.is_ok()
    }

    /// Runs an operation that only moves data.
    #[inline(always)]
    pub fn moving(self, data: BlockBuffers<'_>) -> impl Future<Output = Result<()>> + Send {
        self.combining(data, NoOperator)
    }

    /// Runs a reduction. Unlike an `async fn`, the block holds its arguments once, and a smaller
    /// future is quicker to move.
    #[inline(always)]
    pub fn combining(
        self,
        mut data: BlockBuffers<'_>,
        operator: impl Combine,
    ) -> impl Future<Output = Result<()>> + Send {
        let BegunCall { call, choosing, geometry } = self;
        async move {
            if let Ok(Choosing::Known(choice)) = &choosing
                && geometry.try_one_step(&call, choice, &mut data, &operator)
            {
                return call.finish(Ok(()));
            }
            let running = geometry.run(&call, choosing, data, &operator);
            let result = Box::into_pin(Box::write(Box::new_uninit(), running)).await;
            call.finish(result)
        }
    }
}

/// A call's sizes, root and blocks.
pub(crate) struct Geometry {
    pub case: Case,
    pub root: usize,
    /// Few calls have them, and every call moves this struct.
    pub lists: Option<Box<BlockLists>>,
}

/// The starts of uneven blocks.
#[derive(Default)]
pub(crate) struct BlockLists {
    /// Where each block would start were they packed, and then their total.
    pub starts: Vec<usize>,
    /// The same for the output of an all-to-all.
    pub received_starts: Vec<usize>,
}

impl Geometry {
    /// With root 0 and even blocks.
    #[inline]
    pub fn new(case: Case) -> Geometry {
        Geometry { case, root: 0, lists: None }
    }

    #[inline]
    pub fn starts(&self) -> &[usize] {
        self.lists.as_ref().map_or(&[], |lists| &lists.starts)
    }

    #[inline]
    fn received_starts(&self) -> &[usize] {
        self.lists.as_ref().map_or(&[], |lists| &lists.received_starts)
    }

    /// The most that this rank sends or receives, where no other rank knows that.
    pub fn own_bytes(&self) -> Option<usize> {
        let totals = [self.starts().last(), self.received_starts().last()];
        let is_private = self.case.has_local_counts() || self.case.counts_at_root;
        is_private.then(|| totals.into_iter().flatten().copied().max().unwrap_or(0))
    }

    /// Says whether the one-step form of `choice` has made the call.
    #[inline]
    fn try_one_step(
        &self,
        comm: &Comm,
        choice: &Choice,
        data: &mut BlockBuffers<'_>,
        operator: &dyn Combine,
    ) -> bool {
        let Case { bytes, uneven, operation, .. } = self.case;
        let (Some(run), OutputMemory::Packed(output)) =
            (choice.algorithm.one_step, &mut data.output)
        else {
            return false;
        };
        let unit = if choice.algorithm.splits_blocks() { bytes / comm.size() } else { bytes };
        let is_scattered = matches!(data.input, InputMemory::Separate(_));
        if bytes > LONGEST_ONE_STEP || unit > choice.chunk || uneven || is_scattered {
            return false;
        }
        let Some(step) = raw::Step::of(comm, unit) else { return false };
        let exclusive = operation == Operation::Exscan;
        let cx = OneStep { comm, step, operator, exclusive, root: self.root, unit };
        run(&cx, Buffers { input: data.input.packed(), output })
    }

    async fn run(
        &self,
        call: &Comm,
        choosing: Result<Choosing>,
        data: BlockBuffers<'_>,
        operator: &dyn Combine,
    ) -> Result<()> {
        let choice = choosing?.wait().await?;
        let cx = self.context(call, choice, operator);
        self.start(&cx, choice, data).await?;
        raw::flush(call).await
    }

    /// Starts the algorithm of `choice`, with the context for it.
    #[inline(always)]
    fn start<'a>(
        &self,
        cx: &'a Context<'a>,
        choice: Choice,
        mut data: BlockBuffers<'a>,
    ) -> BoxFuture<'a, Result<()>> {
        if self.case.operation == Operation::Reduce && cx.comm.rank() != self.root {
            // Only the root's output may be written.
            let input = data.input.packed().unwrap_or(data.output.into_packed());
            data = BlockBuffers::packed(Some(input), &mut []);
        }
        staging::run(cx, self.case.operation, choice.algorithm.run, data)
    }

    #[inline(always)]
    fn context<'a>(
        &'a self,
        comm: &'a Comm,
        choice: Choice,
        operator: &'a dyn Combine,
    ) -> Context<'a> {
        let (case, team) = (&self.case, TeamState::of(comm));
        let (degree, chunk) = choice.fitted(comm.size(), case.element);
        let even = Blocks::even(case.bytes, case.element, comm.size());
        let (starts, received_starts) = (self.starts(), self.received_starts());
        let blocks = if case.uneven { Blocks::Listed(starts) } else { even };
        Context {
            comm,
            layout: &team.layout,
            pool: &team.pool,
            operator,
            order: case.order,
            exclusive: case.operation == Operation::Exscan,
            root: self.root,
            element: case.element,
            blocks,
            received: if received_starts.is_empty() {
                blocks
            } else {
                Blocks::Listed(received_starts)
            },
            counts_at_root: case.counts_at_root,
            degree,
            chunk: if case.has_local_counts() {
                chunk
            } else {
                chunk.min(case.bytes.max(case.element))
            },
            in_flight: choice.in_flight,
        }
    }
}
