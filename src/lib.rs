//! Run one program on many machines over plain TCP.

pub use superstep_collectives::prelude::*;
pub use superstep_collectives::{Aggregator, Replies, Using};
pub use superstep_runtime::{
    Area, AreaSet, Bsp, Call, Comm, Envelope, Error, Message, Pacing, Pod, Puts, Queue, Report,
    Request, Result, Signature, Ticket, join_window, run, testing,
};

/// What nearly every program needs: `use superstep::prelude::*;`.
pub mod prelude {
    pub use superstep_collectives::prelude::*;

    pub use crate::{Bsp, Comm};
}
