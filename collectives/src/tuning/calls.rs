//! The public calls.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use superstep_runtime::raw::CommInternals;
use superstep_runtime::{Comm, Result, Signature};

use super::context::Context;
use super::file::{Contents, Measured, save_file};
use super::later::Later;
use super::memory::Memory;
use super::sources::{Library, read_text, share_file};
use super::team::{Slot, Tuner};
use super::{agree, sync};
use crate::machine::{Parameters, measure_parameters};

/// The machine's parameters, and the tuning file. All but [`parameters`](Tuning::parameters) are
/// collective, and poison the team if they are dropped part-way.
pub trait Tuning {
    /// Reads a tuning file on the team's rank 0, and has this team's later calls follow it.
    ///
    /// Its entries go before those that were loaded earlier. A file that is missing counts as
    /// empty while the search is on. If the file cannot be used, all ranks get the error, and the
    /// team goes on as before.
    fn load_tuning(&self, path: impl AsRef<Path>) -> impl Future<Output = Result<()>> + Send;

    /// Merges what this team has loaded, and what its ranks have searched and measured in any
    /// team, into a tuning file on the team's rank 0.
    ///
    /// The file's comments and other entries stay. A damaged or newer file is left untouched, and
    /// all ranks get the error.
    fn save_tuning(&self, path: impl AsRef<Path>) -> impl Future<Output = Result<()>> + Send;

    /// The machine's parameters, without communication: each from the tuning file, else as
    /// measured or observed so far, else as the cost model assumes it.
    fn parameters(&self) -> Result<Parameters>;

    /// Measures the machine's parameters, which takes about a second. All ranks get the same.
    fn measure_parameters(&self) -> impl Future<Output = Result<Parameters>> + Send;
}

/// What `measure_parameters` last gave a team.
#[derive(Default)]
struct LastMeasured(std::sync::Mutex<Option<Parameters>>);

impl Tuning for Comm {
    #[track_caller]
    fn load_tuning(&self, path: impl AsRef<Path>) -> impl Future<Output = Result<()>> + Send {
        let call = self.begin(Signature::new("load_tuning"));
        let started = Tuner::with(&call, |tuner| start_loading(tuner, &call, path.as_ref()));
        async move {
            let loaded = async {
                let (context, loading) = started?;
                let (library, verdict) = loading.wait(&call).await?;
                let plan = verdict.and_then(|()| sync::asked_for(&context, &library.book, false));
                Ok(plan.map(|plan| super::adopt(&call, &context, plan)))
            };
            let loaded = loaded.await.map(|verdict| verdict.map_err(|cause| call.invalid(cause)));
            call.finish(loaded)?
        }
    }

    #[track_caller]
    fn save_tuning(&self, path: impl AsRef<Path>) -> impl Future<Output = Result<()>> + Send {
        let call = self.begin(Signature::new("save_tuning"));
        let path = path.as_ref().to_owned();
        let state = Tuner::with(&call, |tuner| (tuner.sources.clone(), tuner.last_search.clone()));
        async move {
            let saved = async {
                let (sources, last_search) = state?;
                let (library, _) = sources.wait(&call).await?;
                Later::wait_if_any(last_search.as_ref(), &call).await?;
                let own = Memory::with(&call, |memory| memory.found.clone());
                let own = Vec::from_iter((!own.is_empty()).then(|| own.to_text()));
                let texts = agree::collect(&call, own).await?;
                let save = || save_file(&path, &Contents::of_ranks(texts)?, &library.contents);
                agree::share(&call, save).await
            };
            let saved = saved.await.map(|verdict| verdict.map_err(|cause| call.invalid(cause)));
            call.finish(saved)?
        }
    }

    fn parameters(&self) -> Result<Parameters> {
        let context = Context::new(self)?;
        let sources = self.team_state(Slot::default).lock().as_ref().map(|t| t.sources.clone());
        let library = match sources.as_ref().and_then(|sources| sources.library.get()) {
            Some(library) => library.clone(),
            None => Library::new(Library::at_hand(self)?, &context),
        };
        let filed = &library.book.parameters;
        let measured = *self.team_state(LastMeasured::default).0.lock().unwrap();
        let known = measured.unwrap_or_else(|| {
            let observed = sources.as_ref().and_then(|sources| sources.get()?.1);
            Parameters::estimate(
                &context.machine(&library.book, observed),
                &context.layout,
                filed.r,
            )
        });
        let unless_estimated = |value: Option<f64>| value.filter(|_| measured.is_some());
        Ok(Parameters {
            r: filed.r.unwrap_or(known.r),
            g: filed.g.unwrap_or(known.g),
            l: filed.l.unwrap_or(known.l),
            n_half: filed.n_half.unwrap_or(known.n_half),
            // An estimate has these from the file already, unless a setting overrides them.
            alpha: unless_estimated(filed.alpha).unwrap_or(known.alpha),
            beta: unless_estimated(filed.beta).unwrap_or(known.beta),
        })
    }

    #[track_caller]
    fn measure_parameters(&self) -> impl Future<Output = Result<Parameters>> + Send {
        let call = self.begin(Signature::new("measure_parameters"));
        async move {
            let measured = async {
                let site = Context::new(&call)?.site;
                let parameters = measure_parameters(&call).await?;
                *call.team_state(LastMeasured::default).0.lock().unwrap() = Some(parameters);
                if call.rank() == 0 {
                    let shape = (site.hosts, site.ranks_per_host);
                    Memory::record(&call, entry(site.machine, shape, &parameters));
                }
                Ok(parameters)
            };
            let measured = measured.await;
            call.finish(measured)
        }
    }
}

/// The library after a load, which is the one before it if the file was refused.
type Loading = Later<(Arc<Library>, Result<(), String>)>;

fn start_loading(tuner: &mut Tuner, call: &Comm, path: &Path) -> (Arc<Context>, Loading) {
    let (comm, context, path) = (call.duplicate(), tuner.context.clone(), path.to_owned());
    let before = tuner.sources.library.clone();
    let loading: Loading = Later::spawn(call, async move {
        let before = before.wait(&comm).await?;
        Ok(match share_file(&comm, || read_text(&path, &context)).await? {
            Ok(more) => {
                let mut all = Contents::clone(&before.contents);
                all.extend(more);
                (Library::new(Arc::new(all), &context), Ok(()))
            }
            Err(cause) => (before, Err(cause)),
        })
    });
    let (comm, pending) = (call.clone(), loading.clone());
    tuner.replace_library(Later::spawn(call, async move { Ok(pending.wait(&comm).await?.0) }));
    (tuner.context.clone(), loading)
}

fn entry(machine: String, shape: (NonZeroUsize, NonZeroUsize), measured: &Parameters) -> Contents {
    // One rank alone has no link to measure.
    let linked = shape.0.get() * shape.1.get() > 1;
    let mut contents = Contents::default();
    contents.parameters.push(Measured {
        machine: Some(machine),
        hosts: Some(shape.0),
        ranks_per_host: Some(shape.1),
        r: Some(measured.r),
        g: Some(measured.g),
        l: Some(measured.l),
        n_half: Some(measured.n_half),
        alpha: linked.then_some(measured.alpha),
        beta: linked.then_some(measured.beta),
    });
    contents
}
