//! Making and freeing windows.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Mutex;

use superstep_c::job::lock;
use superstep_collectives::raw::START_HOOK;
use superstep_runtime::raw::{CommInternals, Supersteps, block_on};
use superstep_runtime::{Comm, Signature};

use super::{Epoch, Part, Window};
use crate::abi::{self, MPI_Aint, MPI_Comm, MPI_Group, MPI_Info, MPI_Win};
use crate::arguments::{Address, natural};
use crate::environment::{allocate, free_mem};
use crate::failure::{Result, ensure};
use crate::groups::Group;
use crate::handles::Ref;
use crate::info;

/// Without a `base`, it allocates the memory.
fn create(
    name: &'static str,
    base: Option<Address>,
    size: MPI_Aint,
    unit: c_int,
    hints: MPI_Info,
    comm: MPI_Comm,
) -> Result<Ref<Window>> {
    let comm = comm.get()?;
    comm.require_intra()?;
    info::check_hints(hints)?;
    let length = natural(size, "the size", abi::ERR_SIZE)?;
    ensure!(unit > 0, ERR_DISP, "disp_unit is {unit}, and must be at least 1");
    ensure!(base != Some(Address::NULL) || size == 0, ERR_ARG, "base is NULL");
    let flavor = if base.is_some() { abi::WIN_FLAVOR_CREATE } else { abi::WIN_FLAVOR_ALLOCATE };
    let base = base.map_or_else(|| allocate(length), Ok)?;

    let call = comm.team.begin(Signature::new(name));
    let mut steps = Supersteps::new(&call);
    let team = Comm::clone(&steps);
    // SAFETY: C has promised the memory until the window is freed, and leaves it alone in a fence.
    let area = unsafe { steps.register(base.pointer(), length) };
    steps.announce(bytemuck::bytes_of(&[size, unit as isize]));
    let opened = block_on(&team, async {
        START_HOOK.0(&team).await?;
        steps.sync_as(Signature::new(name), &[]).await
    });
    call.finish(opened)?;
    let part = |rank| {
        let [size, unit]: [isize; 2] = bytemuck::pod_read_unaligned(steps.announced_by(rank));
        Part { size, unit: unit as c_int }
    };
    Ref::new(Window {
        base,
        parts: (0..team.size()).map(part).collect(),
        team,
        flavor,
        epoch: Mutex::new(Some(Epoch {
            steps,
            area,
            is_open: false,
            has_accesses: false,
            fetched: Vec::new(),
            results: Vec::new(),
        })),
        handler: Default::default(),
        name: Default::default(),
        attributes: Default::default(),
    })
}

pub fn win_create(
    base: Address,
    size: MPI_Aint,
    unit: c_int,
    hints: MPI_Info,
    comm: MPI_Comm,
    out: &Cell<MPI_Win>,
) -> Result {
    out.set(create("MPI_Win_create", Some(base), size, unit, hints, comm)?.hand_out());
    Ok(())
}

pub fn win_allocate(
    size: MPI_Aint,
    unit: c_int,
    hints: MPI_Info,
    comm: MPI_Comm,
    base: Address,
    out: &Cell<MPI_Win>,
) -> Result {
    let base = base.pointee("baseptr")?;
    let window = create("MPI_Win_allocate", None, size, unit, hints, comm)?;
    base.set(window.base);
    out.set(window.hand_out());
    Ok(())
}

pub fn win_free(win: &Cell<MPI_Win>) -> Result {
    let (handle, window) = (win.get(), win.get().get()?);
    let has_accesses = lock(&window.epoch).as_ref().is_some_and(|epoch| epoch.has_accesses);
    ensure!(!has_accesses, ERR_RMA_SYNC, "the window has accesses that no fence has ended");
    window.attributes.delete_all(handle.0)?;
    let epoch = lock(&window.epoch).take().ok_or_else(|| handle.invalid())?;
    block_on(&window.team, epoch.steps.finish_as(Signature::new("MPI_Win_free")))?;
    if window.flavor == abi::WIN_FLAVOR_ALLOCATE {
        free_mem(window.base)?;
    }
    win.replace(abi::WIN_NULL).release()
}

pub fn win_get_group(win: MPI_Win, group: &Cell<MPI_Group>) -> Result {
    let team = &win.get()?.team;
    Group::new((0..team.size()).map(|rank| team.job_rank(rank)).collect()).hand_out(group)
}

pub fn win_set_info(win: MPI_Win, hints: MPI_Info) -> Result {
    win.get()?;
    info::check_hints(hints)
}

/// The hints that are in use, which are none.
pub fn win_get_info(win: MPI_Win, hints: &Cell<MPI_Info>) -> Result {
    win.get()?;
    info::info_create(hints)
}
