//! Teams: `Comm`, its calls and their futures.

pub(crate) mod call;
pub(crate) mod comm;
mod events;
mod futures;
mod hosts;
pub(crate) mod nonblocking;
pub(crate) mod publications;
mod requests;
pub(crate) mod shared;
pub(crate) mod step;
pub(crate) mod transfer;
mod values;
pub(crate) mod window;
