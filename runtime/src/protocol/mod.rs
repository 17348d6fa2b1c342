//! Messages: tagged, ordered for each pair of ranks, and flow-controlled, within a team.
//!
//! A sender pays with credit for payload that no receive has matched, and the receiver gives the
//! credit back on the match. Without enough credit a message is announced, and its bytes follow
//! once it is matched or the credit has returned. Only payload ever waits, so a rank can always
//! read every link to its end in bounded memory.

pub(crate) mod engine;
pub(crate) mod frame;
pub(crate) mod incoming;
pub(crate) mod ledger;
pub(crate) mod matching;
pub(crate) mod operation;
pub(crate) mod outbox;
pub(crate) mod peer;
pub(crate) mod receiving;
pub(crate) mod sending;
pub(crate) mod shortcut;
