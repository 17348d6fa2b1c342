//! `-o FILE`. Under `bsprun` the file is on the launching machine, wherever rank 0 runs: `bsprun`
//! checks it and saves to it, even if the job is interrupted. Otherwise rank 0 does.

use std::path::Path;

use superstep::Result;
use superstep::prelude::*;
use superstep_collectives::raw::tuning::{OUTPUT, check_savable};
use superstep_runtime::raw::CommInternals;

/// Refuses a file that cannot be saved to, before any time is spent.
pub fn begin(comm: &Comm, file: Option<&Path>) -> Result<()> {
    if comm.rank() == 0
        && let Some(file) = unless_launcher_saves(comm, file)
    {
        check_savable(file).map_err(|cause| comm.invalid(cause))?;
    }
    Ok(())
}

/// Saves what has been found.
pub async fn end(comm: &Comm, file: Option<&Path>) -> Result<()> {
    match unless_launcher_saves(comm, file) {
        Some(file) => comm.save_tuning(file).await,
        None => Ok(()),
    }
}

fn unless_launcher_saves<'a>(comm: &Comm, file: Option<&'a Path>) -> Option<&'a Path> {
    let launchers = comm.roster().settings.get(OUTPUT).map(Path::new);
    file.filter(|&file| Some(file) != launchers)
}
