//! How `bsprun -platform` learns that a program can be simulated, and tells it to be.

use std::fs::File;
use std::hint::black_box;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::transport::sim::Description;
use crate::{Error, Report, Result, sys};

/// Names the file that holds the encoded [`Description`].
const VARIABLE: &str = "SUPERSTEP_SIMULATION";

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

/// Only `run` may use this. Being generic, it puts these bytes in no executable that does not call it.
pub(crate) const MARKER: [u8; 32] = *b"superstep::run can be simulated\0";

/// The bytes that an executable holds if it calls `run`.
pub fn marker() -> Vec<u8> {
    // Kept backwards, or every executable with this function would hold them.
    const BACKWARDS: [u8; 32] = {
        let mut bytes = MARKER;
        bytes.reverse();
        bytes
    };
    black_box(BACKWARDS).into_iter().rev().collect()
}

/// A program that a simulated rank starts is a real job of its own.
fn request_file() -> Option<std::ffi::OsString> {
    std::env::var_os(VARIABLE).filter(|_| !crate::job::member::helpers::is_helper())
}

/// The network that the launcher wants this process to simulate, if any.
pub(crate) fn requested() -> Option<Result<Description>> {
    let bytes = std::fs::read(request_file()?).map_err(|error| {
        Error::Setup(Report::new(format_args!("cannot read the network in ${VARIABLE}: {error}")))
    });
    Some(bytes.and_then(|bytes| Description::decode(&bytes)))
}

/// For the ways into a job other than `run`, which a program that holds the marker may yet take.
pub(crate) fn refuse_if_requested() -> Result<()> {
    match request_file() {
        Some(_) => Err(Error::Setup(Report::new(
            "-platform needs the program to join through `superstep::run`, which can run it once \
             for each rank",
        ))),
        None => Ok(()),
    }
}
