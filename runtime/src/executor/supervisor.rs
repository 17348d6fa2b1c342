//! What a rank tells whoever runs its job.

use crate::common::BoxFuture;
use crate::{Error, Result};

/// Whoever runs the job. No method blocks or calls back into the rank before it returns.
pub(crate) trait Supervisor: Send + Sync {
    /// This rank has found a fault that ends the job.
    fn report(&self, error: &Error);

    /// The link to `peer` ended without a goodbye. That is usually the echo of another failure, so
    /// the rank waits on: the supervisor owes it a verdict through `Rank::fail`.
    fn link_lost(&self, peer: usize, cause: &str);

    /// Hands `data` to whoever launched the job, such as a piece of a profile.
    fn emit(&self, topic: &str, data: Vec<u8>);

    /// This rank has finished. Resolves when all have, or when the job has failed.
    fn leave(&self) -> BoxFuture<Result<()>>;
}
