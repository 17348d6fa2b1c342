//! Areas, puts, gets, queues and `sync`.

use std::sync::{Arc, TryLockError};

use pyo3::prelude::*;
use rustc_hash::FxHashMap;
use superstep_runtime::Signature;
use superstep_runtime::raw::{CommInternals, Cursor, Slot, Supersteps};

use crate::Object;
use crate::arrays::Array;
use crate::errors::{exception, invalid, wrong_type};
use crate::job::enter;
use crate::parcel::{self, Parcel};
use crate::team::Bsp;
use crate::waiting::wait;

/// An array that other ranks can put into and get from.
#[pyclass(frozen, module = "superstep")]
pub struct Area {
    slot: Slot,
    /// The array that was registered.
    #[pyo3(get)]
    array: Py<PyAny>,
}

/// A stream of values, which `sync` delivers.
#[pyclass(frozen, module = "superstep")]
pub struct Queue {
    team: u64,
    number: u32,
}

/// The claim on what a `get` reads.
#[pyclass(frozen, module = "superstep")]
pub struct Ticket {
    team: u64,
    superstep: u64,
    result: Py<PyAny>,
}

/// A source and a flat parcel.
type Message = (usize, Arc<[u8]>);

pub struct State {
    /// It has spans of the arrays, and so is dropped first.
    steps: Supersteps,
    areas: FxHashMap<Slot, Array>,
    /// The areas that have a packed copy, because they are strided.
    strided: Vec<Slot>,
    removed: Vec<Slot>,
    /// What this superstep's puts read at the sync, and what its gets write.
    sources: Vec<Array>,
    destinations: Vec<Array>,
    queues: u32,
    /// Of the last superstep, by queue.
    delivered: Option<FxHashMap<u32, Vec<Message>>>,
}

impl State {
    pub fn new(steps: Supersteps) -> State {
        let (areas, strided, removed, sources, destinations, queues, delivered) =
            Default::default();
        State { steps, areas, strided, removed, sources, destinations, queues, delivered }
    }

    /// The offset in bytes of element `offset` of `area`, for data like `array`.
    fn locate(&self, area: &Area, offset: usize, array: &Array) -> PyResult<usize> {
        array.require_dtype(self.area(area)?, "the area")?;
        Ok(offset.saturating_mul(array.item_size))
    }

    fn area(&self, area: &Area) -> PyResult<&Array> {
        self.areas
            .get(&area.slot)
            .ok_or_else(|| invalid("the area has been removed, or belongs to another team"))
    }

    fn check(&mut self) -> PyResult<()> {
        self.steps.take_error().map_or(Ok(()), |error| Err(exception(error)))
    }

    fn get(
        &mut self,
        name: &'static str,
        source: usize,
        area: &Area,
        offset: usize,
        into: Object,
    ) -> PyResult<()> {
        let array = Array::to_write(into)?;
        let offset = self.locate(area, offset, &array)?;
        // SAFETY: the array is held until a sync has succeeded.
        unsafe { self.steps.get(name, source, area.slot, offset, array.pointer(), array.length) };
        self.destinations.push(array);
        self.check()
    }

    /// The arrays that a sync reaches through packed copies, and whether each is an area.
    fn copies(&self) -> impl Iterator<Item = (&Array, bool)> {
        let areas = self.strided.iter().filter_map(|slot| self.areas.get(slot));
        let destinations = self.destinations.iter().filter(|array| array.has_copy());
        areas.map(|array| (array, true)).chain(destinations.map(|array| (array, false)))
    }
}

impl Bsp {
    fn lock_state<T>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Option<State>) -> PyResult<T>,
    ) -> PyResult<T> {
        enter(py)?;
        match self.state.try_lock() {
            Ok(mut state) => work(&mut state),
            Err(TryLockError::Poisoned(state)) => work(&mut state.into_inner()),
            Err(TryLockError::WouldBlock) => {
                Err(invalid("another thread is in a superstep call of this team"))
            }
        }
    }

    fn with_state<T>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut State) -> PyResult<T>,
    ) -> PyResult<T> {
        self.lock_state(py, |state| {
            work(state.as_mut().ok_or_else(|| invalid("the team has finished"))?)
        })
    }

    fn require_own(&self, team: u64, what: &str) -> PyResult<()> {
        if team == self.team.team_id() {
            Ok(())
        } else {
            Err(invalid(format!("the {what} belongs to another team")))
        }
    }
}

#[pymethods]
impl Bsp {
    /// Makes `array` an area, at once. All ranks register in the same order and supersteps, with the
    /// same dtype. Their sizes may differ.
    fn register(&self, array: Object) -> PyResult<Area> {
        let held = Array::to_write(array)?;
        self.with_state(array.py(), |state| {
            // SAFETY: the array is held for as long as the area is registered.
            let slot = unsafe { state.steps.register(held.pointer(), held.length) };
            state.steps.set_element(slot, held.dtype.name(), held.item_size);
            state.strided.extend(held.has_copy().then_some(slot));
            state.areas.insert(slot, held);
            Ok(Area { slot, array: array.clone().unbind() })
        })
    }

    /// Removes `area` at the end of the next sync. All ranks remove the same areas in a superstep.
    fn deregister(&self, py: Python<'_>, area: &Area) -> PyResult<()> {
        self.with_state(py, |state| {
            state.steps.deregister("deregister", area.slot);
            state.check().map(|()| state.removed.push(area.slot))
        })
    }

