//! How `bsprun -platform` learns how a program can be simulated, and hands over the network.

use std::fs::File;
use std::hint::black_box;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::transport::sim::Description;
use crate::{Error, Report, Result, sys};

/// Names the file that holds the encoded [`Description`].
pub(super) const VARIABLE: &str = "SUPERSTEP_SIMULATION";

/// A description that this user's other processes can read for as long as this lives. It is kept in
/// memory, so that no end of the launcher leaves a file behind.
pub struct SimulationRequest {
    _file: File,
    /// What the program must have in its environment.
    pub variable: (&'static str, PathBuf),
}

impl SimulationRequest {
    /// Offers `description`.
    pub fn new(description: &Description) -> io::Result<SimulationRequest> {
        let mut file = sys::memory_file("platform")?;
        file.write_all(&description.encode())?;
        Ok(SimulationRequest { variable: (VARIABLE, sys::path_of(&file)?), _file: file })
    }
}

/// Only `run` and `Bsp::join` may use these, so that they are in no executable that does not call them.
pub(crate) const RUN_MARKER: [u8; 32] = *b"superstep::run can be simulated\0";
pub(crate) const JOIN_MARKER: [u8; 32] = *b"Bsp::join needs a whole process\0";

/// Whether one process of a program can run all ranks. `holds` looks for bytes in its executable.
pub fn can_run_all_ranks(holds: impl Fn(&[u8]) -> bool) -> bool {
    // Kept backwards, or every executable with this function would hold them.
    const BACKWARDS: [[u8; 32]; 2] = {
        let mut markers = [RUN_MARKER, JOIN_MARKER];
        markers[0].reverse();
        markers[1].reverse();
        markers
    };
    let found = black_box(BACKWARDS).map(|mut marker| {
        marker.reverse();
        holds(&marker)
    });
    found == [true, false]
}

/// A program that a simulated rank starts is a real job of its own.
fn request_file() -> Option<std::ffi::OsString> {
    std::env::var_os(VARIABLE).filter(|_| !crate::job::member::helpers::is_helper())
}

/// The network that the launcher wants this process to simulate, if any. It also merges the
/// process's output, if that is asked for.
pub(crate) fn requested() -> Option<Result<Description>> {
    let bytes = std::fs::read(request_file()?).map_err(|error| {
        Error::Setup(Report::new(format_args!("cannot read the network in ${VARIABLE}: {error}")))
    });
    Some(bytes.and_then(|bytes| Description::decode(&bytes)).inspect(|description| {
        if description.merges_output {
            let _ = rustix::stdio::dup2_stderr(rustix::stdio::stdout());
        }
    }))
}
