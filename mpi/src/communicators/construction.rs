//! Making communicators from others, and freeing them.

use std::cell::Cell;
use std::ffi::c_int;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Pod;
use superstep_collectives::raw::Collective;
use superstep_collectives::raw::tuning::InheritedTuning;
use superstep_runtime::raw::{CommInternals, block_on, team_of};
use superstep_runtime::{Comm, Signature};

use super::{Communicator, world_team};
use crate::abi::{self, MPI_Comm, MPI_Group, MPI_Info, MPI_Request};
use crate::arguments::natural;
use crate::failure::{Result, ensure, fail};
use crate::groups::Group;
use crate::handles::Ref;
use crate::{info, requests};

/// Makes the team of `ranks` of `parent`, or `None` if this rank is not among them. It takes no
/// messages. The team has what `parent` knows of the network once the future has ended.
fn begin_team(
    parent: &Comm,
    name: &'static str,
    ranks: Option<&[usize]>,
) -> (Option<Comm>, impl Future<Output = Result> + Send + use<>) {
    let call = parent.begin(Signature::new(name));
    let team = match ranks {
        Some(ranks) => ranks.contains(&parent.rank()).then(|| call.among(ranks).duplicate()),
        None => Some(call.duplicate()),
    };
    let (tuning, heir) = (InheritedTuning::of(&call), team.clone());
    let inherit = async move {
        let passed = match heir {
            Some(team) => tuning.pass_to(&team).await,
            None => Ok(()),
        };
        Ok(call.finish(passed)?)
    };
    (team, inherit)
}

/// Every rank's `value`, by its rank in `team`.
pub fn gather_all<T: Pod>(team: &Comm, name: &'static str, value: T) -> Result<Vec<T>> {
    let mut all = vec![value; team.size()];
    let call = Collective::new(team, Signature::new(name));
    block_on(team, call.allgather(None, bytemuck::cast_slice_mut(&mut all)))?;
    Ok(all)
}

impl Communicator {
    /// The team of `ranks` of this one's team. All ranks call it, each with its own list or an empty one.
    pub fn team_among(&self, name: &'static str, ranks: &[usize]) -> Result<Option<Comm>> {
        let (team, inherit) = begin_team(&self.team, name, Some(ranks));
        block_on(&self.team, inherit).map(|()| team)
    }

    /// The same as an intracommunicator.
    pub fn among(&self, name: &'static str, ranks: &[usize]) -> Result<Option<Communicator>> {
        Ok(self.team_among(name, ranks)?.map(|team| Communicator::new(team, self.handler.clone())))
    }

    fn split(&self, name: &'static str, color: c_int, key: c_int) -> Result<Option<Communicator>> {
        let all = gather_all(&self.team, name, [color, key])?;
        let chosen = |side: std::ops::Range<usize>| {
            let mut ranks = Vec::from_iter(
                side.filter(|&rank| all[rank][0] == color && color != abi::UNDEFINED),
            );
            ranks.sort_by_key(|&rank| all[rank][1]);
            ranks
        };
        if !self.is_inter() {
            return self.among(name, &chosen(self.local.clone()));
        }
        let boundary = self.local.start.max(self.remote.start);
        let sides = [0..boundary, boundary..all.len()].map(chosen);
        let ranks = if sides.iter().any(Vec::is_empty) { Vec::new() } else { sides.concat() };
        let team = self.team_among(name, &ranks)?;
        Ok(team.map(|team| Communicator::between(team, sides[0].len(), self.handler.clone())))
    }

    /// The ranks in this one's group of the members of `group`.
    fn ranks_of(&self, group: &Group) -> Result<Vec<usize>> {
        let own = self.local_group();
        let outside = |member| {
            fail!(
                ERR_GROUP,
                "the group has rank {member} of MPI_COMM_WORLD, which the communicator lacks"
            )
        };
        group
            .members
            .iter()
            .map(|&member| own.rank_of(member).ok_or_else(|| outside(member)))
            .collect()
    }
}

pub fn hand_out(comm: Option<Communicator>, out: &Cell<MPI_Comm>) -> Result {
    out.set(comm.map(Ref::new).transpose()?.map_or(abi::COMM_NULL, |comm| comm.hand_out()));
    Ok(())
}

/// Without a `request`, it blocks.
fn duplicate(
    name: &'static str,
    comm: MPI_Comm,
    out: &Cell<MPI_Comm>,
    request: Option<&Cell<MPI_Request>>,
) -> Result {
    let comm = comm.get()?;
    let (team, inherit) = begin_team(&comm.team, name, None);
    let copy = Ref::new(Communicator {
        local: comm.local.clone(),
        remote: comm.remote.clone(),
        topology: comm.topology.clone(),
        ..Communicator::new(team.expect("all ranks are in it"), comm.handler.clone())
    })?;
    match request {
        Some(request) => request.set(requests::spawn(comm.clone(), inherit)?),
        None => block_on(&comm.team, inherit)?,
    }
    out.set(abi::COMM_NULL);
    comm.attributes.copy_to(comm.handle().0, &copy.attributes, copy.handle().0)?;
    out.set(copy.hand_out());
    Ok(())
}

