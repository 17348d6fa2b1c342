//! The calls that programs make.

mod algorithm;
mod encoded;
mod nonblocking;
mod slices;
mod trial;
mod using;
mod values;

pub use algorithm::Algorithm;
pub use nonblocking::NonBlocking;
pub use slices::Collectives;
pub use trial::Trial;
pub use using::Using;
pub(crate) use using::{Caller, Team};
pub use values::ValueCollectives;
