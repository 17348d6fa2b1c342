//! Supersteps on bytes.

pub use crate::superstep::areas::Slot;
pub use crate::superstep::engine::Supersteps;
pub use crate::superstep::mail::Cursor;
pub use crate::superstep::plan::SyncPlan;
