//! What travels from a recorder to the writer. A piece is the rank's number, then records.

use postcard::fixint;
use serde::{Deserialize, Serialize};

/// Times are nanoseconds since the rank began to record. Long numbers have a fixed width, which is
/// quicker to write and to read.
#[derive(Serialize, Deserialize)]
pub(super) enum Record<'a> {
    /// A rank's first record.
    Rank {
        ranks: usize,
        host: &'a str,
        simulated: bool,
    },
    Machine(Calibration),
    /// Of the records that follow.
    Label(&'a str),
    /// Of the next slice.
    Site(&'a str),
    Compute {
        #[serde(with = "fixint::le")]
        start: u64,
        #[serde(with = "fixint::le")]
        end: u64,
    },
    Slice(#[serde(borrow)] Slice<'a>),
    /// The bytes sent to each rank since the last such record.
    Traffic {
        time: u64,
        sent: Vec<(usize, u64)>,
    },
    Failure {
        time: u64,
        error: &'a str,
    },
}

/// The BSP model's parameters, in seconds and seconds a byte.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Calibration {
    pub(super) l: f64,
    pub(super) g: f64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum SliceKind {
    Superstep,
    Collective,
    Wait,
}

/// A call from its beginning to its end, or to the job's failure.
#[derive(Serialize, Deserialize)]
pub(super) struct Slice<'a> {
    pub(super) kind: SliceKind,
    pub(super) name: &'a str,
    /// 0 for the program's own course. The slices of one lane never overlap.
    pub(super) lane: usize,
    #[serde(with = "fixint::le")]
    pub(super) start: u64,
    #[serde(with = "fixint::le")]
    pub(super) duration: u64,
    /// With `number`, it identifies the call on all ranks.
    #[serde(with = "fixint::le")]
    pub(super) team: u64,
    #[serde(with = "fixint::le")]
    pub(super) number: u32,
    pub(super) team_size: usize,
    #[serde(with = "fixint::le")]
    pub(super) superstep: u64,
    /// The computation since the last superstep or collective.
    #[serde(with = "fixint::le")]
    pub(super) computed: u64,
    pub(super) bytes_out: u64,
    pub(super) bytes_in: u64,
    pub(super) is_finished: bool,
}
