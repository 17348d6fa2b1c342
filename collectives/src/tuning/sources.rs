//! How a team comes by its tuning file and its view of the network.

use std::path::Path;
use std::sync::Arc;

use superstep_runtime::raw::CommInternals;
use superstep_runtime::{Comm, Result};

use super::agree;
use super::book::Book;
use super::context::Context;
use super::file::{Contents, Missing, read_file};
use super::later::Later;
use super::memory::Memory;
use super::settings::TEXT;
use crate::machine::{ObservedLink, observe};

/// The tuning files that a team has loaded, and their part that concerns it.
pub(super) struct Library {
    pub contents: Arc<Contents>,
    pub book: Book,
}

impl Library {
    pub fn new(contents: Arc<Contents>, context: &Context) -> Arc<Library> {
        Arc::new(Library { book: Book::new(&contents, &context.site), contents })
    }

    /// The job's tuning file, as far as this rank has it without asking another.
    pub fn at_hand(comm: &Comm) -> Result<Arc<Contents>> {
        Memory::with(comm, |memory| match (&memory.job_file, comm.roster().settings.get(TEXT)) {
            (Some(contents), _) => Ok(contents.clone()),
            (None, Some(text)) => {
                let contents = Contents::parse(text, TEXT).map_err(|cause| comm.invalid(cause))?;
                Ok(memory.job_file.insert(Arc::new(contents)).clone())
            }
            (None, None) => Ok(Arc::default()),
        })
    }

    /// The job's tuning file. Where no launcher has read it, rank 0 does.
    pub fn of_job(call: &Comm, context: &Arc<Context>) -> Result<Later<Arc<Library>>> {
        let path = context.settings.file.clone();
        let Some(path) = path.filter(|_| !call.roster().settings.contains_key(TEXT)) else {
            return Ok(Later::known(Library::new(Library::at_hand(call)?, context)));
        };
        let (comm, context) = (call.duplicate(), context.clone());
        Ok(Later::spawn(call, async move {
            let read = || match Memory::with(&comm, |memory| memory.job_file.clone()) {
                Some(contents) => Ok(contents.to_text()),
                None => read_text(Path::new(&path), &context),
            };
            let contents = Arc::new(share_file(&comm, read).await?.map_err(|e| comm.invalid(e))?);
            Memory::with(&comm, |memory| memory.job_file = Some(contents.clone()));
            Ok(Library::new(contents, &context))
        }))
    }
}

pub(super) fn read_text(path: &Path, context: &Context) -> Result<String, String> {
    let missing = if context.settings.search { Missing::IsEmpty } else { Missing::IsAnError };
    read_file(path, missing).map(|contents| contents.to_text())
}

/// Gives all ranks the file that rank 0 reads, or the reason why it cannot.
pub(super) async fn share_file(
    comm: &Comm,
    read: impl FnOnce() -> Result<String, String>,
) -> Result<Result<Contents, String>> {
    Ok(agree::share(comm, read).await?.and_then(|text| Contents::parse(&text, "rank 0's tuning")))
}

/// What a team has set out to learn.
#[derive(Clone)]
pub(super) struct Sources {
    pub library: Later<Arc<Library>>,
    pub observed: Option<Later<Option<ObservedLink>>>,
}

impl Sources {
    /// All of it, if it has arrived.
    pub fn get(&self) -> Option<(&Book, Option<ObservedLink>)> {
        let observed = self.observed.as_ref().map_or(Some(&None), Later::get)?;
        Some((&self.library.get()?.book, *observed))
    }

    pub async fn wait(&self, comm: &Comm) -> Result<(Arc<Library>, Option<ObservedLink>)> {
        let library = self.library.wait(comm).await?;
        Ok((library, Later::wait_if_any(self.observed.as_ref(), comm).await?))
    }
}

/// Observes the network, unless the file says it all or rank 0 has seen these hosts before.
pub(super) fn observe_once(
    call: &Comm,
    context: Arc<Context>,
    library: Later<Arc<Library>>,
) -> Later<Option<ObservedLink>> {
    let comm = call.duplicate();
    Later::spawn(call, async move {
        if !context.needs_observing(&library.wait(&comm).await?.book) {
            return Ok(None);
        }
        let host_of = |rank| comm.roster().host_of[comm.job_rank(rank)];
        let mut hosts: Vec<usize> = (0..comm.size()).map(host_of).collect();
        hosts.sort_unstable();
        hosts.dedup();
        let recall = || Memory::with(&comm, |memory| memory.links.get(&hosts).copied());
        let link = match agree::share(&comm, recall).await? {
            Some(link) => link,
            None => observe(&comm).await?,
        };
        Memory::with(&comm, |memory| memory.links.insert(hosts, link));
        // Pacing that was set in code may differ between ranks. The slowest counts.
        let pacing = comm.pacing();
        let one_way = pacing.round_trip.map_or(-1.0, |time| time.as_secs_f64() / 2.0);
        let mut paced = [one_way, pacing.rate().map_or(0.0, f64::recip)];
        agree::maximum(&comm, &mut paced).await?;
        let alpha = if paced[0] < 0.0 { link.alpha } else { paced[0] };
        Ok(Some(ObservedLink { alpha, beta: link.beta.max(paced[1]) }))
    })
}
