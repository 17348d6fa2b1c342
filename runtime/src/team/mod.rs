//! Teams: `Comm`, its calls and their futures.

pub(crate) mod call;
pub(crate) mod comm;
pub(crate) mod futures;
pub(crate) mod nonblocking;
pub(crate) mod shared;
pub(crate) mod transfer;
pub(crate) mod window;
