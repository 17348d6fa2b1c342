//! The calls that programs make.

mod algorithm;
mod blobs;
mod nonblocking;
mod slices;
mod trial;
mod using;
mod values;
mod whole;

pub use algorithm::Algorithm;
pub use nonblocking::NonBlocking;
pub use slices::Collectives;
pub use trial::Trial;
pub(crate) use using::Caller;
pub use using::Using;
pub use values::ValueCollectives;
pub use whole::{fold_whole, scan_whole};
