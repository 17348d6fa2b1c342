//! Arrays and other buffers, as the bytes that the runtime takes.

use std::ops::Range;

use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use superstep_collectives::raw::{Packer, lend, lend_mut};

use crate::block::Memory;
use crate::dtype::Dtype;
use crate::errors::{invalid, wrong_type};

/// Contiguous memory that has no buffer protocol, such as a tensor's. It keeps its owner alive.
#[pyclass(frozen, name = "_Lent", module = "superstep._native")]
pub struct Lent {
    _owner: Py<PyAny>,
    address: usize,
    length: usize,
    item_size: usize,
    dtype: Dtype,
}

#[pymethods]
impl Lent {
    #[new]
    fn new(owner: Py<PyAny>, address: usize, length: usize, item_size: usize, dtype: &str) -> Lent {
        Lent { _owner: owner, address, length, item_size, dtype: Dtype::named(dtype) }
    }
}

/// While it lives, the array is neither freed nor resized. Dropping it takes the GIL.
pub struct Array {
    /// `None` for a [`Lent`].
    buffer: Option<PyUntypedBuffer>,
    pub object: Py<PyAny>,
    address: usize,
    /// In bytes.
    pub length: usize,
    pub item_size: usize,
    pub dtype: Dtype,
    /// The elements in row-major order, if they do not lie so or may change under the call.
    copy: Option<Memory>,
}

impl Array {
    pub fn to_read(object: &Bound<'_, PyAny>) -> PyResult<Array> {
        if let Ok(lent) = object.cast_exact::<Lent>() {
            let &Lent { address, length, item_size, dtype, .. } = lent.get();
            let object = object.clone().unbind();
            return Ok(Array {
                buffer: None,
                object,
                address,
                length,
                item_size,
                dtype,
                copy: None,
            });
        }
        let buffer = export(object)?;
        let (length, item_size) = (buffer.len_bytes(), buffer.item_size().max(1));
        let dtype = Dtype::of_format(buffer.format().to_bytes(), item_size).ok_or_else(|| {
            PyTypeError::new_err(
                "an array of Python objects can go only by the calls that end in _object",
            )
        })?;
        if buffer.suboffsets().is_some() {
            return Err(wrong_type("its rows must not be reached through pointers", object));
        }
        let (address, is_packed) = (buffer.buf_ptr().expose_provenance(), buffer.is_c_contiguous());
        let (buffer, object) = (Some(buffer), object.clone().unbind());
        let mut array = Array { buffer, object, address, length, item_size, dtype, copy: None };
        if !is_packed {
            array.copy = Some(Memory::zeroed(length)?);
            array.refresh();
        }
        Ok(array)
    }

    pub fn to_write(object: &Bound<'_, PyAny>) -> PyResult<Array> {
        let array = Array::to_read(object)?;
        if array.buffer.as_ref().is_some_and(PyUntypedBuffer::readonly) {
            return Err(invalid("the array is read-only, but the call writes to it"));
        }
        Ok(array)
    }

    /// For the root of a broadcast, which some algorithms write its own bytes to.
    pub fn make_writable(&mut self) -> PyResult<()> {
        if self.buffer.as_ref().is_some_and(PyUntypedBuffer::readonly) {
            self.detach()
        } else {
            Ok(())
        }
    }

    pub fn has_copy(&self) -> bool {
        self.copy.is_some()
    }

    pub fn shape(&self) -> &[usize] {
        self.buffer.as_ref().map_or(&[], PyUntypedBuffer::shape)
    }

    pub fn require_dtype(&self, other: &Array, what: &str) -> PyResult<()> {
        if (self.dtype, self.item_size) == (other.dtype, other.item_size) {
            return Ok(());
        }
        let (own, theirs) = (self.describe_dtype(), other.describe_dtype());
        Err(PyTypeError::new_err(format!("the array has the dtype {own}, but {what} has {theirs}")))
    }

    fn describe_dtype(&self) -> String {
        match self.dtype {
            Dtype::Other => format!("of {} bytes", self.item_size),
            known => known.name().to_owned(),
        }
    }

    pub fn pointer(&self) -> *mut u8 {
        let own = || std::ptr::with_exposed_provenance_mut(self.address);
        self.copy.as_ref().map_or_else(own, Memory::pointer)
    }

    fn addresses(&self) -> Range<usize> {
        self.pointer().addr()..self.pointer().addr() + self.length
    }

    pub fn overlaps(&self, other: &Array) -> bool {
        let (ours, theirs) = (self.addresses(), other.addresses());
        ours.start.max(theirs.start) < ours.end.min(theirs.end)
    }

    /// Makes it an input that writes to the array do not change.
    pub fn detach(&mut self) -> PyResult<()> {
        // SAFETY: the slice is used only here.
        self.copy = Some(Memory::copy_of(unsafe { self.bytes() })?);
        Ok(())
    }

    /// # Safety
    /// The slice must not outlive `self`, which may move.
    pub unsafe fn bytes<'a>(&self) -> &'a [u8] {
        // SAFETY: the export keeps the memory. Threads that write to it meanwhile are the program's fault.
        unsafe { lend(self.pointer(), self.length) }
    }

    /// # Safety
    /// As for [`bytes`](Array::bytes). It must be writable, and overlap
    /// no other slice.
    pub unsafe fn bytes_mut<'a>(&self) -> &'a mut [u8] {
        // SAFETY: as above.
        unsafe { lend_mut(self.pointer(), self.length) }
    }

    /// Brings any copy up to date.
    pub fn refresh(&self) {
        self.copy_runs::<true>();
    }

    /// Writes any copy to the array, which must be writable.
    pub fn write_back(&self) {
        self.copy_runs::<false>();
    }

    fn copy_runs<const PACKS: bool>(&self) {
        let (Some(copy), Some(buffer)) = (&self.copy, &self.buffer) else { return };
        let mut loops =
            Vec::from_iter(buffer.shape().iter().copied().zip(buffer.strides().iter().copied()));
        let mut run = self.item_size;
        while let Some((count, _)) =
            loops.pop_if(|&mut (count, stride)| count == 1 || stride == run as isize)
        {
            run *= count;
        }
        // SAFETY: the runs are the exporter's elements, and the copy has as many bytes.
        let mut packer = unsafe { Packer::<PACKS>::new(copy.pointer()) };
        packer.nested_runs(buffer.buf_ptr().cast(), run, &loops);
    }
}

fn export(object: &Bound<'_, PyAny>) -> PyResult<PyUntypedBuffer> {
    PyUntypedBuffer::get(object).or_else(|error| {
        if error.is_instance_of::<PyTypeError>(object.py()) {
            let wanted = "this call takes an array or another buffer; those that end in _object take any value";
            return Err(wrong_type(wanted, object));
        }
        // An array of no dimensions has no shape to export.
        let flat = object.call_method1("reshape", (1,));
        flat.and_then(|flat| PyUntypedBuffer::get(&flat)).map_err(|_| error)
    })
}
