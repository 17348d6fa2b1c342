//! The exchange of halos: few messages, all in one round.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use superstep_runtime::raw::{
    self, CommInternals, RawRequest, SHORTEST_LOAN, SendMode, Span, sorting,
};
use superstep_runtime::{Call, Comm, Result, Signature};

use super::packing::Packer;
use super::plan::{Layout, Region};
use super::topology::Cartesian;
use crate::Collectives;

const NAME: &str = "halo exchange";
/// Beyond this, it pays that the peer takes one message while the next is packed.
const LONGEST_JOINED: usize = 4 * SHORTEST_LOAN;

/// Which cells of a halo a computation reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stencil {
    /// Those straight out from a face, as the five-point and seven-point stencils do.
    Star,
    /// Those of the edges and corners too.
    Box,
}

/// Fills the outer cells of this rank's part of an array with copies of its neighbours' cells.
/// [`Grid::halo`](crate::Grid::halo) makes one, which serves any number of arrays of that shape.
///
/// An array is a slice in row-major order. Its cells beyond an edge that is not periodic are left alone.
///
/// ```
/// # use superstep_collectives::{Grid, Stencil};
/// # superstep_runtime::testing::simulated(3, async |team| {
/// let ring = Grid::new(team, [0], [true])?;
/// let mut halo = ring.halo([4], [1], Stencil::Star).await?;
///
/// let mut cells = [0, ring.rank(), ring.rank(), 0];
/// halo.exchange(&mut cells).await?;
/// assert_eq!((cells[0], cells[3]), (ring.previous(), ring.next()));
///
/// halo.start(&cells)?;
/// // Work that needs no halo goes here.
/// halo.finish(&mut cells).await?;
/// # Ok(())
/// # }).unwrap();
/// ```
///
/// # Errors
/// [`Error::Invalid`](superstep_runtime::Error::Invalid) for an array of another length, or for calls
/// out of turn. Those change nothing.
pub struct Halo<T> {
    team: Comm,
    /// The number of cells in an array.
    cells: usize,
    outgoing: Vec<Transfer>,
    incoming: Vec<Transfer>,
    is_started: bool,
    element: PhantomData<fn(T) -> T>,
}

/// One message, or all that the rank copies to itself.
struct Transfer {
    peer: usize,
    tag: u32,
    /// For a receive. A short one is quickest if it is made last and spins, given a core to spin on.
    is_posted_early: bool,
    regions: Vec<Region>,
    /// It uses `packed`, and so is dropped first.
    request: Option<RawRequest>,
    packed: Vec<u8>,
}

/// Joins `regions` into few messages, but not so that short ones grow too long to be copied at once.
fn transfers(team: &Comm, peer: usize, regions: Vec<Region>) -> Vec<Transfer> {
    let is_remote = peer != team.rank();
    let is_crowded = team.roster().ranks_per_core(team.job_rank(team.rank())) > 1.0;
    let mut all: Vec<Transfer> = Vec::new();
    for region in regions {
        let is_full = |last: &Transfer| {
            let (before, after) = (last.packed.len(), last.packed.len() + region.bytes());
            is_remote
                && after >= if before < SHORTEST_LOAN { SHORTEST_LOAN } else { LONGEST_JOINED }
        };
        if all.last().is_none_or(is_full) {
            let (tag, regions, packed) = (all.len() as u32, Vec::new(), Vec::new());
            all.push(Transfer {
                peer,
                tag,
                is_posted_early: false,
                regions,
                request: None,
                packed,
            });
        }
        let last = all.last_mut().expect("one has been added");
        last.packed.resize(last.packed.len() + region.bytes(), 0);
        last.is_posted_early = is_remote && (is_crowded || last.packed.len() >= SHORTEST_LOAN);
        last.regions.push(region);
    }
    all
}

impl Transfer {
    fn span(&mut self) -> Span {
        Span::new(self.packed.as_mut_ptr(), self.packed.len())
    }

