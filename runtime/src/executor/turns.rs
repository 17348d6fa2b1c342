//! Taking turns with the other processes of a simulated job.

use super::rank::Rank;

/// No time passes, and no other rank runs, until this one ends its turn.
pub(crate) trait Turns: Send + Sync {
    /// A driver of `rank` is about to sleep. False if it should serve the links again instead.
    fn end(&self, rank: &Rank) -> bool;

    /// From now on the rank waits only for the job.
    fn begin_leaving(&self);
}
