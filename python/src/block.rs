//! Memory that the runtime fills, and that Python then reads where it lies.

use std::ffi::c_int;
use std::ops::Range;

use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyMemoryView, PySlice};

/// Bytes that are reached only by pointer. `malloc` aligns them for any of NumPy's types.
pub struct Memory {
    _owner: Vec<u8>,
    address: usize,
    pub length: usize,
}

impl From<Vec<u8>> for Memory {
    fn from(mut bytes: Vec<u8>) -> Memory {
        Memory {
            address: bytes.as_mut_ptr().expose_provenance(),
            length: bytes.len(),
            _owner: bytes,
        }
    }
}

impl Memory {
    pub fn zeroed(length: usize) -> PyResult<Memory> {
        let lack = |()| PyMemoryError::new_err(format!("there is no memory for {length} bytes"));
        bytemuck::try_zeroed_vec(length).map(Memory::from).map_err(lack)
    }

    pub fn copy_of(bytes: &[u8]) -> PyResult<Memory> {
        let mut memory = Memory::zeroed(bytes.len())?;
        memory.bytes_mut().copy_from_slice(bytes);
        Ok(memory)
    }

    pub fn pointer(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: it owns them.
        unsafe { std::slice::from_raw_parts(self.pointer(), self.length) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: it owns them.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(), self.length) }
    }

    /// A writable `memoryview` that owns it.
    pub fn into_view(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        PyMemoryView::from(Bound::new(py, Block(self))?.as_any()).map(Bound::into_any)
    }
}

pub fn part<'py>(view: &Bound<'py, PyAny>, range: Range<usize>) -> PyResult<Bound<'py, PyAny>> {
    view.get_item(PySlice::new(view.py(), range.start as isize, range.end as isize, 1))
}

#[pyclass(frozen, name = "_Block", module = "superstep._native")]
struct Block(Memory);

#[pymethods]
impl Block {
    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let (start, length) = (this.get().0.pointer().cast(), this.get().0.length as isize);
        // SAFETY: the view holds the block, which owns the bytes.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, length, 0, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}
