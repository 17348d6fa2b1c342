//! Run one program on many machines over plain TCP: BSP supersteps, messages and collectives.
//!
//! A program is an async closure that [`run`] calls on every rank. `bsprun -npes 4 PROGRAM` starts
//! four; started alone, the program is a job of one rank.
//!
//! ```
//! use superstep::prelude::*;
//!
//! superstep::run(async |bsp| {
//!     let inbox = bsp.register(vec![0u64]);
//!     bsp.put(bsp.next(), inbox, 0, &[1]);
//!     bsp.sync().await?;
//!
//!     let mut ranks = [bsp[inbox][0]];
//!     bsp.allreduce(&mut ranks, Sum).await?;
//!     assert_eq!(ranks[0], bsp.size() as u64);
//!     Ok(())
//! })?;
//! # Ok::<(), superstep::Error>(())
//! ```
//!
//! | For | See |
//! |---|---|
//! | Areas, puts, gets, queues and `sync` | [`Bsp`] |
//! | Sends, receives and teams | [`Comm`] |
//! | Broadcast, reductions, scans and exchanges | [`Collectives`] |
//! | Floods of small messages | [`Aggregator`] |
//! | Tests on several processes, or on a simulated network | [`testing`] |
//!
//! The feature `cli`, which is on by default, builds the commands. The library does not need it.

#[cfg(doctest)]
mod manual;

pub use superstep_collectives::prelude::*;
pub use superstep_collectives::{Aggregator, Parameters, Replies, Using};
pub use superstep_runtime::{
    Area, AreaSet, Bsp, Call, Comm, Envelope, Error, Message, Pacing, Pod, Puts, Queue, Readable,
    Report, Request, Result, Signature, Ticket, join_window, run, testing,
};

/// What nearly every program needs: `use superstep::prelude::*;`.
pub mod prelude {
    pub use superstep_collectives::prelude::*;

    pub use crate::{Bsp, Comm};
}
