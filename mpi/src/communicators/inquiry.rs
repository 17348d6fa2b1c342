//! What a program may ask of a communicator.

use std::cell::Cell;
use std::ffi::c_int;

use crate::abi::{self, MPI_Comm, MPI_Group, MPI_Info};
use crate::failure::Result;
use crate::info;

pub fn comm_size(comm: MPI_Comm, size: &Cell<c_int>) -> Result {
    size.set(comm.get()?.local.len() as c_int);
    Ok(())
}

pub fn comm_rank(comm: MPI_Comm, rank: &Cell<c_int>) -> Result {
    rank.set(comm.get()?.rank() as c_int);
    Ok(())
}

pub fn comm_group(comm: MPI_Comm, group: &Cell<MPI_Group>) -> Result {
    comm.get()?.local_group().hand_out(group)
}

pub fn comm_test_inter(comm: MPI_Comm, flag: &Cell<c_int>) -> Result {
    flag.set(comm.get()?.is_inter().into());
    Ok(())
}

pub fn comm_remote_size(comm: MPI_Comm, size: &Cell<c_int>) -> Result {
    let comm = comm.get()?;
    comm.require_inter()?;
    size.set(comm.remote.len() as c_int);
    Ok(())
}

pub fn comm_remote_group(comm: MPI_Comm, group: &Cell<MPI_Group>) -> Result {
    let comm = comm.get()?;
    comm.require_inter()?;
    comm.remote_group().hand_out(group)
}

pub fn comm_compare(first: MPI_Comm, second: MPI_Comm, result: &Cell<c_int>) -> Result {
    let (one, other) = (first.get()?, second.get()?);
    let local = one.local_group().compare(&other.local_group());
    let remote = one.remote_group().compare(&other.remote_group());
    // The results are numbered from the most alike to the least.
    result.set(if first == second { abi::IDENT } else { local.max(remote).max(abi::CONGRUENT) });
    Ok(())
}

pub fn comm_set_info(comm: MPI_Comm, hints: MPI_Info) -> Result {
    comm.get()?;
    info::check_hints(hints)
}

/// The hints that are in use, which are none.
pub fn comm_get_info(comm: MPI_Comm, hints: &Cell<MPI_Info>) -> Result {
    comm.get()?;
    info::info_create(hints)
}
