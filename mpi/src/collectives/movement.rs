//! The collectives that only move data. What only the root reads is not looked at on other ranks.

use std::ffi::c_int;

use super::{Mode, Staging, blocks, inter};
use crate::abi::{self, MPI_Comm, MPI_Datatype};
use crate::arguments::{Address, Array};
use crate::communicators::{Communicator, check_rank};
use crate::datatypes::buffer::Buffer;
use crate::failure::Result;
use crate::handles::Ref;

/// `None` for `MPI_IN_PLACE`, if that is `allowed`.
#[inline(always)]
pub(super) fn unless_in_place(
    data: Address,
    count: c_int,
    datatype: MPI_Datatype,
    allowed: bool,
) -> Result<Option<Buffer>> {
    if allowed && data.is_in_place() {
        Ok(None)
    } else {
        Buffer::new(data, count, datatype).map(Some)
    }
}

#[inline(always)]
pub(super) fn check_root(root: c_int, comm: &Communicator) -> Result<usize> {
    check_rank(root, comm.team.size(), abi::ERR_ROOT)
}

pub fn barrier(mode: Mode<'_>, comm: MPI_Comm) -> Result {
    let comm = comm.get()?;
    mode.run(&comm, Staging::default(), mode.call(&comm.team, mode.signature).barrier())
}

pub fn bcast(
    mode: Mode<'_>,
    data: Address,
    count: c_int,
    datatype: MPI_Datatype,
    root: c_int,
    comm: MPI_Comm,
) -> Result {
    let comm = comm.get()?;
    let rooted;
    let (team, root) = if comm.is_inter() {
        rooted = comm.rooted_team(root)?;
        let Some(team) = &rooted else { return mode.skip() };
        (team, 0)
    } else {
        (&comm.team, check_root(root, &comm)?)
    };
    let (buffer, mut staging) = (Buffer::new(data, count, datatype)?, Staging::default());
    let bytes = match team.rank() == root {
        true => staging.source(&buffer),
        false => staging.output(&buffer, false),
    };
    let call = mode.call(team, mode.signature.length(buffer.length, "").root(root));
    mode.run(&comm, staging, call.bcast(root, bytes))
}

pub fn gather(
    mode: Mode<'_>,
    input: Address,
    send_count: c_int,
    send_type: MPI_Datatype,
    output: Address,
    receive_count: c_int,
    receive_type: MPI_Datatype,
    root: c_int,
    comm: MPI_Comm,
) -> Result {
    let comm = comm.get()?;
    let block = || Buffer::new(output, receive_count, receive_type);
    if comm.is_inter() {
        let blocks = |number| Ok(blocks::even(&block()?, number));
        return gather_blocks(mode, &comm, root, (input, send_count, send_type), blocks);
    }
    let (root, mut staging) = (check_root(root, &comm)?, Staging::default());
    let is_root = comm.team.rank() == root;
    let own = unless_in_place(input, send_count, send_type, is_root)?;
    let (length, output) = if is_root {
        let block = block()?;
        (block.length, staging.output(&block.times(comm.team.size())?, own.is_none()))
    } else {
        (0, Default::default())
    };
    let input = own.map(|own| staging.input_beside(&own, output));
    let call = mode
        .call(&comm.team, mode.signature.length(input.map_or(length, <[u8]>::len), "").root(root));
    staging.check_aliases(&comm)?;
    mode.run(&comm, staging, call.gather(root, input, output))
}

pub fn gatherv(
    mode: Mode<'_>,
    input: Address,
    send_count: c_int,
    send_type: MPI_Datatype,
    output: Address,
    counts: Array<c_int>,
    displacements: Array<c_int>,
    receive_type: MPI_Datatype,
    root: c_int,
    comm: MPI_Comm,
) -> Result {
    let blocks = |number| blocks::varying(output, counts, displacements, receive_type, number);
    gather_blocks(mode, &comm.get()?, root, (input, send_count, send_type), blocks)
}

/// A rank's part in a gather or a scatter whose counts only the root knows.
struct Rooted {
    team: superstep_runtime::Comm,
    root: usize,
    /// `None` in place.
    own: Option<Buffer>,
    /// On the root.
    blocks: Option<Vec<Buffer>>,
}

