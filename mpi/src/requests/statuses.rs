//! Reading and setting what a status hides.

use std::cell::Cell;
use std::ffi::c_int;

use crate::abi::{self, MPI_Count, MPI_Datatype, Status};
use crate::arguments::{Statuses, int_or_undefined, natural};
use crate::failure::Result;

pub fn get_count(status: Status, datatype: MPI_Datatype, count: &Cell<c_int>) -> Result {
    let (length, size) = (status.length(), datatype.get()?.size());
    let is_whole = length.is_multiple_of(size);
    count.set(if is_whole { int_or_undefined(length / size.max(1)) } else { abi::UNDEFINED });
    Ok(())
}

pub fn get_elements(status: Status, datatype: MPI_Datatype, count: &Cell<c_int>) -> Result {
    count
        .set(datatype.get()?.elements_in(status.length()).map_or(abi::UNDEFINED, int_or_undefined));
    Ok(())
}

pub fn get_elements_x(status: Status, datatype: MPI_Datatype, count: &Cell<MPI_Count>) -> Result {
    let elements = datatype.get()?.elements_in(status.length());
    count.set(elements.map_or(abi::UNDEFINED as MPI_Count, usize::cast_signed));
    Ok(())
}

pub fn test_cancelled(status: Status, flag: &Cell<c_int>) -> Result {
    flag.set(status.is_cancelled().into());
    Ok(())
}

pub fn status_set_cancelled(status: Statuses, flag: c_int) -> Result {
    status.set(status.read()?.with_cancelled(flag != 0));
    Ok(())
}

pub fn status_set_elements(status: Statuses, datatype: MPI_Datatype, count: c_int) -> Result {
    status_set_elements_x(status, datatype, count as MPI_Count)
}

pub fn status_set_elements_x(status: Statuses, datatype: MPI_Datatype, count: MPI_Count) -> Result {
    let length = datatype.get()?.bytes_of(natural(count, "the count", abi::ERR_COUNT)?);
    status.set(status.read()?.with_length(length));
    Ok(())
}
