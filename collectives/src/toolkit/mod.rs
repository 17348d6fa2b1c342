//! What the algorithms are written with. It all works on bytes, so each is compiled once.

mod block_buffers;
mod blocks;
mod buffers;
pub(crate) mod circulant;
mod combine;
mod context;
mod copy;
mod host_rings;
mod one_step;
mod pulling;
mod scratch;
mod shared;
mod tree;
mod vectors;
mod window;

pub(crate) use block_buffers::{
    BlockBuffers, InputMemory, OutputMemory, copy_unless_in_place, take_own_block,
};
pub(crate) use blocks::{Blocks, Partition, split_equally, split_ranges, take_front};
pub(crate) use buffers::Buffers;
pub(crate) use circulant::skips;
pub(crate) use combine::NoOperator;
pub use combine::{Combine, Elementwise, InPlaceOperator, WholeOperator};
pub(crate) use context::{Context, join_all, powers, send_while_receiving};
pub(crate) use copy::{CopyFrom, copy_between_messages};
pub(crate) use host_rings::HostRings;
pub(crate) use one_step::OneStep;
pub(crate) use scratch::{Pool, Scratch};
pub(crate) use shared::{Row, chunk_that_fits, chunks_of, clipped};
pub(crate) use tree::{Tree, TreeShape};
pub use window::InFlight;
pub(crate) use window::{WINDOW, Window};
