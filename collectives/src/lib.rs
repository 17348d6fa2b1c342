//! Superstep's collective algorithms and the choice among them. Programs use it through the
//! `superstep` crate.
//!
//! A typed call in `api` becomes one on bytes in [`raw`], and `call` checks its arguments. `tuning`
//! picks an algorithm from the `table` with the help of the cost `model`, and of what `machine`
//! measures. The `algorithms` are written with the `toolkit`, on messages or supersteps. `grid` has
//! process grids, distributions and halos.

mod aggregator;
mod algorithms;
mod api;
#[cfg(feature = "ndarray")]
mod arrays;
mod call;
mod grid;
mod machine;
mod model;
mod operator;
pub mod raw;
mod table;
mod toolkit;
mod tuning;

pub use aggregator::{Aggregator, Replies};
pub use api::{Algorithm, Collectives, NonBlocking, Using, ValueCollectives};
#[cfg(feature = "ndarray")]
pub use arrays::Elements;
pub use grid::{Distribution, Grid, Halo, Stencil};
pub use machine::Parameters;
pub use operator::{
    ArgMax, ArgMin, BitAnd, BitOr, BitXor, Commutative, Indexed, LogicalAnd, LogicalOr, LogicalXor,
    Max, Min, Operator, Product, Sum,
};
pub use tuning::Tuning;

/// The collectives and their operators.
pub mod prelude {
    #[cfg(feature = "ndarray")]
    pub use crate::Elements;
    pub use crate::{
        Algorithm, ArgMax, ArgMin, BitAnd, BitOr, BitXor, Collectives, Commutative, Indexed,
        LogicalAnd, LogicalOr, LogicalXor, Max, Min, NonBlocking, Operator, Product, Sum, Tuning,
        ValueCollectives,
    };
}

inventory::submit!(raw::START_HOOK);
