//! The table of algorithms, the cost model and the tuner, for Superstep's commands and tests. Like
//! the rest of [`raw`](super), none of it is promised to users.
//!
//! | To | See |
//! |---|---|
//! | Describe a call and a team | [`Case`], [`Layout`] |
//! | List algorithms and predict their times | [`Operation::algorithms`], [`candidates`], [`cheapest`], [`Choice::cost`] |
//! | Ask what a call would run | [`choice_for`], [`known_parameters`], [`SyncChoice::of`] |
//! | Measure the network, or time algorithms | [`observe_now`], [`search_now`], [`Trial`] |
//! | Read settings and tuning files | [`Settings`], [`read_file`], [`save_file`] |

pub use crate::api::Trial;
pub use crate::machine::{Observation, observe};
pub use crate::model::{Case, Layout, ModelParameters, Operation, Order};
pub use crate::table::{Choice, TableEntry, candidates, cheapest};
pub use crate::toolkit::InFlight;
pub use crate::tuning::file::{Contents, Missing, check_savable, read_file, save_file};
pub use crate::tuning::rank_cache::TOPIC;
pub use crate::tuning::search::SearchResult;
pub use crate::tuning::settings::{
    EXPLAIN, FILE, OUTPUT, SEARCH, Settings, TEXT, operation_names, parse_algorithm, parse_seconds,
};
pub use crate::tuning::size::{parse_size, show_size, show_time};
pub use crate::tuning::sync::{SYNC, SyncChoice};
pub use crate::tuning::{
    Choosing, InheritedTuning, choice_for, choose, known_parameters, observe_now, search_now,
};
