//! What is known of the machine: its name, what a team observes of it, and its BSP parameters.

mod bandwidth;
mod calibration;
mod observation;
mod parameters;
mod probe;
mod target;

pub(crate) use calibration::calibrate;
pub use observation::Observation;
pub use parameters::Parameters;
pub(crate) use parameters::measure_parameters;
pub use probe::observe;
pub(crate) use target::Target;
