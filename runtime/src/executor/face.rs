//! What the core leaves to the interface of each language.

use std::panic::Location;

use crate::common::Site;

/// How the program's language differs from others, as far as reports go.
#[derive(Clone, Copy, Debug)]
pub struct Face {
    /// Where the program is, given the Rust line that has called the runtime. `None` leaves the
    /// place out of reports. It may run under the rank's lock and on the progress thread, so it
    /// must neither block nor call the runtime.
    pub locate: fn(&'static Location<'static>) -> Option<Site>,
    /// Whether no other thread may make a call while one waits. Then a deadlock is certain, however
    /// many threads the process has.
    pub has_one_caller: fn() -> bool,
    /// Whether a message that nobody has received by the end is worth a warning.
    pub warns_of_unreceived: bool,
    /// Whether a profile gives the site of each call.
    pub profiles_sites: bool,
}

impl Face {
    pub(crate) const RUST: Face = Face {
        locate: |line| Some(line),
        has_one_caller: || false,
        warns_of_unreceived: true,
        profiles_sites: false,
    };
}
