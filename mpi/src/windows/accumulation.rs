//! An accumulate is a queued message, which its target applies at the end of the fence. So those of
//! one epoch take effect by origin rank, and then in the order of the calls.
//!
//! The message is an [`Accumulation`], the number of runs, the offset and length of each, and the data.

use std::ffi::c_int;

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, pod_read_unaligned};
use superstep_collectives::raw::{Combine, lend_mut};
use superstep_runtime::raw::{Cursor, Scattered, Supersteps};

use super::Window;
use crate::abi::{MPI_Datatype, MPI_Op};
use crate::arguments::Address;
use crate::datatypes::buffer::Buffer;
use crate::failure::{Result, ensure, fail};
use crate::operators::predefined::Predefined;
use crate::operators::{Operator, predefined_on};

/// The most elements in one message, which keeps it far below the core's limit.
const MOST_ELEMENTS: usize = 1 << 20;

type Run = [usize; 2];

/// The handles of a predefined operator and a predefined type.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Accumulation {
    op: c_int,
    datatype: c_int,
}

impl Accumulation {
    pub(super) fn new(op: MPI_Op, origin: &Buffer, target: &Buffer) -> Result<Accumulation> {
        let mixed = || fail!(ERR_TYPE, "the datatypes must be made of one predefined type");
        let (ours, theirs) =
            origin.datatype.uniform.zip(target.datatype.uniform).ok_or_else(mixed)?;
        let is_same = (ours.scalar, ours.size) == (theirs.scalar, theirs.size);
        ensure!(
            is_same,
            ERR_TYPE,
            "the origin is of {}, but the target is of {}",
            ours.name,
            theirs.name
        );
        let accumulation = Accumulation { op: op.0, datatype: theirs.handle.0 };
        accumulation.operator().map(|_| accumulation)
    }

    /// `None` for `MPI_REPLACE`.
    fn operator(self) -> Result<Option<&'static dyn Combine>> {
        match *MPI_Op::new(self.op).get()? {
            Operator::Predefined(Predefined::Replace, _) => Ok(None),
            Operator::Predefined(which, name) => {
                predefined_on(which, name, &*MPI_Datatype::new(self.datatype).get()?).map(Some)
            }
            Operator::User { .. } => Err(fail!(ERR_OP, "the operator must be a predefined one")),
        }
    }

    pub(super) fn enqueue(
        self,
        steps: &mut Supersteps,
        rank: usize,
        origin: &Buffer,
        target: &Buffer,
    ) {
        let piece = MOST_ELEMENTS * target.datatype.uniform.map_or(1, |uniform| uniform.size);
        for start in (0..target.length).step_by(piece) {
            let (range, mut runs) = (start..target.length.min(start + piece), Vec::<Run>::new());
            target.visit(range.clone(), &mut |offset: Address, length| {
                runs.push([offset.0.cast_unsigned(), length])
            });
            let mut packed = Vec::new();
            let data = origin.lend().map(|bytes| &bytes[range.clone()]).unwrap_or_else(|| {
                packed.resize(range.len(), 0);
                origin.pack(start, &mut packed);
                &packed
            });
            steps.enqueue(
                "MPI_Accumulate",
                rank,
                0,
                &[bytes_of(&self), bytes_of(&runs.len()), cast_slice(&runs), data],
            );
        }
    }
}

fn take<T: Pod>(bytes: &mut &[u8]) -> T {
    pod_read_unaligned(bytes.split_off(..size_of::<T>()).expect("the message is whole"))
}

/// Applies those that the last fence has delivered.
pub(super) fn apply_all(steps: &Supersteps, window: &Window) -> Result {
    // SAFETY: C has promised the memory, and leaves it alone in a fence.
    let memory = unsafe { lend_mut(window.base.pointer(), window.own_part().size.cast_unsigned()) };
    let (mut cursor, mut runs, mut current) = (Cursor::default(), Vec::new(), Vec::new());
    while let Some((_, _, mut data)) = steps.next_message(&mut cursor) {
        let operator = take::<Accumulation>(&mut data).operator()?;
        let count = take::<usize>(&mut data);
        runs.clear();
        runs.extend(
            (0..count).map(|_| take::<Run>(&mut data)).map(|[start, length]| start..start + length),
        );
        if let (Some(operator), [run]) = (operator, &runs[..]) {
            operator.append(&mut memory[run.clone()], data);
            continue;
        }
        // A run may hold only a part of an element, as in `MPI_SHORT_INT`.
        if let Some(operator) = operator {
            current.clear();
            for run in &runs {
                current.extend_from_slice(&memory[run.clone()]);
            }
            operator.append(&mut current, data);
            data = &current;
        }
        for run in &runs {
            memory[run.clone()]
                .copy_from_slice(data.split_off(..run.len()).expect("the runs add up to the data"));
        }
    }
    Ok(())
}