    /// At the next sync, writes `data` into `area` on rank `to`, from element `offset` on.
    ///
    /// `data` is copied now. With `copy=False` it is not, and must be left alone until the sync.
    #[pyo3(signature = (to, area, offset, data, *, copy = true))]
    fn put(&self, to: usize, area: &Area, offset: usize, data: Object, copy: bool) -> PyResult<()> {
        let array = Array::to_read(data)?;
        self.with_state(data.py(), |state| {
            let (offset, steps) = (state.locate(area, offset, &array)?, &mut state.steps);
            // SAFETY: the array is copied, or else held until a sync has succeeded.
            unsafe {
                if copy {
                    steps.put("put", to, area.slot, offset, array.bytes());
                } else {
                    steps.put_unbuffered(
                        "put",
                        to,
                        area.slot,
                        offset,
                        array.pointer(),
                        array.length,
                    );
                    state.sources.push(array);
                }
            }
            state.check()
        })
    }

    /// At the next sync, reads the elements `indices` of `area` on rank `source`, for `redeem`.
    fn get(&self, py: Python<'_>, source: usize, area: &Area, indices: Object) -> PyResult<Ticket> {
        let bound = |name| indices.getattr(name)?.extract::<Option<usize>>();
        let (Ok(start), Ok(Some(stop)), Ok(None | Some(1))) =
            (bound("start"), bound("stop"), bound("step"))
        else {
            return Err(wrong_type(
                "the indices are a range or a slice, with an end and no step",
                indices,
            ));
        };
        let (start, helpers) = (start.unwrap_or(0), py.import("superstep._operators")?);
        let result =
            helpers.call_method1("empty_like", (&area.array, stop.saturating_sub(start)))?;
        self.with_state(py, |state| state.get("get", source, area, start, &result))?;
        let superstep = superstep_runtime::raw::supersteps_ended(&self.team);
        Ok(Ticket { team: self.team.team_id(), superstep, result: result.unbind() })
    }

    /// The array that a `get` has read, once its superstep has ended.
    fn redeem(&self, py: Python<'_>, ticket: &Ticket) -> PyResult<Py<PyAny>> {
        self.require_own(ticket.team, "ticket")?;
        if ticket.superstep == superstep_runtime::raw::supersteps_ended(&self.team) {
            return Err(invalid(
                "a ticket can be redeemed only after the sync that follows its get",
            ));
        }
        Ok(ticket.result.clone_ref(py))
    }

    /// At the next sync, fills the array `buffer` from `area` on rank `source`, from element `offset` on.
    fn get_into(&self, source: usize, area: &Area, offset: usize, buffer: Object) -> PyResult<()> {
        self.with_state(buffer.py(), |state| state.get("get_into", source, area, offset, buffer))
    }

    /// Makes a queue of values that can be pickled. All ranks make their queues in the same order.
    fn queue(&self, py: Python<'_>) -> PyResult<Queue> {
        self.with_state(py, |state| {
            state.queues = state.queues.wrapping_add(1);
            state.steps.note_new_queue();
            Ok(Queue { team: self.team.team_id(), number: state.queues })
        })
    }

    /// Pickles `value` now, and at the next sync delivers it to `queue` on rank `to`.
    fn enqueue(&self, to: usize, queue: &Queue, value: Object) -> PyResult<()> {
        self.require_own(queue.team, "queue")?;
        let parcel = Parcel::of(value)?;
        self.with_state(value.py(), |state| {
            state.steps.enqueue("enqueue", to, queue.number, &[&parcel.flat()]);
            state.check()
        })
    }

    /// What the last sync delivered to `queue`, as `(source, value)`: by source, then in the order of sending.
    fn messages<'py>(
        &self,
        py: Python<'py>,
        queue: &Queue,
    ) -> PyResult<Vec<(usize, Bound<'py, PyAny>)>> {
        self.require_own(queue.team, "queue")?;
        let messages = self.with_state(py, |State { steps, delivered, .. }| {
            let delivered = delivered.get_or_insert_with(|| {
                let (mut by_queue, mut cursor) =
                    (FxHashMap::<_, Vec<_>>::default(), Cursor::default());
                while let Some((source, queue, bytes)) = steps.next_message(&mut cursor) {
                    by_queue.entry(queue).or_default().push((source, bytes.into()));
                }
                by_queue
            });
            Ok(delivered.get(&queue.number).cloned().unwrap_or_default())
        })?;
        messages
            .into_iter()
            .map(|(source, bytes)| Ok((source, parcel::load_one(py, bytes.to_vec())?)))
            .collect()
    }

    /// Ends the superstep, once all ranks have called it: every get reads, then gets write, then puts write.
    fn sync(&self, py: Python<'_>) -> PyResult<()> {
        self.with_state(py, |state| {
            state.delivered = None;
            let snapshots = Vec::from_iter(state.copies().map(|(array, _)| array.snapshot()));
            wait(py, &self.team, state.steps.sync_as(Signature::new("sync"), &[]))?;
            for ((array, is_area), before) in state.copies().zip(snapshots) {
                // Puts write after gets.
                array.merge_back(&before, is_area);
            }
            state.sources.clear();
            state.destinations.clear();
            if !state.removed.is_empty() {
                state.removed.drain(..).for_each(|slot| drop(state.areas.remove(&slot)));
                state.strided.retain(|slot| state.areas.contains_key(slot));
            }
            Ok(())
        })
    }

    /// Waits for all ranks, and ends the team's supersteps. On the team that `join` gave, it leaves the job.
    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        let Some(state) = self.lock_state(py, |state| Ok(state.take()))? else { return Ok(()) };
        wait(py, &self.team, state.steps.finish_as(Signature::new("finish")))
    }

    /// Has the rank leave its job once the process knows its exit status.
    fn _finish_at_exit(&self, py: Python<'_>) -> PyResult<()> {
        if let Some(state) = self.lock_state(py, |state| Ok(state.take()))? {
            crate::exit::finish_at_exit(state.steps);
        }
        Ok(())
    }
}
