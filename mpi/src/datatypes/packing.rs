//! `MPI_Pack` and `MPI_Unpack`. Packed data is the bytes as they are sent.

use std::cell::Cell;
use std::ffi::c_int;

use superstep_runtime::raw::Scattered;

use super::buffer::Buffer;
use crate::abi::{self, MPI_Comm, MPI_Datatype};
use crate::arguments::{Address, int_or_undefined, natural};
use crate::failure::{Result, ensure};

/// The next `length` of the `size` packed bytes at `start`. It moves `position` past them.
fn take(start: Address, size: c_int, position: &Cell<c_int>, length: usize) -> Result<Buffer> {
    let size = natural(size, "the size of the packed buffer", abi::ERR_COUNT)?;
    let from = natural(position.get(), "the position", abi::ERR_ARG)?;
    ensure!(
        from + length <= size,
        ERR_TRUNCATE,
        "{length} bytes from position {from} on do not fit in {size}"
    );
    let bytes = Buffer::new(start, length as c_int, abi::BYTE)?.displaced(from.cast_signed());
    position.set((from + length) as c_int);
    Ok(bytes)
}

pub fn pack(
    input: Address,
    count: c_int,
    datatype: MPI_Datatype,
    output: Address,
    size: c_int,
    position: &Cell<c_int>,
    comm: MPI_Comm,
) -> Result {
    comm.get()?;
    let input = Buffer::new(input, count, datatype)?;
    input.pack(
        0,
        take(output, size, position, input.length)?.lend_mut().expect("bytes are one run"),
    );
    Ok(())
}

pub fn unpack(
    input: Address,
    size: c_int,
    position: &Cell<c_int>,
    output: Address,
    count: c_int,
    datatype: MPI_Datatype,
    comm: MPI_Comm,
) -> Result {
    comm.get()?;
    let mut output = Buffer::new(output, count, datatype)?;
    output
        .unpack(0, take(input, size, position, output.length)?.lend().expect("bytes are one run"));
    Ok(())
}

pub fn pack_size(
    count: c_int,
    datatype: MPI_Datatype,
    comm: MPI_Comm,
    size: &Cell<c_int>,
) -> Result {
    comm.get()?;
    let count = natural(count, "the count", abi::ERR_COUNT)?;
    size.set(int_or_undefined(count.saturating_mul(datatype.get()?.size())));
    Ok(())
}
