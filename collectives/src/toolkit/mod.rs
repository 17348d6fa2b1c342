//! What the algorithms are written with. It all works on bytes, so each is compiled once.

mod block_buffers;
mod blocks;
mod buffers;
pub(crate) mod circulant;
mod combine;
mod context;
mod scratch;
mod tree;

pub(crate) use block_buffers::{BlockBuffers, Input, Output, copy_unless_in_place, take_own_block};
pub(crate) use blocks::{Blocks, Cut, carve, slots, take_front};
pub(crate) use buffers::Buffers;
pub(crate) use circulant::skips;
pub(crate) use combine::NoOperator;
pub use combine::{Combine, Elementwise, InPlaceOperator, WholeOperator};
pub(crate) use context::{Context, WINDOW, all, both, powers, window};
pub(crate) use scratch::{Pool, Scratch};
pub(crate) use tree::{Shape, Tree};
