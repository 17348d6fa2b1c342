//! What never changes for a team, and the cost model's view of the machine.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use superstep_runtime::raw::CommInternals;
use superstep_runtime::{Comm, Result};

use super::book::Book;
use super::settings::Settings;
use crate::machine::{ObservedLink, Site};
use crate::model::{Layout, ModelParameters};

/// All of it is alike on all ranks of the team, but for who explains.
pub(super) struct Context {
    pub settings: Settings,
    pub layout: Arc<Layout>,
    pub site: Site,
    pub simulated: bool,
    /// The lines printed so far, on the rank that prints them.
    explained: Option<Arc<Mutex<Explained>>>,
}

#[derive(Default)]
struct Explained(BTreeSet<String>);

impl Context {
    pub fn new(comm: &Comm) -> Result<Context> {
        let roster = comm.roster();
        let settings = Settings::parse(&roster.settings).map_err(|cause| comm.invalid(cause))?;
        let layout = Layout::of(comm);
        Ok(Context {
            site: Site::new(roster, &settings, &layout),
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

    /// Whether settings and the file leave anything to observe.
    pub fn needs_observing(&self, book: &Book) -> bool {
        let alpha = self.settings.round_trip.or(book.parameters.alpha);
        alpha.is_none() || book.parameters.beta.is_none()
    }

    /// Settings go before the file, the file before what was observed, and that before a guess.
    pub fn machine(&self, book: &Book, observed: Option<ObservedLink>) -> ModelParameters {
        let crosses = self.site.crosses_hosts();
        let mut machine = match (self.simulated, crosses) {
            (true, _) => ModelParameters::SIMULATED,
            (false, true) => ModelParameters::GIGABIT,
            (false, false) => ModelParameters::LOOPBACK,
        };
        let (alpha, beta) = match crosses {
            true => (&mut machine.alpha, &mut machine.beta),
            false => (&mut machine.overhead, &mut machine.copy),
        };
        let given = self.settings.round_trip.map(|there_and_back| there_and_back / 2.0);
        *alpha = given.or(book.parameters.alpha).or(observed.map(|l| l.alpha)).unwrap_or(*alpha);
        *beta = book.parameters.beta.or(observed.map(|link| link.beta)).unwrap_or(*beta);
        if let Some(rate) = self.settings.paced_rate {
            *beta = beta.max(1.0 / rate);
        }
        machine
    }
}
