//! Error codes, and the handlers that get them.

pub mod codes;
pub mod handlers;
