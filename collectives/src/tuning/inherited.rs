//! What a team passes on to the teams that are made in one of its calls.

use superstep_runtime::raw::CommInternals;
use superstep_runtime::{Comm, Result};

use super::context::Context;
use super::later::Later;
use super::sources::{Library, Sources};
use super::team::{Slot, Tuner};

/// The files that a team had loaded, and the network that it had observed, when a call was made.
pub(crate) struct InheritedTuning(Option<Sources>);

impl InheritedTuning {
    /// Like [`choose`](super::choose), this must be asked while the user makes the call.
    pub fn of(call: &Comm) -> InheritedTuning {
        InheritedTuning(
            call.team_state(Slot::default).lock().as_ref().map(|tuner| tuner.sources.clone()),
        )
    }

    /// Passes it to `team`, which has made no call yet.
    pub async fn pass_to(&self, team: &Comm) -> Result<()> {
        let Some(sources) = &self.0 else { return Ok(()) };
        let (library, link) = sources.wait(team).await?;
        let context = std::sync::Arc::new(Context::new(team)?);
        let link = link.filter(|_| context.site.crosses_hosts());
        let sources = Sources {
            library: Later::known(Library::new(library.contents.clone(), &context)),
            observed: link.map(|link| Later::known(Some(link))),
        };
        *team.team_state(Slot::default).lock() = Some(Tuner::new(context, sources));
        Ok(())
    }
}
