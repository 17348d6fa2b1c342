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

/// Checks an access, and unless it is empty passes it to `start` with its rank. The addresses of
/// its `target` are offsets into that rank's memory.
fn access(
    win: MPI_Win,
    origin: &Buffer,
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
    let (ours, theirs) = (origin.length, target.length);
    ensure!(ours == theirs, ERR_TYPE, "the origin has {ours} bytes, but the target has {theirs}");
    if ours == 0 {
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
        &origin,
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
    access(win, &origin, (rank, displacement, target_count, target_type), |epoch, rank, target| {
        let Epoch { steps, area, fetched, .. } = epoch;
        let start = origin.start().map_or_else(
            || fetched.push_mut((vec![0; origin.length], origin.clone())).0.as_mut_ptr(),
            Address::pointer,
        );
        // SAFETY: C has promised the origin until the fence, and `fetched` is kept until then.
        for_each_run(target, |offset, run| unsafe {
            steps.get("MPI_Get", rank, *area, offset, start.add(run.start), run.len());
        });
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
    access(win, &origin, (rank, displacement, target_count, target_type), |epoch, rank, target| {
        Accumulation::new(op, &origin, target)?.enqueue(epoch, rank, Some(&origin), target);
        Ok(())
    })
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
    access(win, &result, (rank, displacement, target_count, target_type), |epoch, rank, target| {
        let accumulation = Accumulation::new(op, origin.as_ref().unwrap_or(&result), target)?;
        accumulation.fetching_into(result.clone(), epoch).enqueue(
            epoch,
            rank,
            origin.as_ref(),
            target,
        );
        Ok(())
    })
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
    access(win, &origin, (rank, displacement, 1, datatype), |epoch, rank, target| {
        let swap = Accumulation::new(abi::REPLACE, &origin, target)?.only_if(&expected);
        swap.fetching_into(result, epoch).enqueue(epoch, rank, Some(&origin), target);
        Ok(())
    })
}

pub fn win_fence(assertions: c_int, win: MPI_Win) -> Result {
    let window = win.get()?;
    ensure!(assertions & !ASSERTIONS == 0, ERR_ASSERT, "{assertions} is no sum of assertions");
    let mut epoch = lock(&window.epoch);
    let epoch = epoch.as_mut().ok_or_else(|| win.invalid())?;
    block_on(&window.team, epoch.steps.sync_as(Signature::new("MPI_Win_fence"), &[]))?;
    (epoch.is_open, epoch.has_accesses) = (assertions & abi::MODE_NOSUCCEED == 0, false);
    for (bytes, mut origin) in epoch.fetched.drain(..) {
        origin.unpack(0, &bytes);
    }
    accumulation::conclude(epoch, &window)
}
