//! The byte-level API on which Superstep's faces are built: the collectives, the C library, and the
//! interfaces of other languages.
//!
//! **None of it is promised.** It changes with its users in any release. Programs use the crate
//! `superstep`.
//!
//! | To | Use |
//! |---|---|
//! | Join a job, and choose how reports speak | [`join`] with a [`Face`], then [`start`] |
//! | Send and receive | [`post_send`], [`post_receive`], and the [`RawRequest`] that they give |
//! | The same, with bytes that do not lie in a row | [`Scattered`], [`post_scattered_send`], [`post_scattered_receive`] |
//! | Look at a message first | [`probe`], [`wait_for_message`], [`claim`], [`wait_and_claim`] |
//! | In a collective, write once for many readers | [`publish`], [`view`], [`flush`]; [`Step`] |
//! | Put, get and sync | [`Supersteps`] |
//! | Wait, on any number of threads | [`block_on`], [`block_until`] |
//! | Start jobs and talk to their ranks | [`control`], [`simulation`] |
//!
//! A face translates arguments and errors. It names its own calls, and decides what an error does
//! to the process. All that can wait is a future, so it also runs on a simulated network.
//!
//! ```
//! use superstep_runtime::raw::{self, Completion, SendMode, Span};
//!
//! superstep_runtime::run(async |team| {
//!     let mut buffer = [0u8; 64];
//!     // SAFETY: both buffers outlive the requests, and are left alone meanwhile.
//!     let (receive, send) = unsafe {
//!         let receive = raw::post_receive(team, "my_recv", None, None, Span::from(&mut buffer[..]))?;
//!         (receive, raw::post_send(team, "my_send", 0, 7, Span::from(&b"hello"[..]), SendMode::Eager)?)
//!     };
//!     send.wait()?;
//!     let Completion::Received(envelope) = receive.wait()? else { unreachable!() };
//!     assert_eq!((envelope.tag, &buffer[..envelope.length]), (7, &b"hello"[..]));
//!     Ok(())
//! })?;
//! # Ok::<(), superstep_runtime::Error>(())
//! ```

pub mod control;
mod probes;
mod rank;
mod requests;
pub mod simulation;
mod supersteps;
mod tickets;
mod transfers;

pub use self::probes::{ClaimedMessage, claim, probe, wait_and_claim, wait_for_message};
pub use self::rank::{
    CommInternals, abandon_job, block_on, block_until, check_spawned, fail_rank, has_failed, join,
    poll_links, profile_wait, progress_in_background, supersteps_ended, supersteps_of, team_of,
};
pub use self::requests::{
    Completion, RawRequest, SendMode, post_receive, post_scattered_receive, post_scattered_send,
    post_send, wait_for_any,
};
pub use self::supersteps::*;
pub use self::tickets::{Ticket, begin_receive, begin_send};
pub use self::transfers::{element_of, receive, receive_at, receive_at_most, receive_owned, send};
pub use crate::common::Site;
pub use crate::common::copy::{Copier, copy};
pub use crate::common::roster::{Host, Roster};
pub use crate::common::sorting;
pub use crate::common::span::Span;
pub use crate::diagnose::profile::writer::{PROFILE_VERSION, ProfileWriter};
pub use crate::diagnose::profile::{DEFAULT_PROFILE, PROFILE_SETTING};
pub use crate::executor::face::Face;
pub use crate::job::protocol::Preferences;
pub use crate::job::start::{StartHook, start};
pub use crate::protocol::credit::{credit_window, widened_credit_window};
pub use crate::protocol::element::Element;
pub use crate::protocol::publishing::LONGEST_PUBLICATION;
pub use crate::protocol::scattered::Scattered;
pub use crate::team::call::allow_lasting_loans;
pub use crate::team::publications::{
    View, flush, publish, publish_parts, shorten_lead, view, view_part,
};
pub use crate::team::step::{Arrivals, Step};
pub use crate::transport::shm::lending::SHORTEST_LOAN;
