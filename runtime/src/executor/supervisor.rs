//! What a rank tells whoever runs its job.

use crate::common::BoxFuture;
use crate::{Error, Result};

/// Whoever runs the job. No method blocks or calls back into the rank before it returns.
pub(crate) trait Supervisor: Send + Sync {
    /// This rank has found a fault that ends the job.
    fn report(&self, error: &Error);

    /// The same for a panic in a non-blocking call. The program may be computing, and not notice.
    fn report_panic(&self, error: &Error) {
        self.report(error);
    }

    /// The link to `peer` ended without a goodbye. That usually follows from another failure, so
    /// the rank goes on waiting until the supervisor tells it the cause through `Rank::fail`.
    fn link_lost(&self, peer: usize, cause: &str);

    /// Hands `data` to whoever launched the job, such as a piece of a profile.
    fn emit(&self, topic: &str, data: Vec<u8>);

    /// This rank has finished. Resolves when all have, or when the job has failed.
    fn leave(&self) -> BoxFuture<Result<()>>;
}
