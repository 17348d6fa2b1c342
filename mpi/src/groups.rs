//! Groups.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::c_int;
use std::sync::OnceLock;

use superstep_runtime::raw::CommInternals;

use crate::abi::{self, MPI_Group};
use crate::arguments::{Array, natural};
use crate::communicators::{check_rank, world_team};
use crate::failure::{Result, ensure};
use crate::handles::{Object, Ref, Shared, kind, table};

pub struct Group {
    /// Their ranks in the job.
    pub members: Vec<usize>,
    ranks: OnceLock<HashMap<usize, usize>>,
}

kind!(Group, GROUP_NULL, "group", ERR_GROUP);

impl Shared for Group {
    table!(Group);

    fn predefined(handle: MPI_Group) -> Option<&'static Object<Group>> {
        static EMPTY: Object<Group> = Object::predefined(abi::GROUP_EMPTY, Group::new(Vec::new()));
        (handle == abi::GROUP_EMPTY).then_some(&EMPTY)
    }
}

impl Group {
    pub const fn new(members: Vec<usize>) -> Group {
        Group { members, ranks: OnceLock::new() }
    }

    /// The rank in the group of a rank of the job.
    pub fn rank_of(&self, member: usize) -> Option<usize> {
        let index = || self.members.iter().copied().zip(0..).collect();
        self.ranks.get_or_init(index).get(&member).copied()
    }

    pub fn own_rank(&self) -> Result<Option<usize>> {
        let world = world_team()?;
        let own = world.job_rank(world.rank());
        Ok(self.members.iter().position(|&member| member == own))
    }

    pub fn compare(&self, other: &Group) -> c_int {
        if self.members == other.members {
            abi::IDENT
        } else if self.members.len() == other.members.len() && self.without(other).next().is_none()
        {
            abi::SIMILAR
        } else {
            abi::UNEQUAL
        }
    }

    pub fn without<'a>(&'a self, other: &'a Group) -> impl Iterator<Item = usize> + 'a {
        self.members.iter().copied().filter(|&member| other.rank_of(member).is_none())
    }

    pub fn hand_out(self, out: &Cell<MPI_Group>) -> Result {
        out.set(if self.members.is_empty() {
            abi::GROUP_EMPTY
        } else {
            Ref::new(self)?.hand_out()
        });
        Ok(())
    }

    /// The group of `ranks`, which must differ.
    fn select(&self, ranks: impl IntoIterator<Item = c_int>) -> Result<Group> {
        let mut is_chosen = vec![false; self.members.len()];
        let choose = |rank| {
            let rank = check_rank(rank, self.members.len(), abi::ERR_RANK)?;
            ensure!(
                !std::mem::replace(&mut is_chosen[rank], true),
                ERR_RANK,
                "rank {rank} is named twice"
            );
            Ok(self.members[rank])
        };
        Ok(Group::new(ranks.into_iter().map(choose).collect::<Result<_>>()?))
    }

    fn select_listed(&self, n: c_int, ranks: Array<c_int>) -> Result<Group> {
        let (n, size) = (natural(n, "n", abi::ERR_ARG)?, self.members.len());
        ensure!(n <= size, ERR_ARG, "n is {n}, but the group has {size} ranks");
        self.select(ranks.read(n)?)
    }

    fn select_ranges(&self, n: c_int, ranges: Array<[c_int; 3]>) -> Result<Group> {
        let ranges = ranges.read(natural(n, "n", abi::ERR_ARG)?)?;
        for &[first, last, stride] in &ranges {
            let leads_there = stride != 0 && (first == last || (first < last) == (stride > 0));
            ensure!(
                leads_there,
                ERR_ARG,
                "a stride of {stride} does not lead from {first} to {last}"
            );
        }
        self.select(ranges.into_iter().flat_map(|range| {
            let [first, last, stride] = range.map(i64::from);
            (0..=(last - first) / stride).map(move |step| (first + step * stride) as c_int)
        }))
    }
}

pub fn group_size(group: MPI_Group, size: &Cell<c_int>) -> Result {
    size.set(group.get()?.members.len() as c_int);
    Ok(())
}

pub fn group_rank(group: MPI_Group, rank: &Cell<c_int>) -> Result {
    rank.set(group.get()?.own_rank()?.map_or(abi::UNDEFINED, |rank| rank as c_int));
    Ok(())
}

pub fn group_translate_ranks(
    from: MPI_Group,
    n: c_int,
    ranks: Array<c_int>,
    to: MPI_Group,
    translated: Array<c_int>,
) -> Result {
    let (from, to) = (from.get()?, to.get()?);
    let translate = |rank| {
        if rank == abi::PROC_NULL {
            return Ok(rank);
        }
        let member = from.members[check_rank(rank, from.members.len(), abi::ERR_RANK)?];
        Ok(to.rank_of(member).map_or(abi::UNDEFINED, |rank| rank as c_int))
    };
    let ranks = ranks.read(natural(n, "n", abi::ERR_ARG)?)?;
    translated.write(ranks.into_iter().map(translate).collect::<Result<Vec<_>>>()?)
}

pub fn group_compare(first: MPI_Group, second: MPI_Group, result: &Cell<c_int>) -> Result {
    result.set(first.get()?.compare(&*second.get()?));
    Ok(())
}

pub fn group_union(first: MPI_Group, second: MPI_Group, out: &Cell<MPI_Group>) -> Result {
    let (first, second) = (first.get()?, second.get()?);
    Group::new(first.members.iter().copied().chain(second.without(&first)).collect()).hand_out(out)
}

pub fn group_intersection(first: MPI_Group, second: MPI_Group, out: &Cell<MPI_Group>) -> Result {
    let (first, second) = (first.get()?, second.get()?);
    let common = first.members.iter().copied().filter(|&member| second.rank_of(member).is_some());
    Group::new(common.collect()).hand_out(out)
}

pub fn group_difference(first: MPI_Group, second: MPI_Group, out: &Cell<MPI_Group>) -> Result {
    Group::new(first.get()?.without(&*second.get()?).collect()).hand_out(out)
}

pub fn group_incl(
    group: MPI_Group,
    n: c_int,
    ranks: Array<c_int>,
    out: &Cell<MPI_Group>,
) -> Result {
    group.get()?.select_listed(n, ranks)?.hand_out(out)
}

pub fn group_excl(
    group: MPI_Group,
    n: c_int,
    ranks: Array<c_int>,
    out: &Cell<MPI_Group>,
) -> Result {
    let group = group.get()?;
    Group::new(group.without(&group.select_listed(n, ranks)?).collect()).hand_out(out)
}

pub fn group_range_incl(
    group: MPI_Group,
    n: c_int,
    ranges: Array<[c_int; 3]>,
    out: &Cell<MPI_Group>,
) -> Result {
    group.get()?.select_ranges(n, ranges)?.hand_out(out)
}

pub fn group_range_excl(
    group: MPI_Group,
    n: c_int,
    ranges: Array<[c_int; 3]>,
    out: &Cell<MPI_Group>,
) -> Result {
    let group = group.get()?;
    Group::new(group.without(&group.select_ranges(n, ranges)?).collect()).hand_out(out)
}

/// The empty group may be freed too, since any constructor may have given it.
pub fn group_free(group: &Cell<MPI_Group>) -> Result {
    if group.get() != abi::GROUP_EMPTY {
        group.get().release()?;
    }
    group.set(abi::GROUP_NULL);
    Ok(())
}
