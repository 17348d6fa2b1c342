//! Communicators. Each is a team of the core; that of an intercommunicator holds both groups.

pub mod construction;
pub mod inquiry;
pub mod inter;

use std::collections::HashMap;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use superstep_runtime::Comm;
use superstep_runtime::raw::CommInternals;

use crate::abi::{self, MPI_Comm};
use crate::attributes::Attributes;
use crate::errors::handlers::HandlerCell;
use crate::failure::{Failure, Result, ensure, fail};
use crate::groups::Group;
use crate::handles::{Object, Shared, kind, table};
use crate::names::Name;
use crate::topologies::Topology;

pub struct Communicator {
    pub team: Comm,
    /// The ranks of the team that are in this process's group.
    pub local: Range<usize>,
    /// Those that it sends to: the same ones, unless this is an intercommunicator.
    pub remote: Range<usize>,
    pub topology: Option<Arc<Topology>>,
    pub handler: HandlerCell,
    pub name: Name,
    pub attributes: Attributes,
    /// By root, the teams of an intercommunicator's rooted collectives.
    rooted_teams: Mutex<HashMap<usize, Comm>>,
}

kind!(Communicator, COMM_NULL, "communicator", ERR_COMM);

struct Predefined {
    world: Object<Communicator>,
    alone: Object<Communicator>,
    /// A twin of the world, for the messages by which parts of it make communicators.
    service: Comm,
}

static PREDEFINED: OnceLock<Predefined> = OnceLock::new();

impl Shared for Communicator {
    table!(Communicator);

    #[inline]
    fn predefined(handle: MPI_Comm) -> Option<&'static Object<Communicator>> {
        let Predefined { world, alone, .. } = PREDEFINED.get()?;
        if handle == abi::COMM_WORLD {
            Some(world)
        } else {
            (handle == abi::COMM_SELF).then_some(alone)
        }
    }
}

pub fn predefine(world: Comm) {
    let named = |handle, name, team| {
        let comm = Communicator {
            name: Name::new(name),
            ..Communicator::new(team, HandlerCell::default())
        };
        Object::predefined(handle, comm)
    };
    PREDEFINED.get_or_init(|| Predefined {
        service: world.duplicate(),
        alone: named(abi::COMM_SELF, "MPI_COMM_SELF", world.among(&[world.rank()]).duplicate()),
        world: named(abi::COMM_WORLD, "MPI_COMM_WORLD", world),
    });
}

/// A team whose ranks are the job's, and that the program does not communicate on.
#[inline]
pub fn world_team() -> Result<&'static Comm> {
    let predefined =
        PREDEFINED.get().ok_or_else(|| fail!(ERR_OTHER, "it was called before MPI_Init"))?;
    Ok(&predefined.service)
}

/// `rank`, if a group of `size` has it.
#[inline]
pub fn check_rank(rank: c_int, size: usize, class: c_int) -> Result<usize> {
    let found = usize::try_from(rank).ok().filter(|&rank| rank < size);
    found.ok_or_else(|| no_such_rank(rank, size, class))
}

#[cold]
fn no_such_rank(rank: c_int, size: usize, class: c_int) -> Failure {
    match size.checked_sub(1) {
        Some(last) => {
            Failure::new(class, format_args!("there is no rank {rank}: the ranks are 0 to {last}"))
        }
        None => Failure::new(class, format_args!("there is no rank {rank}: the group is empty")),
    }
}

impl Communicator {
    /// An intracommunicator.
    pub fn new(team: Comm, handler: HandlerCell) -> Communicator {
        Communicator {
            local: 0..team.size(),
            remote: 0..team.size(),
            team,
            topology: None,
            handler,
            name: Name::default(),
            attributes: Attributes::default(),
            rooted_teams: Mutex::default(),
        }
    }

    /// An intercommunicator, whose second group begins at rank `boundary` of `team`.
    pub fn between(team: Comm, boundary: usize, handler: HandlerCell) -> Communicator {
        let (low, high) = (0..boundary, boundary..team.size());
        let (local, remote) = if team.rank() < boundary { (low, high) } else { (high, low) };
        Communicator { local, remote, ..Communicator::new(team, handler) }
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.team.rank() - self.local.start
    }

    #[inline]
    pub fn is_inter(&self) -> bool {
        self.local.start != self.remote.start
    }

    pub fn require_intra(&self) -> Result {
        ensure!(!self.is_inter(), ERR_COMM, "it is not defined on an intercommunicator");
        Ok(())
    }

    pub fn require_inter(&self) -> Result {
        ensure!(self.is_inter(), ERR_COMM, "it needs an intercommunicator");
        Ok(())
    }

    /// The team's number for a rank that a message is sent to or received from.
    #[inline]
    pub fn peer(&self, rank: c_int) -> Result<usize> {
        Ok(self.remote.start + check_rank(rank, self.remote.len(), abi::ERR_RANK)?)
    }

    pub fn local_group(&self) -> Group {
        self.group_of(self.local.clone())
    }

    pub fn remote_group(&self) -> Group {
        self.group_of(self.remote.clone())
    }

    fn group_of(&self, ranks: impl Iterator<Item = usize>) -> Group {
        Group::new(ranks.map(|rank| self.team.job_rank(rank)).collect())
    }
}
