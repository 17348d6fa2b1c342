//! What a team has observed of its machine.

use serde::{Deserialize, Serialize};

use crate::model::ModelParameters;

/// Fields without a comment are those of [`ModelParameters`], and 0 where they were not observed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Observation {
    /// The seconds of an empty message, one way, between hosts if there are several.
    pub alpha: f64,
    /// The seconds of a byte on that way, sustained.
    pub beta: f64,
    pub overhead: f64,
    pub copy: f64,
    pub combine: f64,
    pub local_overhead: f64,
    pub local_copy: f64,
    pub view: f64,
    pub pull: f64,
    pub long_pull: f64,
}

impl Observation {
    /// What `model` says of the processors of a team on one host.
    pub(super) fn of_cores(model: &ModelParameters) -> Observation {
        let ModelParameters { combine, view, pull, long_pull, .. } = *model;
        Observation { combine, view, pull, long_pull, ..Observation::default() }
    }

    /// `assumed`, with what was observed of the processors in its place.
    pub(crate) fn correct(&self, mut assumed: ModelParameters) -> ModelParameters {
        for (seen, parameter) in [
            (self.overhead, &mut assumed.overhead),
            (self.copy, &mut assumed.copy),
            (self.combine, &mut assumed.combine),
            (self.local_overhead, &mut assumed.local_overhead),
            (self.local_copy, &mut assumed.local_copy),
            (self.view, &mut assumed.view),
            (self.pull, &mut assumed.pull),
            (self.long_pull, &mut assumed.long_pull),
        ] {
            if seen > 0.0 {
                *parameter = seen;
            }
        }
        assumed
    }
}
