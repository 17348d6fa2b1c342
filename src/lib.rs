//! Run one program on many machines over plain TCP: BSP supersteps, messages and collectives.
//!
//! A program is an async closure that [`run`] calls on every *rank*, a process with memory of its own.
//! `bsprun -npes 4 PROGRAM` starts four; started alone, the program is a job of one rank. Ranks share
//! data in three ways, which mix freely:
//!
//! ```
//! use superstep::prelude::*;
//!
//! superstep::run(async |bsp| {
//!     // A superstep: puts into other ranks' areas take effect when all ranks sync.
//!     let inbox = bsp.register(vec![0u64]);
//!     bsp.put(bsp.next(), inbox, 0, &[1]);
//!     bsp.sync().await?;
//!
//!     // A collective: all ranks make the same call.
//!     let mut ranks = [bsp[inbox][0]];
//!     bsp.allreduce(&mut ranks, Sum).await?;
//!     assert_eq!(ranks[0], bsp.size() as u64);
//!
//!     // A message: one rank sends, and another receives.
//!     bsp.send_value(bsp.next(), 0, "hello").await?;
//!     let (_, greeting) = bsp.recv_value::<String>(bsp.previous(), 0).await?;
//!     assert_eq!(greeting, "hello");
//!     Ok(())
//! })?;
//! # Ok::<(), superstep::Error>(())
//! ```
//!
//! If a rank fails, or all wait for one another, the job ends with an [`Error`] that names the rank
//! and the line.
//!
//! | For | See |
//! |---|---|
//! | Areas, puts, gets, queues and `sync` | [`Bsp`] |
//! | Messages and teams; code that cannot be `async` | [`Comm`]; [`Comm::block_on`] |
//! | Broadcast, reductions, scans and exchanges | [`Collectives`] |
//! | Arrays on a grid of ranks | [`Grid`], [`Distribution`], [`Halo`] |
//! | Floods of small messages | [`Aggregator`] |
//! | Errors of your own | [`try_run`] |
//! | Tests on several processes, or on a simulated network | [`testing`] |
//!
//! The features `complex`, `half` and `ndarray` add those types. `cli`, which is on by default, builds
//! the commands; the library does not need it.

#[cfg(doctest)]
mod manual;

pub use superstep_collectives::prelude::*;
pub use superstep_collectives::{
    Aggregator, Distribution, Grid, Halo, Parameters, Replies, Stencil, Using,
};
pub use superstep_runtime::{
    Area, AreaSet, Bsp, Call, Comm, Envelope, Error, Message, Pacing, Pod, Puts, Queue, Readable,
    Report, Request, Result, Signature, Ticket, join_window, run, testing, try_run,
};

/// What nearly every program needs: `use superstep::prelude::*;`.
pub mod prelude {
    pub use superstep_collectives::prelude::*;

    pub use crate::{Bsp, Comm};
}
