//! The collectives on bytes, for Superstep's own language interfaces. None of it is promised to
//! users: it may change in any release.
//!
//! A [`Collective`] is one call. The typed [`Collectives`](crate::Collectives) are written on it,
//! so both have the same algorithms, cost model and tuner.
//!
//! ```
//! use superstep_collectives::raw::{Collective, OutputBlocks};
//! use superstep_runtime::Signature;
//!
//! superstep_runtime::testing::simulated(3, async |bsp| {
//!     // Rank i has i + 1 bytes. All receive them in reverse order, with gaps.
//!     let (own, mut all) = (vec![b'a' + bsp.rank() as u8; bsp.rank() + 1], *b"........");
//!     let blocks = OutputBlocks::displaced(&mut all, [1, 2, 3], [7, 4, 0]);
//!     Collective::new(bsp.comm(), Signature::new("my_allgather"))
//!         .allgatherv(Some(&own), blocks)
//!         .await?;
//!     assert_eq!(&all, b"ccc.bb.a");
//!     Ok(())
//! })?;
//! # Ok::<(), superstep_runtime::Error>(())
//! ```
//!
//! # Order, and non-blocking calls
//! A call takes its place in the team's order when its method is called, not when its future is
//! polled. The future borrows only the buffers and the operator. If those are `'static`,
//! [`Comm::spawn`](superstep_runtime::Comm::spawn) can run it: see [`lend`], [`lend_mut`],
//! [`InputBlocks::lent`] and [`OutputBlocks::lent`].
//!
//! # In place
//! An `input` of `None` is `MPI_IN_PLACE`: the input is taken from `output`. In a scatter it is the
//! root's `output` that is `None`. Ranks need not agree on working in place.
//!
//! # Counts, displacements and copies
//! Counts and displacements are in bytes, and displacements may have any order and leave gaps. The
//! data is copied on its way to or from an algorithm only in these cases:
//!
//! | Case | Copy |
//! |---|---|
//! | Blocks that do not follow one another in rank order, with `knomial` or `circulant` | All blocks, once |
//! | An all-to-all in place | All blocks, once |
//! | A reduce-scatter in place | The rank's result |
//!
//! Where only the root knows the counts, each block goes straight to or from the root.
//!
//! # Operators
//! A reduction takes any [`Combine`]: [`Elementwise`] for a Rust operator, [`InPlaceOperator`] for
//! MPI's kind, and [`WholeOperator`] for BSPlib's.
//!
//! # Errors
//! [`Error::Invalid`](superstep_runtime::Error::Invalid) for a root, length, count or displacement
//! that cannot be right, before any buffer is touched.
//! [`Error::Mismatch`](superstep_runtime::Error::Mismatch) if ranks disagree. Any error poisons the
//! team, as does dropping a call before it has ended.

mod blocks;
mod collective;
mod pointers;
pub mod tuning;

pub use blocks::{InputBlocks, OutputBlocks};
pub use collective::Collective;
pub use pointers::{lend, lend_mut};

pub use crate::grid::factors::complete_shape;
pub use crate::grid::packing::Packer;
pub use crate::grid::topology::{Cartesian, Dimension};
pub use crate::toolkit::{Combine, Elementwise, InPlaceOperator, WholeOperator};
use crate::tuning::tune_sync;
use superstep_runtime::raw::StartHook;

/// What every face passes to the runtime's `raw::start`, so that `sync` follows the job's tuning.
pub const START_HOOK: StartHook = StartHook(|team| Box::pin(tune_sync(team)));
