//! Point-to-point messages.

pub mod buffered;
pub mod exchanges;
pub mod probes;
pub mod receives;
pub mod sends;
pub mod transfer;
