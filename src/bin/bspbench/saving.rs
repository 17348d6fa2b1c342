//! `-o FILE`: the file is on the launching machine, wherever rank 0 runs.

use std::path::Path;

use superstep::Result;
use superstep::prelude::*;
use superstep_collectives::internal::{Missing, News, OUTPUT, read_file};
use superstep_runtime::internal::CommInternals;

/// Refuses a damaged file before any time is spent, and asks the launcher, if there is one, to
/// save what is found from now on. It does so even if the job is interrupted.
pub fn begin(comm: &Comm, file: Option<&Path>) -> Result<()> {
    let Some(file) = file.filter(|_| comm.rank() == 0) else { return Ok(()) };
    read_file(file, Missing::IsEmpty).map_err(|cause| comm.invalid(cause))?;
    if launcher_saves(comm, file) {
        News::SaveToOutput.emit(comm);
    }
    Ok(())
}

/// Saves what has been found, unless the launcher does.
pub async fn end(comm: &Comm, file: Option<&Path>) -> Result<()> {
    match file.filter(|file| !launcher_saves(comm, file)) {
        Some(file) => comm.save_tuning(file).await,
        None => Ok(()),
    }
}

fn launcher_saves(comm: &Comm, file: &Path) -> bool {
    comm.roster().settings.get(OUTPUT).is_some_and(|output| Path::new(output) == file)
}
