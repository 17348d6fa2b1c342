//! An export of the buffer protocol. pyo3's refuses those with no shape or no strides, such as ctypes'.

use std::ffi::CStr;

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::errors::wrong_type;

/// It is boxed, since an exporter may point into it.
pub struct Buffer(Box<ffi::Py_buffer>);

// SAFETY: its fields do not change until it is released, which takes the GIL.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Buffer> {
        Buffer::export(object).or_else(|error| {
            if error.is_instance_of::<PyTypeError>(object.py()) {
                let wanted = "this call takes an array or another buffer; those that end in \
                              _object take any value";
                return Err(wrong_type(wanted, object));
            }
            // NumPy exports no dates or durations, which are counts of some unit.
            match object.getattr("dtype").and_then(|it| it.getattr("kind")?.extract()) {
                Ok('M' | 'm') => Buffer::export(&object.call_method1("view", ("i8",))?),
                _ => Err(error),
            }
        })
    }

    fn export(object: &Bound<'_, PyAny>) -> PyResult<Buffer> {
        // Otherwise this becomes a `calloc`, which does not use glibc's cache of freed blocks.
        let mut view = Box::write(std::hint::black_box(Box::new_uninit()), ffi::Py_buffer::new());
        // SAFETY: this thread is attached, and the view stays where it is.
        match unsafe { ffi::PyObject_GetBuffer(object.as_ptr(), &mut *view, ffi::PyBUF_RECORDS_RO) }
        {
            0 => Ok(Buffer(view)),
            _ => Err(PyErr::fetch(object.py())),
        }
    }

    pub fn start(&self) -> *mut u8 {
        self.0.buf.cast()
    }

    pub fn length(&self) -> usize {
        self.0.len as usize
    }

    pub fn item_size(&self) -> usize {
        (self.0.itemsize as usize).max(1)
    }

    pub fn is_read_only(&self) -> bool {
        self.0.readonly != 0
    }

    pub fn format(&self) -> &[u8] {
        // SAFETY: unless it is null, it is a C string that lasts as long as the view.
        if self.0.format.is_null() {
            b"B"
        } else {
            unsafe { CStr::from_ptr(self.0.format) }.to_bytes()
        }
    }

    pub fn shape(&self) -> &[usize] {
        self.for_each_dimension(self.0.shape.cast())
    }

    /// None if the elements lie in order.
    pub fn strides(&self) -> &[isize] {
        self.for_each_dimension(self.0.strides)
    }

    fn for_each_dimension<T>(&self, start: *mut T) -> &[T] {
        // SAFETY: unless it is null, it has a number for each dimension.
        if start.is_null() {
            &[]
        } else {
            unsafe { std::slice::from_raw_parts(start, self.0.ndim as usize) }
        }
    }

    /// The bytes that lie in a row, and how many of the first dimensions are left round them.
    pub fn run(&self) -> (usize, usize) {
        let (mut run, mut outer) = (self.item_size(), self.strides().len());
        for (&count, &stride) in self.shape().iter().zip(self.strides()).rev() {
            if count != 1 && stride != run as isize {
                break;
            }
            (run, outer) = (run * count, outer - 1);
        }
        if outer == 0 || self.length() == 0 { (self.length(), 0) } else { (run, outer) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the view was filled, and is released once. After Python has ended, it leaks.
        Python::try_attach(|_| unsafe { ffi::PyBuffer_Release(&mut *self.0) });
    }
}