pub fn comm_dup(comm: MPI_Comm, out: &Cell<MPI_Comm>) -> Result {
    duplicate("MPI_Comm_dup", comm, out, None)
}

pub fn comm_dup_with_info(comm: MPI_Comm, hints: MPI_Info, out: &Cell<MPI_Comm>) -> Result {
    info::check_hints(hints)?;
    duplicate("MPI_Comm_dup_with_info", comm, out, None)
}

pub fn comm_idup(comm: MPI_Comm, out: &Cell<MPI_Comm>, request: &Cell<MPI_Request>) -> Result {
    duplicate("MPI_Comm_idup", comm, out, Some(request))
}

pub fn comm_idup_with_info(
    comm: MPI_Comm,
    hints: MPI_Info,
    out: &Cell<MPI_Comm>,
    request: &Cell<MPI_Request>,
) -> Result {
    info::check_hints(hints)?;
    duplicate("MPI_Comm_idup_with_info", comm, out, Some(request))
}

pub fn comm_split(comm: MPI_Comm, color: c_int, key: c_int, out: &Cell<MPI_Comm>) -> Result {
    ensure!(
        color >= 0 || color == abi::UNDEFINED,
        ERR_ARG,
        "the color is {color}, which is negative"
    );
    hand_out(comm.get()?.split("MPI_Comm_split", color, key)?, out)
}

/// The only part of the hardware that it knows is a host.
pub fn comm_split_type(
    comm: MPI_Comm,
    kind: c_int,
    key: c_int,
    hints: MPI_Info,
    out: &Cell<MPI_Comm>,
) -> Result {
    let comm = comm.get()?;
    info::check_hints(hints)?;
    let host = comm.team.roster().host_of[comm.team.job_rank(comm.team.rank())];
    let resource = hints.get().and_then(|hints| hints.get(b"mpi_hw_resource_type")).ok().flatten();
    let is_host_named = resource.is_some_and(|name| name == b"mpi_shared_memory");
    let is_by_host =
        kind == abi::COMM_TYPE_SHARED || kind == abi::COMM_TYPE_HW_GUIDED && is_host_named;
    let color = if is_by_host { host as c_int } else { abi::UNDEFINED };
    hand_out(comm.split("MPI_Comm_split_type", color, key)?, out)
}

pub fn comm_create(comm: MPI_Comm, group: MPI_Group, out: &Cell<MPI_Comm>) -> Result {
    let (comm, group) = (comm.get()?, group.get()?);
    let ranks = comm.ranks_of(&group)?;
    if !comm.is_inter() {
        return hand_out(comm.among("MPI_Comm_create", &ranks)?, out);
    }
    let (color, key) = group.own_rank()?.map_or((abi::UNDEFINED, 0), |rank| (0, rank as c_int));
    hand_out(comm.split("MPI_Comm_create", color, key)?, out)
}

/// A key for [`team_of`] that no rank has had before.
pub fn new_key() -> Result<u64> {
    static MADE: AtomicU64 = AtomicU64::new(0);
    Ok(digest((world_team()?.rank(), MADE.fetch_add(1, Relaxed))))
}

/// Alike on all ranks, since they run one build.
pub fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

pub fn comm_create_group(
    comm: MPI_Comm,
    group: MPI_Group,
    tag: c_int,
    out: &Cell<MPI_Comm>,
) -> Result {
    const NAME: &str = "MPI_Comm_create_group";
    let (comm, group) = (comm.get()?, group.get()?);
    comm.require_intra()?;
    comm.ranks_of(&group)?;
    let tag = digest((NAME, comm.team.team_id(), natural(tag, "the tag", abi::ERR_TAG)?)) as u32;
    let Some(rank) = group.own_rank()? else { return hand_out(None, out) };
    // The members have no team yet, so the first one's key goes to each by a message.
    let key = match group.members.split_first() {
        Some((_, others)) if rank == 0 => {
            let key = new_key()?;
            others.iter().try_for_each(|&to| super::inter::send_words(NAME, to, tag, &[key]))?;
            key
        }
        _ => super::inter::receive_words(NAME, group.members[0], tag)?[0],
    };
    let team = team_of(&comm.team, &group.members, key);
    hand_out(Some(Communicator::new(team, comm.handler.clone())), out)
}

pub fn comm_free(comm: &Cell<MPI_Comm>) -> Result {
    let handle = comm.get();
    if handle.holds() > 0 {
        handle.get()?.attributes.delete_all(handle.0)?;
    }
    handle.release()?;
    comm.set(abi::COMM_NULL);
    Ok(())
}

pub fn comm_disconnect(comm: &Cell<MPI_Comm>) -> Result {
    let team = comm.get().get()?.team.clone();
    block_on(&team, Collective::new(&team, Signature::new("MPI_Comm_disconnect")).barrier())?;
    comm_free(comm)
}
