//! What a team passes on to the teams that are made in one of its calls.

use superstep_runtime::{Comm, Result};

use super::config::TeamConfig;
use super::shared_task::SharedTask;
use super::sources::{LoadedFiles, Sources};
use super::tuner::Tuner;
use crate::call::TeamState;

/// The files that a team had loaded, and the network that it had observed, when a call was made.
pub struct InheritedTuning(Option<Sources>);

impl InheritedTuning {
    /// Like `choose`, this must be called while the user makes the call.
    pub fn of(call: &Comm) -> InheritedTuning {
        InheritedTuning(
            TeamState::of(call).tuner.lock().as_ref().map(|tuner| tuner.sources.clone()),
        )
    }

    /// Passes it to `team`, which has made no call yet.
    pub async fn pass_to(&self, team: &Comm) -> Result<()> {
        let Some(sources) = &self.0 else { return Ok(()) };
        let (files, link) = sources.wait(team).await?;
        let config = std::sync::Arc::new(TeamConfig::new(team)?);
        let link = link.filter(|_| config.target.crosses_hosts());
        let sources = Sources {
            files: SharedTask::known(LoadedFiles::new(files.contents.clone(), &config)),
            observed: link.map(|link| SharedTask::known(Some(link))),
        };
        *TeamState::of(team).tuner.lock() = Some(Tuner::new(config, sources));
        Ok(())
    }
}
