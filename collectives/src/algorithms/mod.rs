//! The algorithms: a folder for each operation, a file for each algorithm.
//!
//! Each header gives the cost for p ranks, a whole vector of m bytes, chunks of c bytes and degree k.
//! A message costs α, sending a byte β, and combining a byte γ. In supersteps, a sync costs L and a
//! byte g. Within a host, a message or a publication costs α′, and copying a byte γ. The file's
//! `cost` function is that formula, refined for shared links and shared cores.
//!
//! To add an algorithm, write its file and list its `ENTRY` in the folder's `TABLE`: the tests, the
//! tuner, the simulator and the benchmarks read that.

pub(crate) mod allgather;
pub(crate) mod allreduce;
pub(crate) mod alltoall;
pub(crate) mod barrier;
pub(crate) mod bcast;
pub(crate) mod gather;
pub(crate) mod reduce;
pub(crate) mod reduce_scatter;
pub(crate) mod scan;
pub(crate) mod scatter;

/// What an algorithm's file needs.
mod prelude {
    pub(crate) use superstep_runtime::{Bsp, Result, join_window};

    pub(crate) use crate::model::{Cost, LinkModel, Model, Operation, Order, Work};
    pub(crate) use crate::table::{Chunked, TableEntry, entry};
    pub(crate) use crate::toolkit::*;
}
