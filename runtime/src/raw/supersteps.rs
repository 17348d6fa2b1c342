//! Supersteps on bytes, for our faces: C's `bsp.h`, MPI's windows and Python. It is not promised.
//!
//! [`Supersteps`] has the calls and their rules. A face adds the names of its calls, the checks of its
//! own arguments, and what happens after an error.

pub use crate::superstep::areas::Slot;
pub use crate::superstep::engine::Supersteps;
pub use crate::superstep::messages::Cursor;
pub use crate::superstep::plan::{SyncPattern, SyncPlan};

/// The encoding of serde values, which every call that takes them shares.
pub mod value {
    pub use crate::value::{BatchDecoder, BatchEncoder, ValueError, decode, encode};
}
