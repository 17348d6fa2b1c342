//! The calls that only Linux has.

mod clock;
mod descriptors;
mod lock;
pub(crate) mod memory;
mod poller;
mod process;
mod processors;
mod socket;
mod tcp_info;
mod thread;

pub(crate) use clock::*;
pub(crate) use descriptors::*;
pub(crate) use lock::*;
pub(crate) use memory::*;
pub(crate) use poller::*;
pub(crate) use process::*;
pub(crate) use processors::*;
pub(crate) use socket::*;
pub(crate) use tcp_info::*;
pub(crate) use thread::*;