impl Rooted {
    /// `None` if this rank takes no part.
    fn new(
        comm: &Communicator,
        root: c_int,
        (data, count, datatype): (Address, c_int, MPI_Datatype),
        blocks: impl FnOnce(usize) -> Result<Vec<Buffer>>,
    ) -> Result<Option<Rooted>> {
        let (team, root) = match comm.is_inter() {
            true => (comm.rooted_team(root)?, 0),
            false => (Some(comm.team.clone()), check_root(root, comm)?),
        };
        let Some(team) = team else { return Ok(None) };
        let is_root = team.rank() == root;
        let mut blocks = is_root.then(|| blocks(comm.remote.len())).transpose()?;
        let own = match &mut blocks {
            Some(blocks) if comm.is_inter() => {
                blocks.insert(root, blocks::empty());
                None
            }
            _ => unless_in_place(data, count, datatype, is_root)?,
        };
        Ok(Some(Rooted { team, root, own, blocks }))
    }
}

fn gather_blocks(
    mode: Mode<'_>,
    comm: &Ref<Communicator>,
    root: c_int,
    own: (Address, c_int, MPI_Datatype),
    blocks: impl FnOnce(usize) -> Result<Vec<Buffer>>,
) -> Result {
    let Some(Rooted { team, root, own, blocks }) = Rooted::new(comm, root, own, blocks)? else {
        return mode.skip();
    };
    let mut staging = Staging::default();
    let output = blocks.as_ref().map(|blocks| staging.output_blocks(blocks, own.is_none()));
    let input = own.map(|own| staging.input_among(&own, blocks.as_deref().unwrap_or_default()));
    let call = mode.call(&team, mode.signature.root(root));
    staging.check_aliases(comm)?;
    mode.run(comm, staging, call.gatherv_counts_at_root(root, input, output))
}

pub fn scatter(
    mode: Mode<'_>,
    input: Address,
    send_count: c_int,
    send_type: MPI_Datatype,
    output: Address,
    receive_count: c_int,
    receive_type: MPI_Datatype,
    root: c_int,
    comm: MPI_Comm,
) -> Result {
    let comm = comm.get()?;
    let block = || Buffer::new(input, send_count, send_type);
    if comm.is_inter() {
        let blocks = |number| Ok(blocks::even(&block()?, number));
        return scatter_blocks(mode, &comm, root, (output, receive_count, receive_type), blocks);
    }
    let (root, mut staging) = (check_root(root, &comm)?, Staging::default());
    let is_root = comm.team.rank() == root;
    let own = unless_in_place(output, receive_count, receive_type, is_root)?;
    let output = own.map(|own| staging.output(&own, false));
    let (length, input) = if is_root {
        let block = block()?;
        (
            block.length,
            staging.input_beside(
                &block.times(comm.team.size())?,
                output.as_deref().unwrap_or_default(),
            ),
        )
    } else {
        (output.as_deref().map_or(0, <[u8]>::len), Default::default())
    };
    let call = mode.call(&comm.team, mode.signature.length(length, "").root(root));
    staging.check_aliases(&comm)?;
    mode.run(&comm, staging, call.scatter(root, input, output))
}

pub fn scatterv(
    mode: Mode<'_>,
    input: Address,
    counts: Array<c_int>,
    displacements: Array<c_int>,
    send_type: MPI_Datatype,
    output: Address,
    receive_count: c_int,
    receive_type: MPI_Datatype,
    root: c_int,
    comm: MPI_Comm,
) -> Result {
    let blocks = |number| blocks::varying(input, counts, displacements, send_type, number);
    scatter_blocks(mode, &comm.get()?, root, (output, receive_count, receive_type), blocks)
}

fn scatter_blocks(
    mode: Mode<'_>,
    comm: &Ref<Communicator>,
    root: c_int,
    own: (Address, c_int, MPI_Datatype),
    blocks: impl FnOnce(usize) -> Result<Vec<Buffer>>,
) -> Result {
    let Some(Rooted { team, root, own, blocks }) = Rooted::new(comm, root, own, blocks)? else {
        return mode.skip();
    };
    let mut staging = Staging::default();
    let input = blocks.map(|blocks| staging.input_blocks(&blocks, own.as_slice()));
    let output = own.map(|own| staging.output(&own, false));
    let call = mode.call(&team, mode.signature.root(root));
    staging.check_aliases(comm)?;
    mode.run(comm, staging, call.scatterv_counts_at_root(root, input, output))
}

pub fn allgather(
    mode: Mode<'_>,
    input: Address,
    send_count: c_int,
    send_type: MPI_Datatype,
    output: Address,
    receive_count: c_int,
    receive_type: MPI_Datatype,
    comm: MPI_Comm,
) -> Result {
    let (comm, block) = (comm.get()?, Buffer::new(output, receive_count, receive_type)?);
    let own = unless_in_place(input, send_count, send_type, !comm.is_inter())?;
    if let Some(own) = own.as_ref().filter(|_| comm.is_inter()) {
        return inter::allgather(mode, &comm, own, blocks::even(&block, comm.remote.len()));
    }
    let (signature, mut staging) = (mode.signature.length(block.length, ""), Staging::default());
    let output = staging.output(&block.times(comm.team.size())?, own.is_none());
    let input = own.map(|own| staging.input_beside(&own, output));
    staging.check_aliases(&comm)?;
    mode.run(&comm, staging, mode.call(&comm.team, signature).allgather(input, output))
}

