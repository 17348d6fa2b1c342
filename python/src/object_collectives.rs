//! Collectives on values that can be pickled.

use futures_util::future::{try_join, try_join_all};
use pyo3::prelude::*;
use superstep_collectives::raw::{Collective, OutputBlocks};
use superstep_runtime::{Call, Comm, Result, Signature, join_window};

use crate::block::Memory;
use crate::errors::{exception, invalid};
use crate::job::enter;
use crate::operators::for_objects;
use crate::parcel::{self, ALIGNMENT, Head, Parcel};
use crate::team::Bsp;
use crate::waiting::wait;

type Value<'py> = Bound<'py, PyAny>;

/// A collective's first round has a slot of this many bytes for a rank: a length, then the bytes if they fit.
const SLOT: usize = 256;
const WORD: usize = size_of::<u64>();
/// How many sends are under way at a time.
const WINDOW: usize = 16;

fn fill_slot(bytes: &[u8]) -> [u8; SLOT] {
    let mut slot = [0; SLOT];
    slot[..WORD].copy_from_slice(&(bytes.len() as u64).to_le_bytes());
    if let Some(room) = slot.get_mut(WORD..WORD + bytes.len()) {
        room.copy_from_slice(bytes);
    }
    slot
}

/// The bytes if they are in it, and otherwise their length.
fn read_slot(slot: &[u8; SLOT]) -> Result<&[u8], usize> {
    let length = u64::from_le_bytes(slot.as_chunks().0[0]) as usize;
    slot[WORD..].get(..length).ok_or(length)
}

/// One call that is made of messages. Dropped after an exception, it poisons its team.
struct Messages<'py>(Python<'py>, Call);

impl<'py> Messages<'py> {
    fn begin(
        py: Python<'py>,
        team: &Comm,
        name: &'static str,
        root: Option<usize>,
    ) -> PyResult<Self> {
        enter(py)?;
        if let Some(root) = root.filter(|&root| root >= team.size()) {
            return Err(invalid(format!(
                "the root is {root}, but the ranks are 0 to {}",
                team.size() - 1
            )));
        }
        let signature = Signature::new(name);
        Ok(Messages(py, team.begin(root.map_or(signature, |root| signature.root(root)))))
    }

    /// Sends each value to its rank, and receives one from each of `sources`, all at once.
    fn exchange(
        &self,
        sent: impl IntoIterator<Item = (usize, Value<'py>)>,
        sources: impl IntoIterator<Item = usize>,
    ) -> PyResult<Vec<Value<'py>>> {
        let Messages(py, ref call) = *self;
        let parcels = sent.into_iter().map(|(to, value)| Ok((to, Parcel::of(&value)?)));
        let parcels = parcels.collect::<PyResult<Vec<_>>>()?;
        let flats = Vec::from_iter(parcels.iter().map(|(to, parcel)| (*to, parcel.flat())));
        let sends = Vec::from_iter(flats.iter().map(|(to, flat)| call.send(*to, 0, flat)));
        let receives = try_join_all(sources.into_iter().map(|from| call.recv(from, 0)));
        let (_, received) = wait(py, call, try_join(join_window(WINDOW, sends), receives))?;
        received.into_iter().map(|message| parcel::load_one(py, message.into_bytes())).collect()
    }

    fn send(&self, to: usize, value: &Value<'py>) -> PyResult<()> {
        let parcel = Parcel::of(value)?;
        wait(self.0, &self.1, self.1.send(to, 0, &parcel.flat()))
    }

