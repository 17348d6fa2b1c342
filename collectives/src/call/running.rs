//! Running a call whose arguments have been checked.

use futures_util::future::BoxFuture;
use superstep_runtime::{Call, Comm, Result};

use super::{TeamState, staging};
use crate::model::{Case, Operation};
use crate::table::Choice;
use crate::toolkit::{BlockBuffers, Blocks, Combine, Context, NoOperator};
use crate::tuning::Choosing;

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
    #[inline]
    pub fn moving(self, data: BlockBuffers<'_>) -> impl Future<Output = Result<()>> + Send {
        self.combining(data, NoOperator)
    }

    /// Runs a reduction. Unlike an `async fn`, the block holds its arguments once, and a smaller
    /// future is quicker to move.
    #[inline]
    pub fn combining(
        self,
        data: BlockBuffers<'_>,
        operator: impl Combine,
    ) -> impl Future<Output = Result<()>> + Send {
        let BegunCall { call, choosing, geometry } = self;
        async move {
            let choice = match choosing {
                Ok(Choosing::Known(choice)) => Ok(choice),
                Ok(Choosing::Pending(choice)) => choice.await,
                Err(error) => Err(error),
            };
            let result = match choice {
                Ok(choice) => {
                    let cx = geometry.context(&call, choice, &operator);
                    geometry.start(&cx, choice, data).await
                }
                Err(error) => Err(error),
            };
            call.finish(result)
        }
    }
}

/// A call's sizes, root and blocks.
pub(crate) struct Geometry {
    pub case: Case,
    pub root: usize,
    /// If blocks are uneven, where each would start were they packed, and then their total.
    pub starts: Vec<usize>,
    /// The same for the output of an all-to-all.
    pub received_starts: Vec<usize>,
}

impl Geometry {
    /// With root 0 and even blocks.
    #[inline]
    pub fn new(case: Case) -> Geometry {
        Geometry { case, root: 0, starts: Vec::new(), received_starts: Vec::new() }
    }

    /// Starts the algorithm of `choice`, with the context for it.
    #[inline(always)]
    pub fn start<'a>(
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
    pub fn context<'a>(
        &'a self,
        comm: &'a Comm,
        choice: Choice,
        operator: &'a dyn Combine,
    ) -> Context<'a> {
        let (case, team) = (&self.case, TeamState::of(comm));
        let (degree, chunk) = choice.fitted(comm.size(), case.element);
        let even = Blocks::even(case.bytes, case.element, comm.size());
        let blocks = if case.uneven { Blocks::Listed(&self.starts) } else { even };
        let has_two_lists = !self.received_starts.is_empty();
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
            received: if has_two_lists { Blocks::Listed(&self.received_starts) } else { blocks },
            degree,
            chunk: chunk.min(case.bytes.max(case.element)),
        }
    }
}
