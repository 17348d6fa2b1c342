//! Collectives on intercommunicators, as calls of the core on both groups or on one.

use std::ffi::c_int;

use superstep_collectives::raw::{Collective, InputBlocks};
use superstep_runtime::raw::{self, SendMode};
use superstep_runtime::{Comm, Error, Signature};

use super::reductions::prepare;
use super::{Mode, Staging, blocks};
use crate::abi::{self, MPI_Op};
use crate::arguments::Address;
use crate::communicators::Communicator;
use crate::datatypes::buffer::{Buffer, Given};
use crate::failure::Result;
use crate::handles::Ref;
use crate::operators::Combiner;

/// Adds an empty block for each rank of this rank's own group, if that is not the remote one.
pub(super) fn for_whole_team(comm: &Communicator, mut blocks: Vec<Buffer>) -> Vec<Buffer> {
    if comm.is_inter() {
        blocks.resize(comm.team.size(), blocks::empty());
        blocks.rotate_right(comm.remote.start);
    }
    blocks
}

/// No rank knows the lengths in its own group, so this is an all-to-all.
pub(super) fn allgather(
    mode: Mode<'_>,
    comm: &Ref<Communicator>,
    own: Given,
    received: Vec<Buffer>,
) -> Result {
    let (own, staging) = (&own.check(1)?, &mut Staging::default());
    let output = staging.output_blocks(&for_whole_team(comm, received), false);
    let input =
        staging.repeated_input(own, (0..comm.team.size()).map(|rank| comm.remote.contains(&rank)));
    mode.run(comm, staging, mode.call(&comm.team, mode.signature).alltoallv(Some(input), output))
}

/// Reduces the `input` of the ranks `members` of `call`. The first gets the result, and the others nothing.
async fn reduce_among(
    call: &Comm,
    members: &[usize],
    input: &[u8],
    operator: Combiner,
    signature: Signature,
) -> Result<Vec<u8>, Error> {
    let group = call.among(members);
    let mut result = vec![0; if group.rank() == 0 { input.len() } else { 0 }];
    Collective::new(&group, signature).reduce(0, Some(input), &mut result, operator).await?;
    Ok(result)
}

pub(super) fn reduce(
    mode: Mode<'_>,
    comm: &Ref<Communicator>,
    input: Given,
    output: Address,
    op: MPI_Op,
    root: c_int,
) -> Result {
    let Some(team) = comm.rooted_team(root)? else { return mode.skip() };
    let (Given(_, count, datatype), staging) = (input, &mut Staging::default());
    let (operator, signature) = prepare(&mode, comm, count as usize, datatype, op)?;
    if root == abi::ROOT {
        let output = staging.output(Given(output, count, datatype), 1, false)?;
        let call = team.begin(signature);
        return mode.run(comm, staging, async move {
            let received = call.recv_into(1, 0, output).await;
            call.finish(received)
        });
    }
    let input = staging.input_beside(input, 1, &[])?;
    let call = team.begin(signature);
    mode.run(comm, staging, async move {
        let work = async {
            let result =
                reduce_among(&call, &Vec::from_iter(1..call.size()), input, operator, signature)
                    .await?;
            if call.rank() == 1 { call.send(0, 0, &result).await } else { Ok(()) }
        };
        let ended = work.await;
        call.finish(ended)
    })
}

/// Each group gets the reduction of the other's `blocks` of `input`: all of it on every rank, or else in
/// parts of `lengths`.
pub(super) fn reduce_for_all(
    mode: Mode<'_>,
    comm: &Ref<Communicator>,
    (input, blocks): (Given, usize),
    output: Given,
    op: MPI_Op,
    lengths: Option<Vec<usize>>,
) -> Result {
    let (Given(_, count, datatype), staging) = (input, &mut Staging::default());
    let output = staging.output(output, 1, false)?;
    let input = staging.input_beside(input, blocks, output)?;
    let (operator, signature) = prepare(&mode, comm, count as usize * blocks, datatype, op)?;
    let call = comm.team.begin(signature);
    let (members, other_leader) = (Vec::from_iter(comm.local.clone()), comm.remote.start);
    mode.run(comm, staging, async move {
        let work = async {
            let ours = reduce_among(&call, &members, input, operator, signature).await?;
            let (group, mut theirs) = (call.among(&members), vec![0; ours.len()]);
            if group.rank() == 0 {
                let send =
                    raw::post_scattered_send(&call, "", other_leader, 0, ours, SendMode::Eager)?;
                call.recv_into(other_leader, 0, &mut theirs).await?;
                send.await?;
            }
            let spread = Collective::new(&group, signature);
            let Some(lengths) = lengths else {
                output[..theirs.len()].copy_from_slice(&theirs);
                return spread.bcast(0, output).await;
            };
            let blocks = (group.rank() == 0).then(|| InputBlocks::packed(&theirs, lengths));
            spread.scatterv_counts_at_root(0, blocks, Some(output)).await
        };
        let ended = work.await;
        call.finish(ended)
    })
}
