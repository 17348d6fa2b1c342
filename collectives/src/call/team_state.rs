//! What all collective calls of a team share.

use std::sync::Arc;

use superstep_runtime::Comm;
use superstep_runtime::raw::CommInternals;

use crate::model::Layout;
use crate::toolkit::Pool;
use crate::tuning::settings::is_reproducible;

pub(crate) struct TeamState {
    pub layout: Arc<Layout>,
    pub pool: Arc<Pool>,
    /// Whether the job asks for reproducible reductions, or why its setting is invalid.
    pub reproducible: Result<bool, String>,
}

impl TeamState {
    pub fn of(comm: &Comm) -> &TeamState {
        comm.team_state(|| TeamState {
            layout: Layout::of(comm),
            pool: Pool::of(comm),
            reproducible: is_reproducible(&comm.roster().settings),
        })
    }
}
