//! Reductions.

use std::ffi::c_int;

use superstep_runtime::Signature;

use super::movement::check_root;
use super::{Mode, Staging, inter};
use crate::abi::{self, MPI_Comm, MPI_Datatype, MPI_Op};
use crate::arguments::{Address, Array};
use crate::communicators::Communicator;
use crate::datatypes::buffer::Buffer;
use crate::failure::Result;
use crate::handles::Ref;
use crate::operators::Combiner;

/// What all ranks of a reduction pass alike.
pub(super) struct Reduction {
    pub(super) comm: Ref<Communicator>,
    /// It has no address yet.
    pub(super) vector: Buffer,
    pub(super) operator: Combiner,
    pub(super) signature: Signature,
}

impl Reduction {
    #[inline(always)]
    fn new(
        mode: &Mode<'_>,
        comm: Ref<Communicator>,
        vector: Buffer,
        op: MPI_Op,
    ) -> Result<Reduction> {
        let operator = op.get()?.on(&vector.datatype, &comm.team)?;
        let signature = match vector.datatype.uniform {
            Some(uniform) => mode
                .signature
                .length(vector.length / uniform.size.max(1), uniform.name)
                .detail(uniform.scalar as u64),
            None => mode.signature.length(vector.length, ""),
        };
        Ok(Reduction { comm, vector, operator, signature })
    }

    /// The input, unless it is in place, and the output. With `keeps`, the call may leave that as it is.
    #[inline(always)]
    fn stage(
        &self,
        staging: &mut Staging,
        input: Address,
        output: Address,
        keeps: bool,
    ) -> Result<(Option<&'static [u8]>, &'static mut [u8])> {
        let is_in_place = input.is_in_place();
        let output = staging.output(&self.vector.clone().at(output)?, is_in_place || keeps);
        let input = if is_in_place {
            None
        } else {
            Some(staging.input_beside(&self.vector.clone().at(input)?, output))
        };
        Ok((input, output))
    }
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
    let comm = comm.get()?;
    if comm.is_inter() && root == abi::PROC_NULL {
        return mode.skip();
    }
    let reduction = Reduction::new(&mode, comm, Buffer::relative(count, datatype)?, op)?;
    if reduction.comm.is_inter() {
        return inter::reduce(mode, reduction, input, output, root);
    }
    let (root, mut staging) = (check_root(root, &reduction.comm)?, Staging::default());
    let (input, output) = match reduction.comm.team.rank() == root {
        true => reduction.stage(&mut staging, input, output, false)?,
        false => (Some(staging.input(&reduction.vector.clone().at(input)?)), Default::default()),
    };
    let Reduction { comm, operator, signature, .. } = reduction;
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
    let reduction = Reduction::new(&mode, comm.get()?, Buffer::relative(count, datatype)?, op)?;
    if reduction.comm.is_inter() {
        let output = reduction.vector.clone().at(output)?;
        return inter::reduce_for_all(mode, reduction, input, &output, None);
    }
    let mut staging = Staging::default();
    let (input, output) = reduction.stage(&mut staging, input, output, false)?;
    let Reduction { comm, operator, signature, .. } = reduction;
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
    let reduction = Reduction::new(&mode, comm.get()?, Buffer::relative(count, datatype)?, op)?;
    reduction.comm.require_intra()?;
    let mut staging = Staging::default();
    let (input, output) = reduction.stage(&mut staging, input, output, false)?;
    let Reduction { comm, operator, signature, .. } = reduction;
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
    let reduction = Reduction::new(&mode, comm.get()?, Buffer::relative(count, datatype)?, op)?;
    reduction.comm.require_intra()?;
    let (is_first, mut staging) = (reduction.comm.team.rank() == 0, Staging::default());
    // The first rank gets nothing, and needs no buffer for it.
    let (input, output) = match is_first && output == Address::NULL && !input.is_in_place() {
        true => (None, staging.scratch_copy(&reduction.vector.clone().at(input)?)),
        false => reduction.stage(&mut staging, input, output, is_first)?,
    };
    let Reduction { comm, operator, signature, .. } = reduction;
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
    let (comm, own) = (comm.get()?, Buffer::relative(count, datatype)?);
    let size = comm.local.len();
    let reduction = Reduction::new(&mode, comm, own.clone().times(size)?, op)?;
    if reduction.comm.is_inter() {
        let lengths = vec![own.length; size];
        return inter::reduce_for_all(mode, reduction, input, &own.at(output)?, Some(lengths));
    }
    let mut staging = Staging::default();
    let (input, output) = stage_scattered(&mut staging, &reduction.vector, own, input, output)?;
    let Reduction { comm, operator, signature, .. } = reduction;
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
    let (comm, element) = (comm.get()?, Buffer::relative(1, datatype)?);
    let counts = counts.naturals(comm.local.len(), abi::ERR_COUNT)?;
    let (own, whole) =
        (element.clone().times(counts[comm.rank()])?, element.clone().times(counts.iter().sum())?);
    let lengths = Vec::from_iter(counts.iter().map(|count| count * element.length));
    let reduction = Reduction::new(&mode, comm, whole, op)?;
    if reduction.comm.is_inter() {
        return inter::reduce_for_all(mode, reduction, input, &own.at(output)?, Some(lengths));
    }
    let mut staging = Staging::default();
    let (input, output) = stage_scattered(&mut staging, &reduction.vector, own, input, output)?;
    let Reduction { comm, operator, signature, .. } = reduction;
    staging.check_aliases(&comm)?;
    mode.run(
        &comm,
        staging,
        mode.call(&comm.team, signature).reduce_scatterv(input, &lengths, output, operator),
    )
}

/// In place, the output is the `whole` vector, and otherwise this rank's `own` block.
#[inline(always)]
fn stage_scattered(
    staging: &mut Staging,
    whole: &Buffer,
    own: Buffer,
    input: Address,
    output: Address,
) -> Result<(Option<&'static [u8]>, &'static mut [u8])> {
    if input.is_in_place() {
        return Ok((None, staging.output(&whole.clone().at(output)?, true)));
    }
    let output = staging.output(&own.at(output)?, false);
    Ok((Some(staging.input_beside(&whole.clone().at(input)?, output)), output))
}
