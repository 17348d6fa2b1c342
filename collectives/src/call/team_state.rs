//! What all collective calls of a team share.

use std::sync::Arc;

use superstep_runtime::Comm;
use superstep_runtime::raw::CommInternals;

use crate::model::Layout;
use crate::toolkit::Pool;
use crate::tuning::settings::is_reproducible;
use crate::tuning::{LatestChoices, TunerCell};

pub(crate) struct TeamState {
    pub layout: Arc<Layout>,
    pub pool: Arc<Pool>,
    pub tuner: TunerCell,
    pub latest_choices: LatestChoices,
    /// Whether the job asks for reproducible reductions, or why its setting is invalid.
    pub reproducible: Result<bool, String>,
}

impl TeamState {
    #[inline]
    pub fn of(comm: &Comm) -> &TeamState {
        comm.team_state(|| TeamState::new(comm))
    }

    #[cold]
    fn new(comm: &Comm) -> TeamState {
        TeamState {
            layout: Layout::of(comm),
            pool: Pool::of(comm),
            tuner: TunerCell::default(),
            latest_choices: LatestChoices::default(),
            reproducible: is_reproducible(&comm.roster().settings),
        }
    }
}