    fn receive(&self, from: usize) -> PyResult<Value<'py>> {
        parcel::load_one(self.0, wait(self.0, &self.1, self.1.recv(from, 0))?.into_bytes())
    }

    /// The other ranks, from the next one round.
    fn others(&self) -> impl Iterator<Item = usize> + use<> {
        (self.1.rank() + 1..self.1.size()).chain(0..self.1.rank())
    }

    /// Combines in rank order, up a binomial tree. Rank 0 gets the result.
    fn reduce(&self, value: &Value<'py>, operator: &Value<'py>) -> PyResult<Option<Value<'py>>> {
        let (rank, size, mut total) = (self.1.rank(), self.1.size(), value.clone());
        for distance in distances(size) {
            if rank & distance != 0 {
                return self.send(rank - distance, &total).map(|()| None);
            } else if rank + distance < size {
                total = operator.call1((total, self.receive(rank + distance)?))?;
            }
        }
        Ok(Some(total))
    }

    /// By recursive doubling: the combination of the lower ranks' values, and that with this rank's.
    fn scan(
        self,
        value: &Value<'py>,
        operator: &Value<'py>,
    ) -> PyResult<(Option<Value<'py>>, Value<'py>)> {
        let (rank, size, mut before, mut total) =
            (self.1.rank(), self.1.size(), None, value.clone());
        for distance in distances(size) {
            let sent = (rank + distance < size).then(|| (rank + distance, total.clone()));
            if let Some(earlier) = self.exchange(sent, rank.checked_sub(distance))?.pop() {
                let lower =
                    before.map_or(Ok(earlier.clone()), |later| operator.call1((earlier, later)))?;
                (total, before) = (operator.call1((&lower, value))?, Some(lower));
            }
        }
        self.finish((before, total))
    }

    fn one_for_each(&self, values: &Value<'py>) -> PyResult<Vec<Value<'py>>> {
        let (values, size) = (values.try_iter()?.collect::<PyResult<Vec<_>>>()?, self.1.size());
        if values.len() != size {
            return Err(invalid(format!("there are {} values for {size} ranks", values.len())));
        }
        Ok(values)
    }

    fn alltoall(self, values: &Value<'py>) -> PyResult<Vec<Value<'py>>> {
        let (values, rank) = (self.one_for_each(values)?, self.1.rank());
        let sent = self.others().map(|to| (to, values[to].clone()));
        let mut received = self.exchange(sent, (0..values.len()).filter(|&from| from != rank))?;
        received.insert(rank, values[rank].clone());
        self.finish(received)
    }

    fn finish<T>(self, result: T) -> PyResult<T> {
        self.1.finish(Ok(result)).map_err(exception)
    }
}

fn distances(size: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(1), |distance| Some(2 * distance)).take_while(move |&it| it < size)
}

impl Bsp {
    fn bcast_bytes(
        &self,
        py: Python<'_>,
        name: &'static str,
        root: usize,
        bytes: &mut [u8],
    ) -> PyResult<()> {
        wait(py, &self.team, Collective::new(&self.team, Signature::new(name)).bcast(root, bytes))
    }

    fn bcast_value<'py>(
        &self,
        name: &'static str,
        root: usize,
        value: &Value<'py>,
    ) -> PyResult<Value<'py>> {
        let py = value.py();
        enter(py)?;
        if self.team.rank() == root {
            let mut parcel = Parcel::of(value)?;
            let head = parcel.head(0);
            let mut slot = fill_slot(&head);
            self.bcast_bytes(py, name, root, &mut slot)?;
            if read_slot(&slot).is_err() {
                self.bcast_bytes(py, name, root, &mut head.into_owned())?;
            }
            parcel.each_buffer(|bytes| self.bcast_bytes(py, name, root, bytes))?;
            return Ok(value.clone());
        }
        let mut slot = [0; SLOT];
        self.bcast_bytes(py, name, root, &mut slot)?;
        let bytes = match read_slot(&slot) {
            Ok(bytes) => Memory::from(bytes.to_vec()),
            Err(length) => {
                let mut bytes = Memory::zeroed(length)?;
                self.bcast_bytes(py, name, root, bytes.bytes_mut()).map(|()| bytes)?
            }
        };
        let head = Head::read(bytes.bytes())?;
        let mut buffers = head.make_buffers()?;
        for buffer in &mut buffers {
            self.bcast_bytes(py, name, root, buffer.bytes_mut())?;
        }
        parcel::load(py, bytes, &head, buffers)
    }
}

