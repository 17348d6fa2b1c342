//! The names of communicators, datatypes and windows.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Mutex;

use superstep_c::job::lock;

use crate::abi::{self, MPI_Comm, MPI_Datatype, MPI_Win};
use crate::arguments::Array;
use crate::failure::Result;

#[derive(Default)]
pub struct Name(Mutex<Vec<u8>>);

impl Name {
    pub fn new(name: &str) -> Name {
        Name(Mutex::new(name.into()))
    }

    fn set(&self, name: &[u8]) -> Result {
        *lock(&self.0) = name.trim_ascii_end().to_vec();
        Ok(())
    }

    fn get(&self, name: Array<u8>, length: &Cell<c_int>) -> Result {
        length.set(name.write_text(&lock(&self.0), abi::MAX_OBJECT_NAME)?);
        Ok(())
    }
}

pub fn comm_set_name(comm: MPI_Comm, name: &[u8]) -> Result {
    comm.get()?.name.set(name)
}

pub fn comm_get_name(comm: MPI_Comm, name: Array<u8>, length: &Cell<c_int>) -> Result {
    comm.get()?.name.get(name, length)
}

pub fn type_set_name(datatype: MPI_Datatype, name: &[u8]) -> Result {
    datatype.get()?.name.set(name)
}

pub fn type_get_name(datatype: MPI_Datatype, name: Array<u8>, length: &Cell<c_int>) -> Result {
    datatype.get()?.name.get(name, length)
}

pub fn win_set_name(win: MPI_Win, name: &[u8]) -> Result {
    win.get()?.name.set(name)
}

pub fn win_get_name(win: MPI_Win, name: Array<u8>, length: &Cell<c_int>) -> Result {
    win.get()?.name.get(name, length)
}
