//! The buffers that counts and displacements describe, one for each rank.

use std::ffi::c_int;

use crate::abi::MPI_Datatype;
use crate::arguments::{Address, Array};
use crate::datatypes::buffer::{Buffer, Given};
use crate::failure::Result;

/// `number` blocks like `first` that follow one another.
pub fn even(first: Given, number: usize) -> Result<Vec<Buffer>> {
    let first = first.check(1)?;
    Ok((0..number).map(|index| first.block(index)).collect())
}

/// Those of a call whose name ends in v. The displacements count elements.
pub fn varying(
    base: Address,
    counts: Array<c_int>,
    displacements: Array<c_int>,
    datatype: MPI_Datatype,
    number: usize,
) -> Result<Vec<Buffer>> {
    let blocks = counts.cells(number)?.iter().zip(displacements.cells(number)?);
    let block = |count, at: c_int| Ok(Buffer::new(base, count, datatype)?.displaced(at as isize));
    blocks.map(|(count, at)| block(count.get(), at.get())).collect()
}

/// Those of a call whose name ends in w. The displacements count bytes, and may be addresses.
pub fn typed<D: Copy + TryInto<isize> + 'static>(
    base: Address,
    counts: Array<c_int>,
    displacements: Array<D>,
    types: Array<MPI_Datatype>,
    number: usize,
) -> Result<Vec<Buffer>> {
    let (counts, displacements, types) =
        (counts.cells(number)?, displacements.cells(number)?, types.cells(number)?);
    let block = |index: usize| {
        let (count, offset) =
            (counts[index].get(), displacements[index].get().try_into().unwrap_or(0));
        // The type of an empty block is not looked at.
        if count == 0 {
            Ok(empty())
        } else {
            Buffer::new(base.offset(offset), count, types[index].get())
        }
    };
    (0..number).map(block).collect()
}

pub fn empty() -> Buffer {
    Buffer::relative(0, crate::abi::BYTE).ok().expect("no bytes are a buffer")
}
