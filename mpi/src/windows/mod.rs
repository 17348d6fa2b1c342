//! Windows with fences. A window is one registered area in supersteps of its own, and a fence ends
//! a superstep.

pub mod access;
mod accumulation;
pub mod life_cycle;

use std::ffi::c_int;
use std::sync::Mutex;

use superstep_runtime::Comm;
use superstep_runtime::raw::{Slot, Supersteps};

use crate::abi::MPI_Aint;
use crate::arguments::Address;
use crate::attributes::Attributes;
use crate::datatypes::buffer::Buffer;
use crate::errors::handlers::HandlerCell;
use crate::handles::{Shared, kind, table};
use crate::names::Name;

pub struct Window {
    team: Comm,
    pub base: Address,
    /// By rank.
    parts: Vec<Part>,
    pub flavor: c_int,
    /// `None` once it has been freed.
    epoch: Mutex<Option<Epoch>>,
    pub handler: HandlerCell,
    pub name: Name,
    pub attributes: Attributes,
}

/// One rank's memory, with the types that the attributes have.
pub struct Part {
    pub size: MPI_Aint,
    pub unit: c_int,
}

struct Epoch {
    steps: Supersteps,
    area: Slot,
    /// A fence has allowed accesses.
    is_open: bool,
    has_accesses: bool,
    fetched: Vec<access::Fetched>,
    /// The buffers of the accumulates that read as well.
    results: Vec<Buffer>,
}

kind!(Window, WIN_NULL, "window", ERR_WIN);

impl Shared for Window {
    table!(Window);
}

impl Window {
    pub fn own_part(&self) -> &Part {
        &self.parts[self.team.rank()]
    }
}