    /// # Safety
    /// `array` must have the planned shape, and no request may be using `packed`.
    unsafe fn copy<const PACKS: bool>(&mut self, array: *mut u8) {
        // SAFETY: the regions lie within such an array, and `packed` has their bytes.
        let mut packer = unsafe { Packer::<PACKS>::new(self.packed.as_mut_ptr()) };
        for region in &self.regions {
            region.visit(array, &mut packer);
        }
    }
}

impl<T: Pod> Halo<T> {
    #[track_caller]
    pub(super) fn plan<'a>(
        team: &Comm,
        topology: &'a Cartesian,
        shape: Vec<usize>,
        width: Vec<usize>,
        stencil: Stencil,
    ) -> impl Future<Output = Result<Halo<T>>> + Send + use<'a, T> {
        let grid = topology.0.iter().flat_map(|it| [it.length, it.is_periodic.into()]);
        let agreed = grid.chain(width.iter().copied()).chain([stencil as usize]);
        let signature = Signature::new("halo").element_type::<T>();
        let call = team.begin(agreed.fold(signature, |it, number| it.detail(number as u64)));
        let team = team.duplicate();
        async move {
            let extents = share_extents(&call, topology, &shape, &width, size_of::<T>()).await;
            let (extents, rank, element_size) =
                (call.finish(extents)?, team.rank(), size_of::<T>());
            let layout = Layout { topology, rank, extents, width: &width, stencil, element_size };
            let [outgoing, incoming] = [true, false].map(|is_sent| {
                let by_peer = layout.regions(is_sent).into_iter();
                let mut all = Vec::from_iter(
                    by_peer.flat_map(|(peer, regions)| transfers(&team, peer, regions)),
                );
                // Others can begin while this rank copies to itself.
                sorting::sort_by_key(&mut all, |transfer| (transfer.peer == rank) == is_sent);
                all
            });
            let cells = shape.iter().product();
            Ok(Halo { team, cells, outgoing, incoming, is_started: false, element: PhantomData })
        }
    }

    /// Fills the halo of `array`. All ranks call this, or [`start`](Halo::start) and
    /// [`finish`](Halo::finish).
    ///
    /// # Cancel safety
    /// The exchange starts at the call. Dropping the future part-way makes the halo useless.
    #[track_caller]
    pub fn exchange<'a>(
        &'a mut self,
        array: &'a mut [T],
    ) -> impl Future<Output = Result<()>> + Send + use<'a, T> {
        let posted = self.post(array);
        self.complete(posted, Location::caller(), cast_slice_mut(array))
    }

    /// Sends what the neighbours need of `array` as it is now. That goes on while the program computes.
    #[track_caller]
    pub fn start(&mut self, array: &[T]) -> Result<()> {
        self.post(array)?;
        // Messages that have left at once need no help, and wait at their receivers.
        let mut sends = self.outgoing.iter().filter_map(|transfer| transfer.request.as_ref());
        if sends.any(|request| !request.has_ended()) {
            raw::progress_in_background(&self.team);
        }
        Ok(())
    }

    /// Waits for the exchange that has been started, and fills the halo of `array`.
    ///
    /// # Cancel safety
    /// Dropping it part-way makes the halo useless.
    #[track_caller]
    pub fn finish<'a>(
        &'a mut self,
        array: &'a mut [T],
    ) -> impl Future<Output = Result<()>> + Send + use<'a, T> {
        let checked = self.check(array, true);
        self.complete(checked, Location::caller(), cast_slice_mut(array))
    }

    #[track_caller]
    fn check(&self, array: &[T], must_be_started: bool) -> Result<()> {
        if array.len() != self.cells {
            let (given, planned) = (array.len(), self.cells);
            let cause = format_args!("the array has {given} cells, but the halo is for {planned}");
            return Err(self.team.invalid(cause));
        }
        match (self.is_started, must_be_started) {
            (true, false) => {
                Err(self.team.invalid("the halo's last exchange has not been finished"))
            }
            (false, true) => Err(self.team.invalid("no exchange of the halo has been started")),
            _ => Ok(()),
        }
    }

    #[track_caller]
    fn post(&mut self, array: &[T]) -> Result<()> {
        self.check(array, false)?;
        self.is_started = true;
        let (team, array) = (&self.team, cast_slice::<T, u8>(array).as_ptr().cast_mut());
        // SAFETY: the array has been checked, and is only read. The last exchange has ended, and
        // nothing else touches a buffer until its request has.
        unsafe {
            for transfer in self.incoming.iter_mut().filter(|it| it.is_posted_early) {
                let (from, span) = (Some(transfer.peer), transfer.span());
                transfer.request =
                    Some(raw::post_receive(team, NAME, from, Some(transfer.tag), span)?);
            }
            for transfer in &mut self.outgoing {
                transfer.copy::<true>(array);
                let (to, span) = (transfer.peer, transfer.span());
                if to == team.rank() {
                    std::mem::swap(&mut transfer.packed, &mut self.incoming[0].packed);
                } else {
                    transfer.request =
                        Some(raw::post_send(team, NAME, to, transfer.tag, span, SendMode::Eager)?);
                }
            }
        }
        Ok(())
    }

    async fn complete(
        &mut self,
        checked: Result<()>,
        site: &'static Location<'static>,
        array: &mut [u8],
    ) -> Result<()> {
        checked?;
        for transfer in &mut self.incoming {
            if let Some(request) = &mut transfer.request {
                request.await?;
            } else if transfer.peer != self.team.rank() {
                raw::receive_at(
                    &self.team,
                    (NAME, site),
                    transfer.peer,
                    transfer.tag,
                    &mut transfer.packed,
                )
                .await?;
            }
            // SAFETY: the array has been checked, and the receive has ended.
            unsafe { transfer.copy::<false>(array.as_mut_ptr()) };
        }
        for request in self.outgoing.iter_mut().filter_map(|transfer| transfer.request.as_mut()) {
            request.await?;
        }
        self.is_started = false;
        Ok(())
    }
}