pub fn allgatherv(
    mode: Mode<'_>,
    input: Address,
    send_count: c_int,
    send_type: MPI_Datatype,
    output: Address,
    counts: Array<c_int>,
    displacements: Array<c_int>,
    receive_type: MPI_Datatype,
    comm: MPI_Comm,
) -> Result {
    let comm = comm.get()?;
    let blocks = blocks::varying(output, counts, displacements, receive_type, comm.remote.len())?;
    let own = unless_in_place(input, send_count, send_type, !comm.is_inter())?;
    if let Some(own) = own.as_ref().filter(|_| comm.is_inter()) {
        return inter::allgather(mode, &comm, own, blocks);
    }
    let mut staging = Staging::default();
    let output = staging.output_blocks(&blocks, own.is_none());
    let input = own.map(|own| staging.input_among(&own, &blocks));
    staging.check_aliases(&comm)?;
    mode.run(&comm, staging, mode.call(&comm.team, mode.signature).allgatherv(input, output))
}

pub fn alltoall(
    mode: Mode<'_>,
    input: Address,
    send_count: c_int,
    send_type: MPI_Datatype,
    output: Address,
    receive_count: c_int,
    receive_type: MPI_Datatype,
    comm: MPI_Comm,
) -> Result {
    let (comm, block) = (comm.get()?, Buffer::new(output, receive_count, receive_type)?);
    let (sent, peers) =
        (unless_in_place(input, send_count, send_type, !comm.is_inter())?, comm.remote.len());
    if comm.is_inter() {
        let sent = sent.map(|sent| blocks::even(&sent, peers));
        return exchange_blocks(mode, &comm, sent, blocks::even(&block, peers));
    }
    let (signature, mut staging) = (mode.signature.length(block.length, ""), Staging::default());
    let sent = sent.map(|sent| sent.times(peers)).transpose()?;
    let output = staging.output(&block.times(peers)?, sent.is_none());
    let input = sent.map(|sent| staging.input_beside(&sent, output));
    staging.check_aliases(&comm)?;
    mode.run(&comm, staging, mode.call(&comm.team, signature).alltoall(input, output))
}

pub fn alltoallv(
    mode: Mode<'_>,
    input: Address,
    send_counts: Array<c_int>,
    send_displacements: Array<c_int>,
    send_type: MPI_Datatype,
    output: Address,
    counts: Array<c_int>,
    displacements: Array<c_int>,
    receive_type: MPI_Datatype,
    comm: MPI_Comm,
) -> Result {
    let comm = comm.get()?;
    let (peers, is_sent) = (comm.remote.len(), comm.is_inter() || !input.is_in_place());
    let sent =
        is_sent.then(|| blocks::varying(input, send_counts, send_displacements, send_type, peers));
    exchange_blocks(
        mode,
        &comm,
        sent.transpose()?,
        blocks::varying(output, counts, displacements, receive_type, peers)?,
    )
}

pub fn alltoallw(
    mode: Mode<'_>,
    input: Address,
    send_counts: Array<c_int>,
    send_displacements: Array<c_int>,
    send_types: Array<MPI_Datatype>,
    output: Address,
    counts: Array<c_int>,
    displacements: Array<c_int>,
    types: Array<MPI_Datatype>,
    comm: MPI_Comm,
) -> Result {
    let comm = comm.get()?;
    let (peers, is_sent) = (comm.remote.len(), comm.is_inter() || !input.is_in_place());
    let sent =
        is_sent.then(|| blocks::typed(input, send_counts, send_displacements, send_types, peers));
    exchange_blocks(
        mode,
        &comm,
        sent.transpose()?,
        blocks::typed(output, counts, displacements, types, peers)?,
    )
}

/// An all-to-all with a block for each remote rank.
fn exchange_blocks(
    mode: Mode<'_>,
    comm: &Ref<Communicator>,
    sent: Option<Vec<Buffer>>,
    received: Vec<Buffer>,
) -> Result {
    let (received, mut staging) = (inter::for_whole_team(comm, received), Staging::default());
    let output = staging.output_blocks(&received, sent.is_none());
    let input =
        sent.map(|sent| staging.input_blocks(&inter::for_whole_team(comm, sent), &received));
    staging.check_aliases(comm)?;
    mode.run(comm, staging, mode.call(&comm.team, mode.signature).alltoallv(input, output))
}
