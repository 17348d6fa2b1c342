//! What is known of the machine: its name, what a team observes of it, and its BSP parameters.

mod bandwidth;
mod parameters;
mod probe;
mod target;

pub use parameters::Parameters;
pub(crate) use parameters::measure_parameters;
pub use probe::{ObservedLink, observe};
pub(crate) use target::Target;