/// How many cells each coordinate owns, by dimension.
async fn share_extents(
    call: &Call,
    topology: &Cartesian,
    shape: &[usize],
    width: &[usize],
    element_size: usize,
) -> Result<Vec<Vec<usize>>> {
    let inner = |(length, width): (&usize, &usize)| length.checked_sub(width.checked_mul(2)?);
    let Some(own) = shape.iter().zip(width).map(inner).collect::<Option<Vec<_>>>() else {
        let cause = format!("the shape {shape:?} has no room for halos of {width:?} at both ends");
        return Err(call.invalid(cause));
    };
    let bytes =
        shape.iter().try_fold(element_size, |bytes, &length| bytes.checked_mul(length.max(1)));
    if bytes.is_none_or(|bytes| bytes == 0 || bytes > isize::MAX as usize) {
        return Err(call.invalid(format!("no array has the shape {shape:?} and this element type")));
    }
    let mut all = vec![0; own.len() * call.size()];
    call.allgather(&own, &mut all).await?;
    let mut extents = Vec::from_iter(topology.0.iter().map(|it| vec![None; it.length]));
    for (rank, theirs) in all.chunks(own.len().max(1)).enumerate() {
        for (index, at) in topology.coordinates(rank).into_iter().enumerate() {
            let (first, extent) = *extents[index][at].get_or_insert((rank, theirs[index]));
            if extent != theirs[index] {
                return Err(call.invalid(format!(
                    "ranks {first} and {rank} share their coordinate in dimension {index}, but own \
                     {extent} and {} cells along it",
                    theirs[index]
                )));
            }
        }
    }
    let lengths =
        |along: Vec<Option<(usize, usize)>>| along.iter().flatten().map(|it| it.1).collect();
    Ok(extents.into_iter().map(lengths).collect())
}

impl<T> fmt::Debug for Halo<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Halo").field("cells", &self.cells).finish_non_exhaustive()
    }
}
