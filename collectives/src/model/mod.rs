//! The cost model: what is asked, of which ranks, on what machine, and how long it should take.

mod case;
mod cost;
mod layout;
mod parameters;

pub use case::{Case, Operation, Order};
pub(crate) use cost::{Cost, Link, Model};
pub(crate) use layout::Groups;
pub use layout::Layout;
pub use parameters::ModelParameters;
