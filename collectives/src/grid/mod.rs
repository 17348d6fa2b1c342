//! Ranks on a Cartesian grid, arrays spread over them, and the halos of those arrays.

mod distribution;
pub(crate) mod factors;
mod halo;
pub(crate) mod packing;
mod plan;
mod team;
pub(crate) mod topology;

pub use distribution::Distribution;
pub use halo::{Halo, Stencil};
pub use team::Grid;
