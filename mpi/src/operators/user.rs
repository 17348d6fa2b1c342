//! The program's own operators, which want their operands laid out as their datatype says.

use std::ffi::c_int;

use superstep_runtime::raw::Scattered;

use crate::abi::MPI_User_function;
use crate::arguments::Address;
use crate::datatypes::Datatype;
use crate::datatypes::buffer::Buffer;
use crate::failure::end_job;
use crate::handles::Ref;

/// About how many bytes are unpacked for one call of the function.
const PIECE: usize = 32 << 10;

/// Calls `function` on `count` elements of `datatype`.
pub fn call(
    function: MPI_User_function,
    input: Address,
    inout: Address,
    count: usize,
    datatype: &Ref<Datatype>,
) {
    // SAFETY: it is the program's own function.
    unsafe { function(input, inout, &mut (count as c_int), &mut datatype.handle()) };
}

/// Sets `right = left ⊕ right`, where both are whole elements of `datatype`, packed.
pub fn apply(function: MPI_User_function, datatype: &Ref<Datatype>, left: &[u8], right: &mut [u8]) {
    let (size, first) = (datatype.size(), datatype.map.true_bounds().start);
    let origin = |bytes: *const [u8]| Address::of(bytes).offset(-first);
    let is_aligned = |bytes: &[u8]| bytes.as_ptr().addr().is_multiple_of(datatype.alignment);
    let is_laid_out = datatype.is_dense && is_aligned(left) && is_aligned(right);
    let spacing = size.max(datatype.map.extent().unsigned_abs());
    let most = if is_laid_out { c_int::MAX as usize } else { PIECE.div_ceil(spacing) };
    let piece = most.saturating_mul(size);
    let mut scratch = [Vec::new(), Vec::new()];
    for (left, right) in left.chunks(piece).zip(right.chunks_mut(piece)) {
        let count = left.len() / size;
        if is_laid_out {
            call(function, origin(left), origin(std::ptr::from_mut(right)), count, datatype);
            continue;
        }
        let input = lay_out(left, datatype, &mut scratch[0]);
        let inout = lay_out(right, datatype, &mut scratch[1]);
        call(function, input.address, inout.address, count, datatype);
        inout.pack(0, right);
    }
}

/// Unpacks `bytes` into `memory`, at an address that is aligned as a program's own would be.
fn lay_out(bytes: &[u8], datatype: &Ref<Datatype>, memory: &mut Vec<u128>) -> Buffer {
    let (count, length) = (bytes.len() / datatype.size(), bytes.len());
    let mut buffer = Buffer { address: Address::NULL, count, datatype: datatype.clone(), length };
    // An operator that assigns whole structs also writes their padding.
    let (hull, word) = (buffer.hull(), size_of::<u128>() as i128);
    let (lower, extent) = (datatype.map.lower_bound() as i128, datatype.map.extent() as i128);
    let start = hull.start.min(lower).div_euclid(word);
    let end = hull.end.max(lower + count as i128 * extent).div_euclid(word) + 1;
    if memory.len() < (end - start) as usize {
        let words = (end - start) as usize;
        *memory = bytemuck::allocation::try_zeroed_vec(words).unwrap_or_else(|()| {
            let cause = "its datatype spans too much memory for an operand to be laid out";
            end_job("the program's operator", cause)
        });
    }
    buffer.address = Address::of(memory.as_mut_ptr()).offset((-start * word) as isize);
    buffer.unpack(0, bytes);
    buffer
}
