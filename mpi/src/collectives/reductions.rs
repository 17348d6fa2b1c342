//! Reductions.

use std::ffi::c_int;

use superstep_runtime::Signature;

use super::movement::check_root;
use super::{Mode, Staging, inter};
use crate::abi::{self, MPI_Comm, MPI_Datatype, MPI_Op};
use crate::arguments::{Address, Array};
use crate::communicators::Communicator;
use crate::datatypes::buffer::{Buffer, Given};
use crate::failure::Result;
use crate::operators::Combiner;

/// The operator of a reduction of `count` elements, and what its ranks must agree on.
#[inline(always)]
pub(super) fn prepare(
    mode: &Mode<'_>,
    comm: &Communicator,
    count: usize,
    datatype: MPI_Datatype,
    op: MPI_Op,
) -> Result<(Combiner, Signature)> {
    let datatype = datatype.get()?;
    let operator = op.get()?.on(&datatype, &comm.team)?;
    let (length, unit, scalar) = match &datatype.uniform {
        Some(uniform) if datatype.is_predefined() => (count, uniform.name, uniform.scalar as u64),
        _ => (count.wrapping_mul(datatype.size()), "", u64::MAX),
    };
    Ok((operator, mode.signature.length(length, unit).detail(scalar)))
}

/// The input, unless it is in place, and the output. With `keeps`, the call may leave that as it is.
#[inline(always)]
fn stage(
    staging: &mut Staging,
    input: Given,
    output: Address,
    keeps: bool,
) -> Result<(Option<&'static [u8]>, &'static mut [u8])> {
    let (output, input) = (Given(output, input.1, input.2), input.unless_in_place(true));
    let output = staging.output(output, 1, input.is_none() || keeps)?;
    Ok((staging.optional_input(input, 1, output)?, output))
}

pub fn reduce(
    mode: Mode<'_>,
    input: Address,
    output: Address,
    count: c_int,
    datatype: MPI_Datatype,
    op: MPI_Op,
    root: c_int,
    comm: MPI_Comm,
) -> Result {
    let (comm, input, staging) =
        (comm.get()?, Given(input, count, datatype), &mut Staging::default());
    if comm.is_inter() {
        return inter::reduce(mode, &comm, input, output, op, root);
    }
    let root = check_root(root, &comm)?;
    let (input, output) = match comm.team.rank() == root {
        true => stage(staging, input, output, false)?,
        false => (Some(staging.input_beside(input, 1, &[])?), Default::default()),
    };
    let (operator, signature) = prepare(&mode, &comm, count as usize, datatype, op)?;
    staging.check_aliases(&comm)?;
    mode.run(
        &comm,
        staging,
        mode.call(&comm.team, signature.root(root)).reduce(root, input, output, operator),
    )
}

pub fn allreduce(
    mode: Mode<'_>,
    input: Address,
    output: Address,
    count: c_int,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
) -> Result {
    let (comm, input, staging) =
        (comm.get()?, Given(input, count, datatype), &mut Staging::default());
    if comm.is_inter() {
        return inter::reduce_for_all(
            mode,
            &comm,
            (input, 1),
            Given(output, count, datatype),
            op,
            None,
        );
    }
    let (input, output) = stage(staging, input, output, false)?;
    let (operator, signature) = prepare(&mode, &comm, count as usize, datatype, op)?;
    staging.check_aliases(&comm)?;
    mode.run(&comm, staging, mode.call(&comm.team, signature).allreduce(input, output, operator))
}

pub fn scan(
    mode: Mode<'_>,
    input: Address,
    output: Address,
    count: c_int,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
) -> Result {
    let (comm, staging) = (comm.get()?, &mut Staging::default());
    comm.require_intra()?;
    let (input, output) = stage(staging, Given(input, count, datatype), output, false)?;
    let (operator, signature) = prepare(&mode, &comm, count as usize, datatype, op)?;
    staging.check_aliases(&comm)?;
    mode.run(&comm, staging, mode.call(&comm.team, signature).scan(input, output, operator))
}

pub fn exscan(
    mode: Mode<'_>,
    input: Address,
    output: Address,
    count: c_int,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
) -> Result {
    let (comm, input, staging) =
        (comm.get()?, Given(input, count, datatype), &mut Staging::default());
    comm.require_intra()?;
    let is_first = comm.team.rank() == 0;
    // The first rank gets nothing, and needs no buffer for it.
    let (input, output) = match is_first && output == Address::NULL && !input.0.is_in_place() {
        true => (None, staging.scratch_copy(&input.check(1)?)),
        false => stage(staging, input, output, is_first)?,
    };
    let (operator, signature) = prepare(&mode, &comm, count as usize, datatype, op)?;
    staging.check_aliases(&comm)?;
    mode.run(&comm, staging, mode.call(&comm.team, signature).exscan(input, output, operator))
}

pub fn reduce_scatter_block(
    mode: Mode<'_>,
    input: Address,
    output: Address,
    count: c_int,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
) -> Result {
    let (comm, own, staging) =
        (comm.get()?, Given(output, count, datatype), &mut Staging::default());
    let whole = (Given(input, count, datatype), comm.local.len());
    if comm.is_inter() {
        return inter::reduce_for_all(
            mode,
            &comm,
            whole,
            own,
            op,
            Some(vec![own.check(1)?.length; whole.1]),
        );
    }
    let (input, output) = stage_scattered(staging, whole, own)?;
    let (operator, signature) = prepare(&mode, &comm, count as usize * whole.1, datatype, op)?;
    staging.check_aliases(&comm)?;
    mode.run(
        &comm,
        staging,
        mode.call(&comm.team, signature).reduce_scatter(input, output, operator),
    )
}

pub fn reduce_scatter(
    mode: Mode<'_>,
    input: Address,
    output: Address,
    counts: Array<c_int>,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
) -> Result {
    let (comm, size, staging) =
        (comm.get()?, Buffer::relative(1, datatype)?.length, &mut Staging::default());
    let counts = counts.naturals(comm.local.len(), abi::ERR_COUNT)?;
    let (own, total) = (Given(output, counts[comm.rank()] as c_int, datatype), counts.iter().sum());
    let whole = (Given(input, (total > 0).into(), datatype), total);
    let lengths = Vec::from_iter(counts.iter().map(|count| count.saturating_mul(size)));
    if comm.is_inter() {
        return inter::reduce_for_all(mode, &comm, whole, own, op, Some(lengths));
    }
    let (input, output) = stage_scattered(staging, whole, own)?;
    let (operator, signature) = prepare(&mode, &comm, total, datatype, op)?;
    staging.check_aliases(&comm)?;
    mode.run(
        &comm,
        staging,
        mode.call(&comm.team, signature).reduce_scatterv(input, &lengths, output, operator),
    )
}

/// The whole vector is `blocks` of `input`. In place the output is as long, and otherwise it is this
/// rank's `own` block.
#[inline(always)]
fn stage_scattered(
    staging: &mut Staging,
    (input, blocks): (Given, usize),
    own: Given,
) -> Result<(Option<&'static [u8]>, &'static mut [u8])> {
    if input.0.is_in_place() {
        return Ok((None, staging.output(Given(own.0, input.1, input.2), blocks, true)?));
    }
    let output = staging.output(own, 1, false)?;
    Ok((Some(staging.input_beside(input, blocks, output)?), output))
}
