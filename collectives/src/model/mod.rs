//! The cost model: what is asked, of which ranks, on what machine, and how long it should take.

mod case;
mod cost;
mod formulas;
mod layout;
mod link;
mod parameters;
mod shared;
mod trees;

pub use case::{Case, Operation, Order};
pub(crate) use cost::Cost;
pub(crate) use formulas::Model;
pub(crate) use layout::Groups;
pub use layout::Layout;
pub(crate) use link::LinkModel;
pub use parameters::ModelParameters;
pub(crate) use shared::CACHED_BLOCK;
pub(crate) use shared::Work;
