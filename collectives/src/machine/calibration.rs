//! Observes a team that has one host, where the processors are the network.
//!
//! A few calls are timed, and each sets the one parameter that its cost depends on most, to the
//! value with which the model predicts that time. So what the model leaves out, such as the
//! scheduler and the caches, is in the parameter.

use std::sync::Arc;

use superstep_runtime::{Comm, Result};

use super::observation::Observation;
use super::probe::{PIECE, TRIES, combining_time};
use crate::Algorithm;
use crate::api::Trial;
use crate::model::{CACHED_BLOCK, Case, Layout, ModelParameters, Operation};
use crate::table::Choice;
use crate::tuning::agree;

/// Barriers are timed in series of this many, since ranks do not start one at the same moment.
const BARRIERS: usize = 8;
/// A block that a cache holds, and whose copy dwarfs a message.
const SHORT: usize = CACHED_BLOCK / 4;
/// A block that is mostly beyond the cache.
const LONG: usize = CACHED_BLOCK * 4;
/// How many times a parameter may be above or below its assumed value. It bounds the harm of a
/// time that was disturbed.
const RANGE: f64 = 16.0;

/// What the host's processors take, alike on all ranks. `comm` must be private to the call, and
/// have several ranks.
pub(crate) async fn calibrate(comm: &Comm) -> Result<Observation> {
    let layout = Layout::of(comm);
    let mut model = ModelParameters::assumed(&layout, false);
    let barrier = Timed::run(comm, Operation::Barrier, 0, "knomial").await?;
    barrier.fit(&mut model, barrier.seconds, |model| &mut model.overhead);
    if layout.ranks_per_core() > 1.0 {
        calibrate_shared_cores(comm, &mut model).await?;
    } else {
        if layout.can_publish() {
            let barrier = Timed::run(comm, Operation::Barrier, 0, "shared").await?;
            barrier.fit(&mut model, barrier.seconds, |model| &mut model.view);
        }
        // Two ranks time the bytes, so that it takes no longer in a larger team.
        if comm.rank() < 2 {
            calibrate_pair(&comm.among(&[0, 1]).duplicate(), &mut model).await?;
        }
    }
    let model = agree::share(comm, || model).await?;
    Ok(Observation { alpha: model.overhead, beta: model.copy, ..Observation::of_cores(&model) })
}

/// All ranks take part, since a byte's cost depends on how many of them pass through each cache.
async fn calibrate_shared_cores(comm: &Comm, model: &mut ModelParameters) -> Result<()> {
    if Layout::of(comm).can_publish() {
        let sum = Timed::run(comm, Operation::Allreduce, 2 * SHORT, "shared-slices").await?;
        sum.fit(model, sum.seconds, |model| &mut model.combine);
        model.copy = ModelParameters::RING_COPIES * model.combine;
    } else {
        let sent = Timed::run(comm, Operation::Allgather, 2 * SHORT, "knomial").await?;
        sent.fit(model, sent.seconds, |model| &mut model.copy);
        // A socket copies twice, and from a cold cache a sum is as slow as one copy.
        model.combine = model.copy / 2.0;
    }
    Ok(())
}

async fn calibrate_pair(pair: &Comm, model: &mut ModelParameters) -> Result<()> {
    let bcast = |bytes, algorithm| Timed::run(pair, Operation::Bcast, bytes, algorithm);
    if !Layout::of(pair).can_publish() {
        let sent = bcast(SHORT, "knomial").await?;
        sent.fit(model, sent.seconds, |model| &mut model.copy);
        model.combine = combining_time(pair) / PIECE as f64;
        return Ok(());
    }
    // An operand's way from another core costs far more than its arithmetic.
    let published = bcast(SHORT, "shared").await?;
    published.fit(model, published.seconds, |model| &mut model.combine);
    model.copy = ModelParameters::RING_COPIES * model.combine;
    let pulled = bcast(SHORT, "pull").await?;
    pulled.fit(model, pulled.seconds, |model| &mut model.pull);
    // Memory slows long publications too, which the model leaves out. So only the ratio counts.
    let (published, pulled) = (bcast(LONG, "shared").await?, bcast(LONG, "pull").await?);
    let seconds = published.predict(model) * pulled.seconds / published.seconds;
    pulled.fit(model, seconds, |model| &mut model.long_pull);
    Ok(())
}

/// A call that has been timed.
struct Timed {
    case: Case,
    choice: Choice,
    layout: Arc<Layout>,
    seconds: f64,
}

impl Timed {
    /// Times `algorithm`, with the degree and the chunk that are best on common hardware.
    async fn run(
        comm: &Comm,
        operation: Operation,
        bytes: usize,
        algorithm: &'static str,
    ) -> Result<Timed> {
        let (case, layout) = (Case::new(operation, bytes), Layout::of(comm));
        let assumed = ModelParameters::assumed(&layout, false);
        let choice = Algorithm::named(algorithm).resolve(&case, &layout, &assumed);
        let choice = choice.map_err(|cause| comm.invalid(cause))?;
        let mut trial = Trial::new(&case, comm.size());
        let calls = if bytes == 0 { BARRIERS } else { 1 };
        let mut seconds = f64::INFINITY;
        // The first try opens connections and maps pages.
        for _ in 0..=TRIES {
            let start = comm.time();
            for _ in 0..calls {
                trial.run(comm, choice).await?;
            }
            let mut slowest = [(comm.time() - start) / calls as f64];
            agree::maximum(comm, &mut slowest).await?;
            seconds = seconds.min(slowest[0]);
        }
        Ok(Timed { case, choice, layout, seconds })
    }

    fn predict(&self, model: &ModelParameters) -> f64 {
        self.choice.cost(&self.case, &self.layout, model)
    }

    /// Sets `parameter` so that the call is predicted to take `seconds`, by bisection.
    fn fit(
        &self,
        model: &mut ModelParameters,
        seconds: f64,
        parameter: fn(&mut ModelParameters) -> &mut f64,
    ) {
        let mut factor = RANGE;
        while factor > 1.01 {
            factor = factor.sqrt();
            let is_too_cheap = self.predict(model) < seconds;
            *parameter(model) *= if is_too_cheap { factor } else { factor.recip() };
        }
    }
}

#[cfg(test)]
mod tests {
    use superstep_runtime::raw::{Host, Roster};

    use super::*;

    #[test]
    fn a_fit_finds_the_parameter_that_gave_the_time() {
        let host = Host { cores: 4, ..Host::default() };
        let roster = Roster { host_of: vec![0; 4], hosts: vec![host], ..Roster::default() };
        let (layout, case) =
            (Layout::new(&roster, &[0, 1, 2, 3]), Case::new(Operation::Bcast, SHORT));
        let assumed = ModelParameters::assumed(&layout, false);
        let choice = Algorithm::named("knomial").resolve(&case, &layout, &assumed).unwrap();
        let timed = Timed { case, choice, layout: Arc::new(layout), seconds: 0.0 };
        for (factor, found) in [(0.2, 0.2), (1.0, 1.0), (7.0, 7.0), (1000.0, RANGE)] {
            let seconds =
                timed.predict(&ModelParameters { copy: factor * assumed.copy, ..assumed });
            let mut model = assumed;
            timed.fit(&mut model, seconds, |model| &mut model.copy);
            assert!((model.copy / assumed.copy / found - 1.0).abs() < 0.02, "{factor}: {model:?}");
        }
    }
}
