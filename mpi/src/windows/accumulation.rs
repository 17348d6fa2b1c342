//! An accumulate is a queued message, which its target applies at the end of the fence. So those of
//! one epoch take effect by origin rank, and then in the order of the calls. If any rank has made one
//! that also reads, the fence takes a second superstep for the answers.
//!
//! The message is an [`Accumulation`], the offset and length of each run of the target, and the data.

use std::ffi::c_int;

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, pod_read_unaligned};
use superstep_collectives::raw::{Combine, lend_mut};
use superstep_runtime::Signature;
use superstep_runtime::raw::{Cursor, Scattered, Supersteps, block_on};

use super::{Epoch, Window};
use crate::abi::{self, MPI_Datatype, MPI_Op};
use crate::arguments::Address;
use crate::datatypes::buffer::Buffer;
use crate::failure::{Result, ensure, fail};
use crate::operators::predefined::Predefined;
use crate::operators::{Operator, predefined_on};

const NAME: &str = "MPI_Accumulate";
/// The most elements in one message, which keeps it far below the core's limit.
const MOST_ELEMENTS: usize = 1 << 20;

type Run = [usize; 2];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Accumulation {
    /// The handles of a predefined operator and a predefined type.
    op: c_int,
    datatype: c_int,
    runs: usize,
    answer: Answer,
    /// Unless this is 0, the target changes only if it holds so many bytes of `expected`.
    compared: usize,
    expected: [u8; 8],
}

/// Where the old values go. It comes before them in the answer.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Answer {
    /// Among the origin's results, counted from 1. With 0, there is no answer.
    number: usize,
    offset: usize,
}

impl Accumulation {
    pub(super) fn new(op: MPI_Op, origin: &Buffer, target: &Buffer) -> Result<Accumulation> {
        let mixed = || fail!(ERR_TYPE, "the datatypes must be made of one predefined type");
        let (ours, theirs) =
            origin.datatype.uniform.zip(target.datatype.uniform).ok_or_else(mixed)?;
        let is_same = (ours.scalar, ours.size) == (theirs.scalar, theirs.size);
        ensure!(
            is_same && origin.length >= target.length,
            ERR_TYPE,
            "the origin has {} bytes of {}, but the target {} of {}",
            origin.length,
            ours.name,
            target.length,
            theirs.name
        );
        let accumulation =
            Accumulation { op: op.0, datatype: theirs.handle.0, ..Zeroable::zeroed() };
        accumulation.operator().map(|_| accumulation)
    }

    pub(super) fn only_if(mut self, expected: &Buffer) -> Accumulation {
        self.compared = expected.length;
        expected.pack(0, &mut self.expected[..self.compared]);
        self
    }

    pub(super) fn fetching_into(mut self, result: Buffer, epoch: &mut Epoch) -> Accumulation {
        if epoch.results.is_empty() {
            epoch.steps.announce(&[1]);
        }
        epoch.results.push(result);
        self.answer.number = epoch.results.len();
        self
    }

    /// `None` for those that combine nothing.
    fn operator(self) -> Result<Option<&'static dyn Combine>> {
        match *MPI_Op::new(self.op).get()? {
            Operator::Predefined(Predefined::Replace | Predefined::NoOp, _) => Ok(None),
            Operator::Predefined(which, name) => {
                predefined_on(which, name, &*MPI_Datatype::new(self.datatype).get()?).map(Some)
            }
            Operator::User { .. } => Err(fail!(ERR_OP, "the operator must be a predefined one")),
        }
    }

    /// `MPI_NO_OP` needs no `origin`.
    pub(super) fn enqueue(
        mut self,
        epoch: &mut Epoch,
        rank: usize,
        origin: Option<&Buffer>,
        target: &Buffer,
    ) {
        let piece = MOST_ELEMENTS * target.datatype.uniform.map_or(1, |uniform| uniform.size);
        for start in (0..target.length).step_by(piece) {
            let (range, mut runs) = (start..target.length.min(start + piece), Vec::<Run>::new());
            target.visit(range.clone(), &mut |offset: Address, length| {
                runs.push([offset.0.cast_unsigned(), length])
            });
            let mut packed = Vec::new();
            let data = origin.map_or(&[][..], |origin| {
                origin.lend().map(|bytes| &bytes[range.clone()]).unwrap_or_else(|| {
                    packed.resize(range.len(), 0);
                    origin.pack(start, &mut packed);
                    &packed
                })
            });
            (self.runs, self.answer.offset) = (runs.len(), start);
            epoch.steps.enqueue(NAME, rank, 0, &[bytes_of(&self), cast_slice(&runs), data]);
        }
    }
}

fn take<T: Pod>(bytes: &mut &[u8]) -> T {
    pod_read_unaligned(bytes.split_off(..size_of::<T>()).expect("the message is whole"))
}

/// What a fence does after its superstep.
pub(super) fn conclude(epoch: &mut Epoch, window: &Window) -> Result {
    let Epoch { steps, results, .. } = epoch;
    let answers = apply_all(steps, window)?;
    if (0..steps.size()).all(|rank| steps.announced_by(rank).is_empty()) {
        return Ok(());
    }
    for (rank, answer, old) in answers {
        steps.enqueue(NAME, rank, 0, &[bytes_of(&answer), &old]);
    }
    block_on(&window.team, steps.sync_as(Signature::new("MPI_Win_fence"), &[]))?;
    let mut cursor = Cursor::default();
    while let Some((_, _, mut old)) = steps.next_message(&mut cursor) {
        let Answer { number, offset } = take(&mut old);
        results[number - 1].unpack(offset, old);
    }
    results.clear();
    Ok(())
}

/// Applies those that have been delivered, and gives the old values that their origins want.
fn apply_all(steps: &Supersteps, window: &Window) -> Result<Vec<(usize, Answer, Vec<u8>)>> {
    // SAFETY: C has promised the memory, and leaves it alone in a fence.
    let memory = unsafe { lend_mut(window.base.pointer(), window.own_part().size.cast_unsigned()) };
    let (mut cursor, mut answers, mut runs, mut current) =
        (Cursor::default(), Vec::new(), Vec::new(), Vec::new());
    while let Some((origin, _, mut data)) = steps.next_message(&mut cursor) {
        let accumulation = take::<Accumulation>(&mut data);
        let (Accumulation { answer, compared, expected, .. }, operator) =
            (accumulation, accumulation.operator()?);
        runs.clear();
        runs.extend(
            (0..accumulation.runs)
                .map(|_| take::<Run>(&mut data))
                .map(|[start, length]| start..start + length),
        );
        if let (Some(operator), [run], 0) = (operator, &runs[..], answer.number) {
            operator.append(&mut memory[run.clone()], data);
            continue;
        }
        // A run may hold only a part of an element, as in `MPI_SHORT_INT`.
        current.clear();
        for run in &runs {
            current.extend_from_slice(&memory[run.clone()]);
        }
        answers.extend((answer.number > 0).then(|| (origin, answer, current.clone())));
        if accumulation.op == abi::NO_OP.0 || !current.starts_with(&expected[..compared]) {
            continue;
        }
        if let Some(operator) = operator {
            operator.append(&mut current, data);
            data = &current;
        }
        for run in &runs {
            memory[run.clone()]
                .copy_from_slice(data.split_off(..run.len()).expect("the runs add up to the data"));
        }
    }
    Ok(answers)
}
