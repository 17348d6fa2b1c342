//! Sends and receives, of arrays and of objects.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use superstep_runtime::raw::{self, CommInternals, Element, SendMode};
use superstep_runtime::{Comm, Error, Report, Result};

use crate::Object;
use crate::arrays::Array;
use crate::block::Memory;
use crate::dtype::Dtype;
use crate::errors::{exception, mismatch};
use crate::job::enter;
use crate::parcel::{self, Head, Parcel};
use crate::requests::{Arrays, Operation, Request};
use crate::team::Bsp;
use crate::waiting::wait;

/// Where a message is from, with its tag and its length in bytes.
#[pyclass(frozen, get_all, eq, module = "superstep")]
#[derive(Clone, Copy, PartialEq)]
pub struct Envelope {
    source: usize,
    tag: u32,
    length: usize,
}

#[pymethods]
impl Envelope {
    fn __repr__(&self) -> String {
        format!("Envelope(source={}, tag={}, length={})", self.source, self.tag, self.length)
    }
}

impl From<superstep_runtime::Envelope> for Envelope {
    fn from(
        superstep_runtime::Envelope { source, tag, length, .. }: superstep_runtime::Envelope,
    ) -> Self {
        Envelope { source, tag, length }
    }
}

/// # Safety
/// The future must not outlive `data`.
unsafe fn send<'a>(
    team: &'a Comm,
    name: &'static str,
    (to, tag): (usize, u32),
    data: &Array,
    mode: SendMode,
) -> impl Future<Output = Result<()>> + Send + use<'a> {
    // SAFETY: the caller has promised it.
    raw::send(team, name, to, tag, unsafe { data.bytes() }, data.dtype.element(), mode)
}

/// What a receive has room for.
#[derive(Clone, Copy)]
struct Room(Dtype, usize, usize);

impl Room {
    fn of(array: &Array) -> Room {
        Room(array.dtype, array.item_size, array.length)
    }

    fn check(self, envelope: superstep_runtime::Envelope) -> Result<Envelope> {
        let (Room(dtype, size, length), sent) = (self, raw::element_of(&envelope));
        let cause = if sent.contradicts(dtype.element()) || sent == Element::VALUE {
            format!("{}, but the array has the dtype {}", Dtype::describe(sent), dtype.name())
        } else if envelope.length == length {
            return Ok(envelope.into());
        } else if envelope.length.is_multiple_of(size) {
            format!("{} elements, but the array has {}", envelope.length / size, length / size)
        } else {
            format!("{} bytes, but the array has {length}", envelope.length)
        };
        let (source, tag) = (envelope.source, envelope.tag);
        Err(Error::Mismatch(Report::new(format_args!(
            "with tag {tag}, rank {source} sent {cause}"
        ))))
    }
}

impl Bsp {
    fn send_array(
        &self,
        name: &'static str,
        to: (usize, u32),
        data: Object,
        mode: SendMode,
    ) -> PyResult<()> {
        enter(data.py())?;
        let array = Array::to_read(data)?;
        // SAFETY: the future ends here.
        wait(data.py(), &self.team, unsafe { send(&self.team, name, to, &array, mode) })
    }
}

#[pymethods]
impl Bsp {
    /// Sends the array `data`, and returns when the network has it.
    fn send(&self, to: usize, tag: u32, data: Object) -> PyResult<()> {
        self.send_array("send", (to, tag), data, SendMode::Eager)
    }

    /// A `send` that moves nothing until `to` has asked for the message.
    fn send_rendezvous(&self, to: usize, tag: u32, data: Object) -> PyResult<()> {
        self.send_array("send_rendezvous", (to, tag), data, SendMode::Rendezvous)
    }

    /// Starts a `send`.
    fn start_send(&self, py: Python<'_>, to: usize, tag: u32, data: Object) -> PyResult<Request> {
        enter(py)?;
        let (array, team) = (Array::to_read(data)?, self.team.clone());
        // SAFETY: the operation holds the array.
        let (bytes, element) = (unsafe { array.bytes() }, array.dtype.element());
        let future = Box::pin(async move {
            raw::send(&team, "start_send", to, tag, bytes, element, SendMode::Eager)
                .await
                .map(|()| None)
        });
        let arrays = Arrays { input: Some(array), outputs: Vec::new() };
        Ok(Operation { future, arrays }.start(py, &self.team))
    }

