//! Arrays and other buffers, as the bytes that the runtime takes.

use std::ops::Range;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use superstep_collectives::raw::{Packer, lend, lend_mut};

use crate::block::Memory;
use crate::buffer::Buffer;
use crate::dtype::Dtype;
use crate::errors::invalid;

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
    buffer: Option<Buffer>,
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
        let buffer = Buffer::of(object)?;
        let (length, item_size) = (buffer.length(), buffer.item_size());
        let dtype = Dtype::of_format(buffer.format(), item_size).ok_or_else(|| {
            PyTypeError::new_err(
                "an array of Python objects can go only by the calls that end in _object",
            )
        })?;
        let (address, is_packed) = (buffer.start().expose_provenance(), buffer.run().1 == 0);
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
        if array.buffer.as_ref().is_some_and(Buffer::is_read_only) {
            return Err(invalid("the array is read-only or a scalar, but the call writes to it"));
        }
        Ok(array)
    }

    /// For the root of a broadcast, which some algorithms write its own bytes to.
    pub fn make_writable(&mut self) -> PyResult<()> {
        if self.buffer.as_ref().is_some_and(Buffer::is_read_only) { self.detach() } else { Ok(()) }
    }

    pub fn has_copy(&self) -> bool {
        self.copy.is_some()
    }

    pub fn shape(&self) -> &[usize] {
        self.buffer.as_ref().map_or(&[], Buffer::shape)
    }

    /// The format of a dtype that has no name here.
    pub fn other_format(&self) -> &[u8] {
        self.buffer.as_ref().filter(|_| self.dtype == Dtype::Other).map_or(&[], Buffer::format)
    }

    pub fn require_dtype(&self, other: &Array, what: &str) -> PyResult<()> {
        let is_alike = (self.dtype, self.item_size) == (other.dtype, other.item_size);
        // `memcmp` takes a slow path at the dangling address of an empty slice.
        if is_alike && self.other_format().iter().eq(other.other_format()) {
            return Ok(());
        }
        let (own, theirs) = (self.describe_dtype(), other.describe_dtype());
        Err(PyTypeError::new_err(format!("the array has the dtype {own}, but {what} has {theirs}")))
    }

    pub fn describe_dtype(&self) -> String {
        match self.other_format() {
            [] => self.dtype.name().to_owned(),
            format => format!("'{}'", String::from_utf8_lossy(format)),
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
        let (run, outer) = buffer.run();
        let loops = buffer.shape().iter().copied().zip(buffer.strides().iter().copied());
        // SAFETY: the runs are the exporter's elements, and the copy has as many bytes.
        let mut packer = unsafe { Packer::<PACKS>::new(copy.pointer()) };
        packer.nested_runs(buffer.start(), run, &Vec::from_iter(loops.take(outer)));
    }

    /// The elements as they are now, for a later [`merge_back`](Array::merge_back).
    pub fn snapshot(&self) -> Vec<u8> {
        self.refresh();
        // SAFETY: the slice is used only here.
        unsafe { self.bytes() }.to_vec()
    }

    /// A [`write_back`](Array::write_back) for an array that may also have been written by other ways
    /// since the snapshot `before`. Where both have changed an element, the copy wins if it `prevails`.
    pub fn merge_back(&self, before: &[u8], prevails: bool) {
        // SAFETY: the slices are of the copy, and neither lives while it is refreshed.
        let own = unsafe { self.bytes() }.to_vec();
        if own == before {
            return;
        }
        self.refresh();
        let size = self.item_size;
        // SAFETY: as above.
        let elements = unsafe { self.bytes_mut() }.chunks_exact_mut(size);
        for ((now, own), before) in
            elements.zip(own.chunks_exact(size)).zip(before.chunks_exact(size))
        {
            if own != before && (prevails || now == before) {
                now.copy_from_slice(own);
            }
        }
        self.write_back();
    }
}
