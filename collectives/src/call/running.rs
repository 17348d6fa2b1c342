//! Running a call whose arguments have been checked.

use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use superstep_runtime::raw::CommInternals;
use superstep_runtime::{Call, Comm, Result};

use crate::Operator;
use crate::model::{Case, Layout, Operation};
use crate::table::Choice;
use crate::toolkit::{Blocks, Buffers, Combine, Context, Elementwise, NoOperator, Pool};
use crate::tuning::Choosing;

const REPRODUCIBLE: &str = "BSP_COLL_REPRODUCIBLE";

/// What all calls of a team share.
pub(crate) struct TeamState {
    pub layout: Arc<Layout>,
    pub pool: Arc<Pool>,
    pub reproducible: Result<bool, String>,
}

impl TeamState {
    pub fn of(comm: &Comm) -> &TeamState {
        comm.team_state(|| {
            let setting = comm.roster().settings.get(REPRODUCIBLE).map_or("", |value| value.trim());
            let reproducible = match &*setting.to_ascii_lowercase() {
                "yes" | "y" | "true" | "on" | "1" => Ok(true),
                "no" | "n" | "false" | "off" | "0" | "" => Ok(false),
                _ => Err(format!("{REPRODUCIBLE} must be yes or no, not {setting:?}")),
            };
            TeamState {
                layout: Layout::of(comm),
                pool: comm.rank_state(Pool::default).clone(),
                reproducible,
            }
        })
    }
}

/// A call that has its place in the team's order.
pub(crate) struct Begun {
    pub call: Call,
    pub choosing: Result<Choosing>,
    pub plan: Plan,
}

impl Begun {
    /// Whether the arguments were sound.
    pub fn is_valid(&self) -> bool {
        self.choosing.is_ok()
    }

    pub async fn run(self, data: Buffers<'_>, operator: &dyn Combine) -> Result<()> {
        let Begun { call, choosing, plan } = self;
        let work = async {
            let choice = match choosing? {
                Choosing::Known(choice) => choice,
                Choosing::Pending(choice) => choice.await?,
            };
            plan.run(&call, choice, data, operator).await
        };
        let result = work.await;
        call.finish(result)
    }

    /// Runs an operation that only moves data.
    pub fn moving(self, data: Buffers<'_>) -> impl Future<Output = Result<()>> + Send {
        self.run(data, &NoOperator)
    }

    /// Runs a reduction.
    pub async fn combining<T: Pod>(
        self,
        data: Buffers<'_>,
        operator: impl Operator<T>,
    ) -> Result<()> {
        self.run(data, &Elementwise::new(operator)).await
    }
}

/// All that an algorithm's context is made of, besides the choice and the operator.
pub(crate) struct Plan {
    pub case: Case,
    pub root: usize,
    pub starts: [Vec<usize>; 2],
}

impl Plan {
    pub async fn run(
        &self,
        comm: &Comm,
        choice: Choice,
        mut data: Buffers<'_>,
        operator: &dyn Combine,
    ) -> Result<()> {
        let (Plan { case, root, starts }, shared) = (self, TeamState::of(comm));
        if case.operation == Operation::Reduce && comm.rank() != *root {
            data = Buffers::new(data.input.unwrap_or(data.output), &mut []);
        }
        let (degree, chunk) = choice.fitted(comm.size(), case.element);
        let [blocks, received] = [&starts[0], &starts[1]].map(|starts| match case.uneven {
            true => Blocks::Listed(starts),
            false => Blocks::even(case.bytes, case.element, comm.size()),
        });
        let cx = Context {
            comm,
            layout: &shared.layout,
            pool: &shared.pool,
            operator,
            order: case.order,
            exclusive: case.operation == Operation::Exscan,
            root: *root,
            element: case.element,
            blocks,
            received,
            degree,
            chunk: chunk.min(case.bytes.max(case.element)),
        };
        (choice.algorithm.run)(&cx, data).await
    }
}

pub(crate) fn apart<'a, T: Pod>(input: &'a [T], output: &'a mut [T]) -> Buffers<'a> {
    Buffers::new(cast_slice(input), cast_slice_mut(output))
}

pub(crate) fn in_place<T: Pod>(data: &mut [T]) -> Buffers<'_> {
    Buffers::in_place(cast_slice_mut(data))
}
