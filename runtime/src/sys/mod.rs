//! What only Linux has, or only some processors.

mod clock;
pub(crate) mod copy;
mod descriptors;
mod memory;
mod poller;
mod process;
mod processors;
mod socket;
mod tcp_info;
mod thread;

pub(crate) use clock::*;
pub(crate) use descriptors::*;
pub(crate) use memory::*;
pub(crate) use poller::*;
pub(crate) use process::*;
pub(crate) use processors::*;
pub(crate) use socket::*;
pub(crate) use tcp_info::*;
pub(crate) use thread::*;
