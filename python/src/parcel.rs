//! Pickled values, with their long buffers out of band.
//!
//! A *head* is the pickle alone if there are no such buffers. Otherwise words come first: 0, a tag,
//! the number of buffers and their lengths. The buffers are messages of their own, or in the *flat*
//! form they come between the words and the pickle, each padded for alignment.

use std::borrow::Cow;
use std::cell::RefCell;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict};

use crate::arrays::Array;
use crate::block::{Memory, part};
use crate::errors::mismatch;

/// A shorter buffer stays in the pickle, and a shorter pickle is copied for Python.
const LONG: usize = 8 << 10;
pub const ALIGNMENT: usize = 16;
const WORD: usize = size_of::<u64>();

thread_local! {
    /// The buffers of the values that this thread is pickling.
    static BUFFERS: RefCell<Vec<Array>> = const { RefCell::new(Vec::new()) };
}

/// Pickle's `buffer_callback`, which says whether the buffer stays in band.
#[pyfunction]
fn keep_if_long(buffer: &Bound<'_, PyAny>) -> PyResult<bool> {
    let array = Array::to_read(&buffer.call_method0(intern!(buffer.py(), "raw"))?)?;
    let is_short = array.length < LONG;
    BUFFERS.with_borrow_mut(|buffers| buffers.extend((!is_short).then_some(array)));
    Ok(is_short)
}

pub struct Parcel<'py> {
    pickle: Bound<'py, PyBytes>,
    buffers: Vec<Array>,
}

impl<'py> Parcel<'py> {
    pub fn of(value: &Bound<'py, PyAny>) -> PyResult<Parcel<'py>> {
        static DUMPS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        static OPTIONS: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
        let py = value.py();
        let options = OPTIONS.get_or_try_init(py, || {
            let options = PyDict::new(py);
            options.set_item("buffer_callback", wrap_pyfunction!(keep_if_long, py)?)?;
            PyResult::Ok(options.unbind())
        })?;
        let outer = BUFFERS.with_borrow(Vec::len);
        let pickle = DUMPS.import(py, "pickle", "dumps")?.call((value, 5), Some(options.bind(py)));
        let buffers = BUFFERS.with_borrow_mut(|buffers| buffers.split_off(outer));
        Ok(Parcel { pickle: pickle?.cast_into()?, buffers })
    }

    pub fn buffers(&self) -> Vec<&[u8]> {
        // SAFETY: the slices borrow `self`.
        self.buffers.iter().map(|array| unsafe { array.bytes() }).collect()
    }

    /// Lends the buffers to a broadcast, one at a time.
    pub fn each_buffer(&mut self, mut lend: impl FnMut(&mut [u8]) -> PyResult<()>) -> PyResult<()> {
        for array in &mut self.buffers {
            array.make_writable()?;
            // SAFETY: the slice does not leave the call.
            lend(unsafe { array.bytes_mut() })?;
        }
        Ok(())
    }

    pub fn head(&self, bulk_tag: u32) -> Cow<'_, [u8]> {
        self.join(bulk_tag, &[])
    }

    pub fn flat(&self) -> Cow<'_, [u8]> {
        self.join(0, &self.buffers())
    }

    fn join(&self, bulk_tag: u32, buffers: &[&[u8]]) -> Cow<'_, [u8]> {
        let pickle = self.pickle.as_bytes();
        if self.buffers.is_empty() {
            return pickle.into();
        }
        let lengths = self.buffers.iter().map(|array| array.length);
        let words = [0, bulk_tag as usize, self.buffers.len()].into_iter().chain(lengths);
        let mut bytes = Vec::from_iter(words.flat_map(|word| (word as u64).to_le_bytes()));
        let parts = || buffers.iter().copied().chain([pickle]);
        bytes.reserve(parts().map(|part| part.len() + ALIGNMENT).sum());
        for part in parts() {
            bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
            bytes.extend_from_slice(part);
        }
        bytes.into()
    }
}

#[derive(Default)]
pub struct Head {
    pub bulk_tag: u32,
    lengths: Vec<usize>,
    /// Where the words end, with their padding.
    end: usize,
}

impl Head {
    pub fn read(bytes: &[u8]) -> PyResult<Head> {
        if bytes.first() != Some(&0) {
            return Ok(Head::default());
        }
        let mut words =
            bytes.as_chunks::<WORD>().0.iter().map(|word| u64::from_le_bytes(*word) as usize);
        let mut read = || {
            let (bulk_tag, count) = (words.nth(1)? as u32, words.next()?);
            let lengths = (0..count).map(|_| words.next()).collect::<Option<_>>()?;
            Some(Head { bulk_tag, lengths, end: ((3 + count) * WORD).next_multiple_of(ALIGNMENT) })
        };
        read().ok_or_else(|| mismatch("a message is no pickled object".to_owned()))
    }

    pub fn make_buffers(&self) -> PyResult<Vec<Memory>> {
        self.lengths.iter().map(|&length| Memory::zeroed(length)).collect()
    }
}

fn loads<'py>(
    pickle: Bound<'py, PyAny>,
    buffers: Vec<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let (py, loads) = (pickle.py(), LOADS.import(pickle.py(), "pickle", "loads")?);
    if buffers.is_empty() {
        return loads.call1((pickle,));
    }
    let options = PyDict::new(py);
    options.set_item(intern!(py, "buffers"), buffers)?;
    loads.call((pickle,), Some(&options))
}

/// The value of a head, whose `bytes` are given, and of its buffers.
pub fn load<'py>(
    py: Python<'py>,
    bytes: Memory,
    head: &Head,
    buffers: Vec<Memory>,
) -> PyResult<Bound<'py, PyAny>> {
    let pickle = match bytes.bytes().get(head.end..).unwrap_or_default() {
        short if short.len() < LONG => PyBytes::new(py, short).into_any(),
        _ => {
            let length = bytes.length;
            part(&bytes.into_view(py)?, head.end..length)?
        }
    };
    loads(pickle, buffers.into_iter().map(|buffer| buffer.into_view(py)).collect::<PyResult<_>>()?)
}

/// The values of flat parcels that lie end to end, with these lengths. Their arrays share the memory.
pub fn load_flat<'py>(
    py: Python<'py>,
    bytes: Memory,
    lengths: impl IntoIterator<Item = usize>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for length in lengths {
        parts.push((start..start + length, Head::read(&bytes.bytes()[start..][..length])?));
        start += length;
    }
    if bytes.length < LONG {
        let load =
            |(range, _)| loads(PyBytes::new(py, &bytes.bytes()[range]).into_any(), Vec::new());
        return parts.into_iter().map(load).collect();
    }
    let view = bytes.into_view(py)?;
    let load = |(range, head): (std::ops::Range<usize>, Head)| {
        let (mut at, mut buffers) = (range.start + head.end, Vec::new());
        for length in head.lengths {
            buffers.push(part(&view, at..at + length)?);
            at += length.next_multiple_of(ALIGNMENT);
        }
        loads(part(&view, at..range.end)?, buffers)
    };
    parts.into_iter().map(load).collect()
}

pub fn load_one(py: Python<'_>, flat: Vec<u8>) -> PyResult<Bound<'_, PyAny>> {
    if flat.len() < LONG {
        return loads(PyBytes::new(py, &flat).into_any(), Vec::new());
    }
    let length = flat.len();
    Ok(load_flat(py, flat.into(), [length])?.swap_remove(0))
}
