//! Making and merging intercommunicators.

use std::cell::Cell;
use std::ffi::c_int;

use superstep_c::job::lock;
use superstep_collectives::raw::Collective;
use superstep_runtime::raw::{self, CommInternals, SendMode, block_on, team_of};
use superstep_runtime::{Comm, Signature};

use super::construction::{digest, gather_all, hand_out, new_key};
use super::{Communicator, check_rank, world_team};
use crate::abi::{self, MPI_Comm};
use crate::arguments::natural;
use crate::failure::{Result, ensure};

const CREATE: &str = "MPI_Intercomm_create";

/// Sends to a rank of the job, where no receive of the program's can match.
pub fn send_words(name: &'static str, to: usize, tag: u32, words: &[u64]) -> Result {
    let bytes: Vec<u8> = bytemuck::pod_collect_to_vec(words);
    raw::post_scattered_send(world_team()?, name, to, tag, bytes, SendMode::Eager)?.wait()?;
    Ok(())
}

pub fn receive_words(name: &'static str, from: usize, tag: u32) -> Result<Vec<u64>> {
    let (team, from, tag) = (world_team()?, Some(from), Some(tag));
    let length = block_on(team, raw::wait_for_message(team, name, from, tag))?.length;
    let mut words = vec![0; length / size_of::<u64>()];
    block_on(team, raw::receive(team, name, from, tag, bytemuck::cast_slice_mut(&mut words)))?;
    Ok(words)
}

/// What the leaders do. It gives the key of the new team, and then the other group.
fn meet(own: &Communicator, peer: MPI_Comm, leader: c_int, tag: c_int) -> Result<Vec<u64>> {
    let peer = peer.get()?;
    let leader = peer.team.job_rank(peer.peer(leader)?);
    let tag = digest((CREATE, peer.team.team_id(), natural(tag, "the tag", abi::ERR_TAG)?)) as u32;
    let (key, members) = (new_key()?, own.local_group().members);
    let offer = Vec::from_iter([key].into_iter().chain(members.iter().map(|&rank| rank as u64)));
    send_words(CREATE, leader, tag, &offer)?;
    let mut answer = receive_words(CREATE, leader, tag)?;
    answer[0] ^= key;
    Ok(answer)
}

pub fn intercomm_create(
    local: MPI_Comm,
    leader: c_int,
    peer: MPI_Comm,
    remote_leader: c_int,
    tag: c_int,
    out: &Cell<MPI_Comm>,
) -> Result {
    let local = local.get()?;
    local.require_intra()?;
    let leader = check_rank(leader, local.local.len(), abi::ERR_RANK)?;
    let broadcast = |words: &mut [u64]| {
        let call = Collective::new(&local.team, Signature::new(CREATE).root(leader));
        block_on(&local.team, call.bcast(leader, bytemuck::cast_slice_mut(words)))
    };
    let met = if local.rank() == leader {
        meet(&local, peer, remote_leader, tag)
    } else {
        Ok(Vec::new())
    };
    let mut length = [met.as_ref().map_or(0, Vec::len) as u64];
    broadcast(&mut length)?;
    let mut words = met?;
    ensure!(length[0] > 0, ERR_OTHER, "the arguments of the group's leader are wrong");
    words.resize(length[0] as usize, 0);
    broadcast(&mut words)?;

    let ours = local.local_group();
    let theirs = Vec::from_iter(words[1..].iter().map(|&rank| rank as usize));
    ensure!(
        theirs.iter().all(|&rank| ours.rank_of(rank).is_none()),
        ERR_COMM,
        "the two groups overlap"
    );
    let mut sides = [ours.members, theirs];
    sides.sort();
    let team = team_of(&local.team, &sides.concat(), words[0]);
    hand_out(Some(Communicator::between(team, sides[0].len(), local.handler.clone())), out)
}

pub fn intercomm_merge(comm: MPI_Comm, is_high: c_int, out: &Cell<MPI_Comm>) -> Result {
    const NAME: &str = "MPI_Intercomm_merge";
    let comm = comm.get()?;
    comm.require_inter()?;
    let is_high = gather_all(&comm.team, NAME, u8::from(is_high != 0))?;
    let mut sides = [comm.local.clone(), comm.remote.clone()];
    sides.sort_by_key(|side| (is_high[side.start], side.start));
    hand_out(comm.among(NAME, &Vec::from_iter(sides.into_iter().flatten()))?, out)
}

impl Communicator {
    /// The team of a rooted collective on an intercommunicator: the root, and then the other group.
    /// `None` on the rest of the root's group, which takes no part.
    pub fn rooted_team(&self, root: c_int) -> Result<Option<Comm>> {
        let (root, others) = match root {
            abi::PROC_NULL => return Ok(None),
            abi::ROOT => (self.team.rank(), &self.remote),
            _ => (
                self.remote.start + check_rank(root, self.remote.len(), abi::ERR_ROOT)?,
                &self.local,
            ),
        };
        let make = || {
            let members = self.group_of([root].into_iter().chain(others.clone())).members;
            team_of(&self.team, &members, self.team.team_id())
        };
        Ok(Some(lock(&self.rooted_teams).entry(root).or_insert_with(make).clone()))
    }
}
