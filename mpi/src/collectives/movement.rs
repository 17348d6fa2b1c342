//! The collectives that only move data. What only the root reads is not looked at on other ranks.

use std::ffi::c_int;

use super::{Mode, Staging, blocks, inter};
use crate::abi::{self, MPI_Comm, MPI_Datatype};
use crate::arguments::{Address, Array};
use crate::communicators::{Communicator, check_rank};
use crate::datatypes::buffer::{Buffer, Given};
use crate::failure::{Failure, Result, ensure};
use crate::handles::Ref;

#[inline(always)]
pub(super) fn check_root(root: c_int, comm: &Communicator) -> Result<usize> {
    check_rank(root, comm.team.size(), abi::ERR_ROOT)
}

#[cold]
fn unlike_blocks(sent: usize, room: usize) -> Failure {
    let text = format_args!(
        "sendcount makes a block of {sent} bytes, but recvcount one of {room}: each counts what \
         goes to one rank or comes from one"
    );
    Failure::new(if sent > room { abi::ERR_TRUNCATE } else { abi::ERR_COUNT }, text)
}

/// The root's block for itself, in a call that takes a receive count for an upper limit.
fn check_own_block(sent: usize, room: usize) -> Result<usize> {
    ensure!(sent <= room, ERR_TRUNCATE, "the root sends itself {sent} bytes, with room for {room}");
    Ok(sent)
}

pub fn barrier(mode: Mode<'_>, comm: MPI_Comm) -> Result {
    let comm = comm.get()?;
    mode.run(&comm, &mut Staging::default(), mode.call(&comm.team, mode.signature).barrier())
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
    let (given, staging) = (Given(data, count, datatype), &mut Staging::default());
    let bytes =
        if team.rank() == root { staging.source(given) } else { staging.output(given, 1, false) }?;
    let call = mode.call(team, mode.signature.length(bytes.len(), "").root(root));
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
    let (own, block) =
        (Given(input, send_count, send_type), Given(output, receive_count, receive_type));
    let comm = comm.get()?;
    if comm.is_inter() {
        return gather_blocks(mode, &comm, root, own, |number| blocks::even(block, number));
    }
    let (root, size, staging) =
        (check_root(root, &comm)?, comm.team.size(), &mut Staging::default());
    let is_root = comm.team.rank() == root;
    let own = own.unless_in_place(is_root);
    let output = if is_root { staging.output(block, size, own.is_none())? } else { &mut [] };
    let input = staging.optional_input(own, 1, output)?;
    let length = input.map_or_else(|| output.len() / size, <[u8]>::len);
    if is_root && length.wrapping_mul(size) != output.len() {
        return Err(unlike_blocks(length, output.len() / size));
    }
    staging.check_aliases(&comm)?;
    let call = mode.call(&comm.team, mode.signature.length(length, "").root(root));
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
    gather_blocks(mode, &comm.get()?, root, Given(input, send_count, send_type), blocks)
}

/// A rank's part in a gather or a scatter whose counts only the root knows.
struct Rooted {
    team: superstep_runtime::Comm,
    root: usize,
    /// `None` in place.
    own: Option<Given>,
    /// On the root.
    blocks: Option<Vec<Buffer>>,
}

impl Rooted {
    /// `None` if this rank takes no part.
    fn new(
        comm: &Communicator,
        root: c_int,
        own: Given,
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
            _ => own.unless_in_place(is_root),
        };
        Ok(Some(Rooted { team, root, own, blocks }))
    }
}