#[pymethods]
impl Bsp {
    /// Gives all ranks the root's `value`.
    #[pyo3(signature = (root, value = None))]
    fn bcast_object<'py>(
        &self,
        py: Python<'py>,
        root: usize,
        value: Option<Value<'py>>,
    ) -> PyResult<Value<'py>> {
        self.bcast_value("bcast_object", root, &value.unwrap_or_else(|| py.None().into_bound(py)))
    }

    /// Gives the root a list of all ranks' values, and the others `None`.
    fn gather_object<'py>(
        &self,
        root: usize,
        value: &Value<'py>,
    ) -> PyResult<Option<Vec<Value<'py>>>> {
        let call = Messages::begin(value.py(), &self.team, "gather_object", Some(root))?;
        if self.team.rank() != root {
            call.send(root, value)?;
            return call.finish(None);
        }
        let from = |rank| if rank == root { Ok(value.clone()) } else { call.receive(rank) };
        let values = (0..self.team.size()).map(from).collect::<PyResult<_>>()?;
        call.finish(Some(values))
    }

    /// Gives rank i the root's `values[i]`.
    #[pyo3(signature = (root, values = None))]
    fn scatter_object<'py>(
        &self,
        py: Python<'py>,
        root: usize,
        values: Option<Value<'py>>,
    ) -> PyResult<Value<'py>> {
        let call = Messages::begin(py, &self.team, "scatter_object", Some(root))?;
        if self.team.rank() != root {
            let value = call.receive(root)?;
            return call.finish(value);
        }
        let mut values =
            call.one_for_each(&values.ok_or_else(|| invalid("the root must pass the values"))?)?;
        call.others().try_for_each(|to| call.send(to, &values[to]))?;
        call.finish(values.swap_remove(root))
    }

    /// Gives every rank a list of all ranks' values.
    fn allgather_object<'py>(
        &self,
        py: Python<'py>,
        value: &Value<'py>,
    ) -> PyResult<Vec<Value<'py>>> {
        enter(py)?;
        let (team, parcel) = (&self.team, Parcel::of(value)?);
        let (flat, call) =
            (parcel.flat(), Collective::new(team, Signature::new("allgather_object")));
        let mut slots = vec![[0; SLOT]; team.size()];
        wait(py, team, call.allgather(Some(&fill_slot(&flat)), slots.as_flattened_mut()))?;
        // Pickle ignores the padding.
        let long = |slot| read_slot(slot).err().unwrap_or(0).next_multiple_of(ALIGNMENT);
        let lengths = Vec::from_iter(slots.iter().map(long));
        let mut long_values = Vec::new().into_iter();
        if lengths.iter().any(|&length| length > 0) {
            let (mut all, rank) = (Memory::zeroed(lengths.iter().sum())?, team.rank());
            if lengths[rank] > 0 {
                all.bytes_mut()[lengths[..rank].iter().sum()..][..flat.len()]
                    .copy_from_slice(&flat);
            }
            wait(
                py,
                team,
                call.allgatherv(None, OutputBlocks::packed(all.bytes_mut(), lengths.clone())),
            )?;
            long_values =
                parcel::load_flat(py, all, lengths.into_iter().filter(|&it| it > 0))?.into_iter();
        }
        let load = |slot| match read_slot(slot) {
            Ok(bytes) => parcel::load_one(py, bytes.to_vec()),
            Err(_) => Ok(long_values.next().expect("it has been counted")),
        };
        slots.iter().map(load).collect()
    }

    /// Sends `values[i]` to rank i, and gives a list of what each rank has sent.
    fn alltoall_object<'py>(&self, values: &Value<'py>) -> PyResult<Vec<Value<'py>>> {
        Messages::begin(values.py(), &self.team, "alltoall_object", None)?.alltoall(values)
    }

    /// Gives the root the combination of all ranks' values, in rank order, and the others `None`.
    fn reduce_object<'py>(
        &self,
        root: usize,
        value: &Value<'py>,
        operator: &Value<'py>,
    ) -> PyResult<Option<Value<'py>>> {
        let operator = for_objects(operator)?;
        let call = Messages::begin(value.py(), &self.team, "reduce_object", Some(root))?;
        let total = match call.reduce(value, &operator)? {
            Some(total) if root != 0 => call.send(root, &total).map(|()| None)?,
            None if self.team.rank() == root => Some(call.receive(0)?),
            total => total,
        };
        call.finish(total)
    }

    /// Gives every rank the combination of all ranks' values, in rank order.
    fn allreduce_object<'py>(
        &self,
        value: &Value<'py>,
        operator: &Value<'py>,
    ) -> PyResult<Value<'py>> {
        let operator = for_objects(operator)?;
        let call = Messages::begin(value.py(), &self.team, "allreduce_object", None)?;
        let total = call.reduce(value, &operator)?;
        self.bcast_value("allreduce_object", 0, call.finish(total)?.as_ref().unwrap_or(value))
    }

    /// The combination of the values of all ranks up to and including this one.
    fn scan_object<'py>(&self, value: &Value<'py>, operator: &Value<'py>) -> PyResult<Value<'py>> {
        let operator = for_objects(operator)?;
        Ok(Messages::begin(value.py(), &self.team, "scan_object", None)?.scan(value, &operator)?.1)
    }

    /// The combination of the values of all lower ranks. Rank 0 gets `None`.
    fn exscan_object<'py>(
        &self,
        value: &Value<'py>,
        operator: &Value<'py>,
    ) -> PyResult<Option<Value<'py>>> {
        let operator = for_objects(operator)?;
        Ok(Messages::begin(value.py(), &self.team, "exscan_object", None)?
            .scan(value, &operator)?
            .0)
    }

    /// Gives rank i the combination of all ranks' `values[i]`.
    fn reduce_scatter_object<'py>(
        &self,
        values: &Value<'py>,
        operator: &Value<'py>,
    ) -> PyResult<Value<'py>> {
        let operator = for_objects(operator)?;
        let call = Messages::begin(values.py(), &self.team, "reduce_scatter_object", None)?;
        let mut parts = call.alltoall(values)?.into_iter();
        let first = parts.next().expect("a team has a rank");
        parts.try_fold(first, |total, part| operator.call1((total, part)))
    }
}
