//! Running a call whose arguments have been checked.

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

    pub async fn run(self, data: BlockBuffers<'_>, operator: &dyn Combine) -> Result<()> {
        let BegunCall { call, choosing, geometry } = self;
        let work = async {
            let choice = match choosing? {
                Choosing::Known(choice) => choice,
                Choosing::Pending(choice) => choice.await?,
            };
            geometry.run(&call, choice, data, operator).await
        };
        let result = work.await;
        call.finish(result)
    }

    /// Runs an operation that only moves data.
    pub fn moving(self, data: BlockBuffers<'_>) -> impl Future<Output = Result<()>> + Send {
        self.run(data, &NoOperator)
    }

    /// Runs a reduction.
    pub async fn combining(self, data: BlockBuffers<'_>, operator: impl Combine) -> Result<()> {
        self.run(data, &operator).await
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
    pub fn new(case: Case) -> Geometry {
        Geometry { case, root: 0, starts: Vec::new(), received_starts: Vec::new() }
    }

    pub async fn run(
        &self,
        comm: &Comm,
        choice: Choice,
        mut data: BlockBuffers<'_>,
        operator: &dyn Combine,
    ) -> Result<()> {
        let (case, team) = (&self.case, TeamState::of(comm));
        if case.operation == Operation::Reduce && comm.rank() != self.root {
            // Only the root's output may be written.
            let input = data.input.packed().unwrap_or(data.output.into_packed());
            data = BlockBuffers::packed(Some(input), &mut []);
        }
        let (degree, chunk) = choice.fitted(comm.size(), case.element);
        let even = Blocks::even(case.bytes, case.element, comm.size());
        let blocks = if case.uneven { Blocks::Listed(&self.starts) } else { even };
        let has_two_lists = !self.received_starts.is_empty();
        let cx = Context {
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
        };
        staging::run(&cx, case.operation, choice.algorithm.run, data).await
    }
}
