//! Checks of C's arguments. An error is the cause, and names the argument as `bsp.h` does.

use std::ffi::{c_int, c_void};

#[inline]
pub fn size(name: &str, value: c_int) -> Result<usize, String> {
    usize::try_from(value).map_err(|_| negative(name, value))
}

#[inline]
pub fn process(name: &str, value: c_int, processes: usize) -> Result<usize, String> {
    let pid = usize::try_from(value).ok().filter(|&pid| pid < processes);
    pid.ok_or_else(|| out_of_range(name, value, processes))
}

/// Refuses NULL, unless no bytes are wanted of it.
#[inline]
pub fn present<T>(name: &str, pointer: *const T, length: usize) -> Result<(), String> {
    if pointer.is_null() && length > 0 { Err(null(name)) } else { Ok(()) }
}

/// # Safety
/// Unless it is NULL, `pointer` must be valid for `length` bytes while the slice is used.
#[inline]
pub unsafe fn bytes<'a>(
    name: &str,
    pointer: *const c_void,
    length: usize,
) -> Result<&'a [u8], String> {
    present(name, pointer, length)?;
    // SAFETY: it is not NULL, and the caller has promised the rest.
    Ok(if length == 0 {
        &[]
    } else {
        unsafe { std::slice::from_raw_parts(pointer.cast(), length) }
    })
}

/// # Safety
/// As for [`bytes`], and no other slice may overlap this one.
#[inline]
pub unsafe fn bytes_mut<'a>(
    name: &str,
    pointer: *mut c_void,
    length: usize,
) -> Result<&'a mut [u8], String> {
    present(name, pointer, length)?;
    if length == 0 {
        return Ok(&mut []);
    }
    // SAFETY: it is not NULL, and the caller has promised the rest.
    Ok(unsafe { std::slice::from_raw_parts_mut(pointer.cast(), length) })
}

/// Writes an output, unless the caller has passed NULL for it.
///
/// # Safety
/// Any other pointer must be valid.
#[inline]
pub unsafe fn write_output<T>(output: *mut T, value: T) {
    if !output.is_null() {
        // SAFETY: the caller has promised it.
        unsafe { output.write_unaligned(value) }
    }
}

#[cold]
fn negative(name: &str, value: c_int) -> String {
    format!("{name} is negative: {value}")
}

#[cold]
fn out_of_range(name: &str, value: c_int, processes: usize) -> String {
    format!("{name} {value} is out of range: the processes are 0 to {}", processes - 1)
}

#[cold]
pub fn null(name: &str) -> String {
    format!("{name} is NULL")
}

/// Memory that is aligned for any C type.
#[derive(Default)]
pub struct Aligned {
    chunks: Vec<AlignedChunk>,
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct AlignedChunk([u8; 16]);

impl Aligned {
    pub const ALIGNMENT: usize = align_of::<AlignedChunk>();

    pub fn zeroed(length: usize) -> Aligned {
        Aligned { chunks: vec![AlignedChunk([0; 16]); length.div_ceil(Self::ALIGNMENT)] }
    }

    pub fn start(&mut self) -> *mut u8 {
        self.chunks.as_mut_ptr().cast()
    }
}
