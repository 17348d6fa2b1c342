//! The collectives on bytes, for Superstep's own language interfaces. None of it is promised to
//! users: it may change in any release.

pub mod tuning;

pub use crate::api::{fold_whole, scan_whole};
pub use crate::toolkit::WholeOperator;
pub use crate::tuning::tune_sync;
