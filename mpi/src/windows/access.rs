//! Puts, gets, accumulates and the fence that carries them out.

use std::ffi::c_int;

use superstep_c::job::lock;
use superstep_runtime::Signature;
use superstep_runtime::raw::{Scattered, block_on};

use super::accumulation::{self, Accumulation};
use super::{Epoch, Part};
use crate::abi::{self, MPI_Aint, MPI_Datatype, MPI_Op, MPI_Win};
use crate::arguments::{Address, natural};
use crate::communicators::check_rank;
use crate::datatypes::buffer::Buffer;
use crate::failure::{Result, ensure};
use crate::operators::predefined::Predefined;
use crate::operators::predefined_on;

const ASSERTIONS: c_int = abi::MODE_NOCHECK
    | abi::MODE_NOSTORE
    | abi::MODE_NOPUT
    | abi::MODE_NOPRECEDE
    | abi::MODE_NOSUCCEED;

/// A get of one run costs about as much as a get of so many more bytes.
const BYTES_PER_RUN: usize = 128;

/// Which way an access moves its data. As in a message, they need not fill the side that receives.
#[derive(Clone, Copy)]
enum Direction<'a> {
    From(&'a Buffer),
    Into(&'a Buffer),
}

/// What a get has fetched, to be unpacked by the fence.
pub(super) struct Fetched {
    bytes: Vec<u8>,
    /// Where the data lie in `bytes`, if the gaps between them have come too.
    layout: Option<Buffer>,
    origin: Buffer,
}

/// Checks an access, and unless it is empty passes it to `start` with its rank. The addresses of
/// its `target` are offsets into that rank's memory, and its length is that of the data.
fn access(
    win: MPI_Win,
    direction: Direction<'_>,
    (rank, displacement, count, datatype): (c_int, MPI_Aint, c_int, MPI_Datatype),
    start: impl FnOnce(&mut Epoch, usize, &Buffer) -> Result,
) -> Result {
    let (window, mut target) = (win.get()?, Buffer::relative(count, datatype)?);
    let mut epoch = lock(&window.epoch);
    let epoch = epoch.as_mut().ok_or_else(|| win.invalid())?;
    if rank == abi::PROC_NULL {
        return Ok(());
    }
    let rank = check_rank(rank, window.parts.len(), abi::ERR_RANK)?;
    ensure!(epoch.is_open, ERR_RMA_SYNC, "no MPI_Win_fence has opened an epoch");
    let (data, room, side) = match direction {
        Direction::From(origin) => (origin.length, target.length, "target"),
        Direction::Into(origin) => (target.length, origin.length, "origin"),
    };
    ensure!(data <= room, ERR_TYPE, "there are {data} bytes, but the {side} has room for {room}");
    target.length = data;
    if data == 0 {
        return Ok(());
    }
    let Part { size, unit } = window.parts[rank];
    let offset = natural(displacement, "target_disp", abi::ERR_DISP)?
        .cast_signed()
        .saturating_mul(unit as isize);
    target.address = Address(offset);
    let bytes = target.hull();
    let fits = bytes.start >= 0 && bytes.end <= size as i128;
    ensure!(
        fits,
        ERR_RMA_RANGE,
        "bytes {bytes:?} are out of bounds: the window has {size} bytes on rank {rank}"
    );
    start(epoch, rank, &target)?;
    epoch.has_accesses = true;
    epoch.steps.take_error().map_or(Ok(()), |error| Err(error.into()))
}

/// Shows each run of `target`: its offset, and its range within the packed bytes.
fn for_each_run(target: &Buffer, mut visit: impl FnMut(usize, std::ops::Range<usize>)) {
    let mut done = 0;
    target.visit(0..target.length, &mut |offset: Address, length: usize| {
        visit(offset.0.cast_unsigned(), done..done + length);
        done += length;
    });
}

pub fn put(
    data: Address,
    count: c_int,
    datatype: MPI_Datatype,
    rank: c_int,
    displacement: MPI_Aint,
    target_count: c_int,
    target_type: MPI_Datatype,
    win: MPI_Win,
) -> Result {
    let origin = Buffer::new(data, count, datatype)?;
    access(
        win,
        Direction::From(&origin),
        (rank, displacement, target_count, target_type),
        |Epoch { steps, area, .. }, rank, target| {
            match origin.lend() {
                Some(bytes) => for_each_run(target, |offset, run| {
                    let run = &bytes[run];
                    // SAFETY: C has promised to leave the origin alone until the fence.
                    unsafe {
                        steps.put_unbuffered(
                            "MPI_Put",
                            rank,
                            *area,
                            offset,
                            run.as_ptr(),
                            run.len(),
                        )
                    };
                }),
                None => {
                    let bytes = origin.packed();
                    for_each_run(target, |offset, run| {
                        steps.put("MPI_Put", rank, *area, offset, &bytes[run])
                    });
                }
            }
            Ok(())
        },
    )
}

pub fn get(
    data: Address,
    count: c_int,
    datatype: MPI_Datatype,
    rank: c_int,
    displacement: MPI_Aint,
    target_count: c_int,
    target_type: MPI_Datatype,
    win: MPI_Win,
) -> Result {
    let origin = Buffer::new(data, count, datatype)?;
    let target = (rank, displacement, target_count, target_type);
    access(win, Direction::Into(&origin), target, |epoch, rank, target| {
        let Epoch { steps, area, fetched, .. } = epoch;
        // SAFETY: C has promised the origin until the fence, and `fetched` is kept until then.
        let mut fetch = |offset, into: *mut u8, length| unsafe {
            steps.get("MPI_Get", rank, *area, offset, into, length);
        };
        let mut stage = |length, layout: Option<&Buffer>, offset: usize| {
            let mut bytes = vec![0; length];
            let start = bytes.as_mut_ptr();
            let address =
                |layout: &Buffer| Address::of(start).offset(layout.address.0 - offset as isize);
            let layout = layout.map(|layout| Buffer { address: address(layout), ..layout.clone() });
            fetched.push(Fetched { bytes, layout, origin: origin.clone() });
            start
        };
        let (hull, mut runs) = (target.hull(), 0);
        let (first, span) = (hull.start as usize, (hull.end - hull.start) as usize);
        for_each_run(target, |_, _| runs += 1);
        if runs > 1 && span < runs * BYTES_PER_RUN {
            fetch(first, stage(span, Some(target), first), span);
        } else {
            let start =
                origin.start().map_or_else(|| stage(target.length, None, 0), Address::pointer);
            for_each_run(target, |offset, run| {
                fetch(offset, start.wrapping_add(run.start), run.len())
            });
        }
        Ok(())
    })
}

pub fn accumulate(
    data: Address,
    count: c_int,
    datatype: MPI_Datatype,
    rank: c_int,
    displacement: MPI_Aint,
    target_count: c_int,
    target_type: MPI_Datatype,
    op: MPI_Op,
    win: MPI_Win,
) -> Result {
    let origin = Buffer::new(data, count, datatype)?;
    access(
        win,
        Direction::From(&origin),
        (rank, displacement, target_count, target_type),
        |epoch, rank, target| {
            Accumulation::new(op, &origin, target)?.enqueue(epoch, rank, Some(&origin), target);
            Ok(())
        },
    )
}

pub fn get_accumulate(
    data: Address,
    count: c_int,
    datatype: MPI_Datatype,
    result: Address,
    result_count: c_int,
    result_type: MPI_Datatype,
    rank: c_int,
    displacement: MPI_Aint,
    target_count: c_int,
    target_type: MPI_Datatype,
    op: MPI_Op,
    win: MPI_Win,
) -> Result {
    let origin = (op != abi::NO_OP).then(|| Buffer::new(data, count, datatype)).transpose()?;
    let result = Buffer::new(result, result_count, result_type)?;
    access(
        win,
        Direction::Into(&result),
        (rank, displacement, target_count, target_type),
        |epoch, rank, target| {
            let accumulation = Accumulation::new(op, origin.as_ref().unwrap_or(&result), target)?;
            accumulation.fetching_into(result.clone(), epoch).enqueue(
                epoch,
                rank,
                origin.as_ref(),
                target,
            );
            Ok(())
        },
    )
}

pub fn fetch_and_op(
    data: Address,
    result: Address,
    datatype: MPI_Datatype,
    rank: c_int,
    displacement: MPI_Aint,
    op: MPI_Op,
    win: MPI_Win,
) -> Result {
    get_accumulate(data, 1, datatype, result, 1, datatype, rank, displacement, 1, datatype, op, win)
}

pub fn compare_and_swap(
    data: Address,
    expected: Address,
    result: Address,
    datatype: MPI_Datatype,
    rank: c_int,
    displacement: MPI_Aint,
    win: MPI_Win,
) -> Result {
    let [origin, expected, result] =
        [data, expected, result].map(|at| Buffer::new(at, 1, datatype));
    let (origin, expected, result) = (origin?, expected?, result?);
    // Those are the types that bitwise or logical operators take.
    let takes = |which| predefined_on(which, "", &origin.datatype).is_ok();
    let is_integer =
        origin.datatype.is_predefined() && (takes(Predefined::Band) || takes(Predefined::Land));
    ensure!(is_integer, ERR_TYPE, "the datatype must be a predefined integer, logical or byte");
    access(
        win,
        Direction::From(&origin),
        (rank, displacement, 1, datatype),
        |epoch, rank, target| {
            let swap = Accumulation::new(abi::REPLACE, &origin, target)?.only_if(&expected);
            swap.fetching_into(result, epoch).enqueue(epoch, rank, Some(&origin), target);
            Ok(())
        },
    )
}

pub fn win_fence(assertions: c_int, win: MPI_Win) -> Result {
    let window = win.get()?;
    ensure!(assertions & !ASSERTIONS == 0, ERR_ASSERT, "{assertions} is no sum of assertions");
    let mut epoch = lock(&window.epoch);
    let epoch = epoch.as_mut().ok_or_else(|| win.invalid())?;
    block_on(&window.team, epoch.steps.sync_as(Signature::new("MPI_Win_fence"), &[]))?;
    (epoch.is_open, epoch.has_accesses) = (assertions & abi::MODE_NOSUCCEED == 0, false);
    for Fetched { bytes, layout, mut origin } in epoch.fetched.drain(..) {
        let packed = layout.map(|layout| layout.packed());
        origin.unpack(0, packed.as_deref().unwrap_or(&bytes));
    }
    accumulation::conclude(epoch, &window)
}
