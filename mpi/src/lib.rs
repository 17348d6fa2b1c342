//! MPI's C interface on Superstep's runtime and collectives.
//!
//! This crate is a library for C, and `include/mpi.h` declares it. It has no Rust API. It translates
//! arguments and errors: matching and all algorithms are the core's.
//!
//! `MPI_Comm_rank` is the function `comm_rank`, in the module of its chapter of the standard. C is
//! trusted as far as MPI trusts it: a pointer that is not NULL is valid for what the call names, for
//! as long as the standard says. The types of `arguments` carry that promise.

#![allow(unsafe_code)]
// The standard fixes the parameters.
#![allow(clippy::too_many_arguments)]

mod abi;
mod arguments;
#[doc(hidden)]
pub mod entry;
mod failure;
mod handles;
mod source_lines;

mod attributes;
mod collectives;
mod communicators;
mod datatypes;
mod environment;
mod errors;
mod fortran;
mod groups;
mod info;
mod names;
mod operators;
mod point_to_point;
mod requests;
mod topologies;
mod windows;

/// What the entry points call.
mod calls {
    pub use crate::attributes::*;
    pub use crate::collectives::{movement::*, reductions::*};
    pub use crate::communicators::{construction::*, inquiry::*, inter::*};
    pub use crate::datatypes::{arrays::*, constructors::*, inquiry::*, packing::*};
    pub use crate::environment::*;
    pub use crate::errors::{codes::*, handlers::*};
    pub use crate::fortran::*;
    pub use crate::groups::*;
    pub use crate::info::*;
    pub use crate::names::*;
    pub use crate::operators::{op_commutative, op_create, op_free, reduce_local};
    pub use crate::point_to_point::{buffered::*, exchanges::*, probes::*, receives::*, sends::*};
    pub use crate::requests::{completion::*, generalized::*, persistent::*, statuses::*};
    pub use crate::topologies::{cartesian::*, graphs::*, neighbours::*, topo_test};
    pub use crate::windows::{access::*, life_cycle::*};
}
