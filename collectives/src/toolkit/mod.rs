//! What the algorithms are written with. It all works on bytes, so each is compiled once.

mod blocks;
mod buffers;
pub(crate) mod circulant;
mod combine;
mod context;
mod scratch;
mod tree;

pub(crate) use blocks::{Blocks, Cut, carve, slots, take_front};
pub(crate) use buffers::Buffers;
pub(crate) use circulant::skips;
pub use combine::WholeOperator;
pub(crate) use combine::{Combine, Elementwise, NoOperator, Whole};
pub(crate) use context::{Context, WINDOW, all, both, powers, window};
pub(crate) use scratch::{Pool, Scratch};
pub(crate) use tree::{Shape, Tree};
