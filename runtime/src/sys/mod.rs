//! The calls that only Linux has.

mod descriptors;
mod poller;
mod process;
mod socket;
mod thread;

pub(crate) use descriptors::*;
pub(crate) use poller::*;
pub(crate) use process::*;
pub(crate) use socket::*;
pub(crate) use thread::*;