    /// Receives into the array `buffer`, whose dtype and size must be the message's. `None` for
    /// `source` or `tag` means any.
    #[pyo3(signature = (source, tag, buffer))]
    fn recv_into(
        &self,
        source: Option<usize>,
        tag: Option<u32>,
        buffer: Object,
    ) -> PyResult<Envelope> {
        enter(buffer.py())?;
        let array = Array::to_write(buffer)?;
        // SAFETY: the future ends here.
        let receive =
            raw::receive(&self.team, "recv_into", source, tag, unsafe { array.bytes_mut() });
        let envelope = Room::of(&array).check(wait(buffer.py(), &self.team, receive)?);
        envelope.inspect(|_| array.write_back()).map_err(exception)
    }

    /// Starts a `recv_into`.
    #[pyo3(signature = (source, tag, buffer))]
    fn start_recv_into(
        &self,
        source: Option<usize>,
        tag: Option<u32>,
        buffer: Object,
    ) -> PyResult<Request> {
        enter(buffer.py())?;
        let (array, team) = (Array::to_write(buffer)?, self.team.clone());
        // SAFETY: the operation holds the array.
        let (bytes, room) = (unsafe { array.bytes_mut() }, Room::of(&array));
        let future = Box::pin(async move {
            room.check(raw::receive(&team, "start_recv_into", source, tag, bytes).await?).map(Some)
        });
        let arrays = Arrays { input: None, outputs: vec![array] };
        Ok(Operation { future, arrays }.start(buffer.py(), &self.team))
    }

    /// Receives an array of any length. It gives the envelope, and the bytes as a `memoryview`.
    #[pyo3(signature = (source = None, tag = None))]
    fn recv<'py>(
        &self,
        py: Python<'py>,
        source: Option<usize>,
        tag: Option<u32>,
    ) -> PyResult<(Envelope, Bound<'py, PyAny>)> {
        enter(py)?;
        let (envelope, bytes) =
            wait(py, &self.team, raw::receive_owned(&self.team, "recv", source, tag))?;
        Ok((envelope.into(), Memory::from(bytes).into_view(py)?))
    }

    /// The envelope of the message that a receive would get now, or `None`. It does not wait.
    #[pyo3(signature = (source = None, tag = None))]
    fn probe(
        &self,
        py: Python<'_>,
        source: Option<usize>,
        tag: Option<u32>,
    ) -> PyResult<Option<Envelope>> {
        enter(py)?;
        Ok(wait(py, &self.team, self.team.probe(source, tag))?.map(Envelope::from))
    }

    /// Sends any value that can be pickled. Its long arrays go as they lie, with no copy.
    fn send_object(&self, py: Python<'_>, to: usize, tag: u32, value: Object) -> PyResult<()> {
        const NAME: &str = "send_object";
        enter(py)?;
        let parcel = Parcel::of(value)?;
        let buffers = parcel.buffers();
        let serial = || self.bulk.team_state(|| AtomicU32::new(0)).fetch_add(1, Relaxed);
        let bulk_tag = if buffers.is_empty() { 0 } else { serial() };
        let head = parcel.head(bulk_tag);
        wait(py, &self.team, async {
            raw::send(&self.team, NAME, to, tag, &head, Element::VALUE, SendMode::Eager).await?;
            for bytes in buffers {
                raw::send(&self.bulk, NAME, to, bulk_tag, bytes, Element::UNKNOWN, SendMode::Eager)
                    .await?;
            }
            Ok(())
        })
    }

    /// Receives what `send_object` has sent. `None` for `source` or `tag` means any.
    ///
    /// With `with_envelope`, it gives `(envelope, value)`.
    #[pyo3(signature = (source = None, tag = None, *, with_envelope = false))]
    fn recv_object<'py>(
        &self,
        py: Python<'py>,
        source: Option<usize>,
        tag: Option<u32>,
        with_envelope: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        const NAME: &str = "recv_object";
        enter(py)?;
        let (envelope, bytes) =
            wait(py, &self.team, raw::receive_owned(&self.team, NAME, source, tag))?;
        let (source, tag) = (envelope.source, envelope.tag);
        if raw::element_of(&envelope) != Element::VALUE {
            return Err(mismatch(format!(
                "with tag {tag}, rank {source} sent an array, and not an object"
            )));
        }
        let head = Head::read(&bytes)?;
        let mut buffers = head.make_buffers()?;
        for buffer in &mut buffers {
            let bulk_tag = Some(head.bulk_tag);
            wait(
                py,
                &self.bulk,
                raw::receive(&self.bulk, NAME, Some(source), bulk_tag, buffer.bytes_mut()),
            )?;
        }
        let value = parcel::load(py, bytes.into(), &head, buffers)?;
        if !with_envelope {
            return Ok(value);
        }
        Ok(PyTuple::new(py, [Bound::new(py, Envelope::from(envelope))?.into_any(), value])?
            .into_any())
    }
}