fn gather_blocks(
    mode: Mode<'_>,
    comm: &Ref<Communicator>,
    root: c_int,
    own: Given,
    blocks: impl FnOnce(usize) -> Result<Vec<Buffer>>,
) -> Result {
    let Some(Rooted { team, root, own, mut blocks }) = Rooted::new(comm, root, own, blocks)? else {
        return mode.skip();
    };
    let (own, staging) = (own.map(|own| own.check(1)).transpose()?, &mut Staging::default());
    if let Some((own, blocks)) = own.as_ref().zip(blocks.as_mut()) {
        blocks[root].length = check_own_block(own.length, blocks[root].length)?;
    }
    // What a short block leaves of its room must stay as it is.
    let output = blocks.as_ref().map(|blocks| staging.output_blocks(blocks, true));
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
    let (block, own) =
        (Given(input, send_count, send_type), Given(output, receive_count, receive_type));
    let comm = comm.get()?;
    if comm.is_inter() {
        return scatter_blocks(mode, &comm, root, own, |number| blocks::even(block, number));
    }
    let (root, size, staging) =
        (check_root(root, &comm)?, comm.team.size(), &mut Staging::default());
    let is_root = comm.team.rank() == root;
    let output = match own.unless_in_place(is_root) {
        Some(own) => Some(staging.output(own, 1, false)?),
        None => None,
    };
    let input = if is_root {
        staging.input_beside(block, size, output.as_deref().unwrap_or_default())?
    } else {
        &[]
    };
    let length = output.as_deref().map_or_else(|| input.len() / size, <[u8]>::len);
    if is_root && length.wrapping_mul(size) != input.len() {
        return Err(unlike_blocks(input.len() / size, length));
    }
    staging.check_aliases(&comm)?;
    let call = mode.call(&comm.team, mode.signature.length(length, "").root(root));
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
    scatter_blocks(mode, &comm.get()?, root, Given(output, receive_count, receive_type), blocks)
}

fn scatter_blocks(
    mode: Mode<'_>,
    comm: &Ref<Communicator>,
    root: c_int,
    own: Given,
    blocks: impl FnOnce(usize) -> Result<Vec<Buffer>>,
) -> Result {
    let Some(Rooted { team, root, own, blocks }) = Rooted::new(comm, root, own, blocks)? else {
        return mode.skip();
    };
    let (written, staging) = (own.map(|own| own.check(1)).transpose()?, &mut Staging::default());
    let input = blocks.as_ref().map(|blocks| staging.input_blocks(blocks, written.as_slice()));
    // What a short block leaves of its room must stay as it is.
    let mut output = own.map(|own| staging.output(own, 1, true)).transpose()?;
    if let Some(blocks) = blocks
        && let Some(room) = output.take()
    {
        let length = check_own_block(blocks[root].length, room.len())?;
        output = Some(&mut room[..length]);
    }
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
    let (own, block) =
        (Given(input, send_count, send_type), Given(output, receive_count, receive_type));
    let comm = comm.get()?;
    if comm.is_inter() {
        return inter::allgather(mode, &comm, own, blocks::even(block, comm.remote.len())?);
    }
    let (own, size, staging) =
        (own.unless_in_place(true), comm.team.size(), &mut Staging::default());
    let output = staging.output(block, size, own.is_none())?;
    let input = staging.optional_input(own, 1, output)?;
    let length = input.map_or_else(|| output.len() / size, <[u8]>::len);
    if length.wrapping_mul(size) != output.len() {
        return Err(unlike_blocks(length, output.len() / size));
    }
    staging.check_aliases(&comm)?;
    mode.run(
        &comm,
        staging,
        mode.call(&comm.team, mode.signature.length(length, "")).allgather(input, output),
    )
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
    let own = Given(input, send_count, send_type);
    if comm.is_inter() {
        return inter::allgather(mode, &comm, own, blocks);
    }
    let own = own.unless_in_place(true).map(|own| own.check(1)).transpose()?;
    let staging = &mut Staging::default();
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
    let (sent, block) =
        (Given(input, send_count, send_type), Given(output, receive_count, receive_type));
    let comm = comm.get()?;
    let peers = comm.remote.len();
    if comm.is_inter() {
        return exchange_blocks(
            mode,
            &comm,
            Some(blocks::even(sent, peers)?),
            blocks::even(block, peers)?,
        );
    }
    let (sent, staging) = (sent.unless_in_place(true), &mut Staging::default());
    let output = staging.output(block, peers, sent.is_none())?;
    let input = staging.optional_input(sent, peers, output)?;
    if let Some(input) = input.filter(|input| input.len() != output.len()) {
        return Err(unlike_blocks(input.len() / peers, output.len() / peers));
    }
    staging.check_aliases(&comm)?;
    let call = mode.call(&comm.team, mode.signature.length(output.len(), ""));
    mode.run(&comm, staging, call.alltoall(input, output))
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
    let (received, staging) = (inter::for_whole_team(comm, received), &mut Staging::default());
    let output = staging.output_blocks(&received, sent.is_none());
    let input =
        sent.map(|sent| staging.input_blocks(&inter::for_whole_team(comm, sent), &received));
    staging.check_aliases(comm)?;
    mode.run(comm, staging, mode.call(&comm.team, mode.signature).alltoallv(input, output))
}
