//! A team's fixed tuning configuration, and the cost model's parameters that follow from it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use superstep_runtime::raw::CommInternals;
use superstep_runtime::{Comm, Result};

use super::settings::Settings;
use super::team_entries::TeamEntries;
use crate::machine::{Observation, Target};
use crate::model::{Layout, ModelParameters};

/// All of it is alike on all ranks of the team, except that only rank 0 prints explanations.
pub(super) struct TeamConfig {
    pub settings: Settings,
    pub layout: Arc<Layout>,
    pub target: Target,
    pub simulated: bool,
    /// The lines printed so far, on the rank that prints them.
    explained: Option<Arc<Mutex<Explained>>>,
}

#[derive(Default)]
struct Explained(HashSet<String>);

impl TeamConfig {
    pub fn new(comm: &Comm) -> Result<TeamConfig> {
        let roster = comm.roster();
        let settings = Settings::parse(&roster.settings).map_err(|cause| comm.invalid(cause))?;
        let layout = Layout::of(comm);
        Ok(TeamConfig {
            target: Target::new(roster, &settings, &layout),
            explained: (settings.explain && comm.rank() == 0)
                .then(|| comm.rank_state(Mutex::default).clone()),
            simulated: roster.simulated,
            settings,
            layout,
        })
    }

    /// Prints a line once, if the job asked for explanations.
    pub fn explain(&self, line: impl FnOnce() -> String) {
        let Some(explained) = &self.explained else { return };
        let count =
            |count: usize, noun| format!("{count} {noun}{}", &"s"[usize::from(count == 1)..]);
        let (ranks, hosts) =
            (count(self.layout.ranks(), "rank"), count(self.layout.hosts(), "host"));
        let line = format!("explain: {ranks} on {hosts}: {}", line());
        if explained.lock().unwrap().0.insert(line.clone()) {
            eprintln!("{line}");
        }
    }

    /// Whether the team has anything that takes time. Within a simulated host, nothing does.
    pub fn can_observe(&self) -> bool {
        self.target.crosses_hosts() || (self.layout.ranks() > 1 && !self.simulated)
    }

    /// Whether settings and the file leave anything to observe.
    pub fn needs_observing(&self, entries: &TeamEntries) -> bool {
        let alpha = self.settings.round_trip.or(entries.parameters.alpha);
        alpha.is_none() || entries.parameters.beta.is_none()
    }

    /// Settings go before the file, the file before what was observed, and that before a guess.
    pub fn model_parameters(
        &self,
        entries: &TeamEntries,
        observed: Option<Observation>,
    ) -> ModelParameters {
        let crosses = self.target.crosses_hosts();
        let assumed = ModelParameters::assumed(&self.layout, self.simulated);
        let mut parameters = observed.map_or(assumed, |observed| observed.correct(assumed));
        let (alpha, beta) = if crosses {
            (&mut parameters.alpha, &mut parameters.beta)
        } else {
            (&mut parameters.overhead, &mut parameters.copy)
        };
        let given = self.settings.round_trip.map(|round_trip| round_trip / 2.0);
        *alpha = given.or(entries.parameters.alpha).or(observed.map(|l| l.alpha)).unwrap_or(*alpha);
        *beta = entries.parameters.beta.or(observed.map(|link| link.beta)).unwrap_or(*beta);
        if let Some(rate) = self.settings.paced_rate {
            *beta = beta.max(1.0 / rate);
        }
        parameters
    }
}
