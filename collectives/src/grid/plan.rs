//! Which cells go between which ranks in a halo exchange.
//!
//! Along one dimension, a rank's cells fall into segments, each of which has one owner. A region is a
//! segment of every dimension. Both ends list the regions between them in the same order, so each
//! needs only its own side.

use std::collections::BTreeMap;

use super::halo::Stencil;
use super::packing::Packer;
use super::topology::{Cartesian, Dimension};

/// Cells that the rank at `reader` has from that at `owner`. Starts count from the array's edge.
#[derive(Clone, Copy)]
struct Segment {
    reader: usize,
    start: usize,
    owner: usize,
    owner_start: usize,
    length: usize,
    is_halo: bool,
}

/// `extents` are the numbers of cells that each coordinate owns.
fn segments(dimension: Dimension, extents: &[usize], width: usize, reader: usize) -> Vec<Segment> {
    let (start, length) = (width, extents[reader]);
    let own = Segment { reader, start, owner: reader, owner_start: width, length, is_halo: false };
    let mut all = vec![own];
    for step in [-1, 1] {
        let (mut owner, mut filled, mut empty_in_a_row) = (reader, 0, 0);
        while filled < width && empty_in_a_row < extents.len() {
            let Some(next) = dimension.wrap(owner as i128 + step) else { break };
            owner = next;
            let length = extents[owner].min(width - filled);
            let (start, owner_start) = match step {
                -1 => (width - filled - length, width + extents[owner] - length),
                _ => (width + own.length + filled, width),
            };
            all.push(Segment { reader, start, owner, owner_start, length, is_halo: true });
            filled += length;
            empty_in_a_row = if length == 0 { empty_in_a_row + 1 } else { 0 };
        }
    }
    all.retain(|segment| segment.length > 0);
    all
}

/// The array of one rank, and what all ranks own.
pub(super) struct Layout<'a> {
    pub(super) topology: &'a Cartesian,
    pub(super) rank: usize,
    /// By dimension, then by coordinate.
    pub(super) extents: Vec<Vec<usize>>,
    pub(super) width: &'a [usize],
    pub(super) stencil: Stencil,
    pub(super) element_size: usize,
}

impl Layout<'_> {
    /// The regions that this rank sends, or else those that it receives, by peer.
    pub(super) fn regions(&self, is_sent: bool) -> BTreeMap<usize, Vec<Region>> {
        let own = self.topology.coordinates(self.rank);
        let along = |index: usize| {
            let (dimension, extents) = (self.topology.0[index], &self.extents[index]);
            let readers = if is_sent { 0..dimension.length } else { own[index]..own[index] + 1 };
            let all = readers.flat_map(|at| segments(dimension, extents, self.width[index], at));
            Vec::from_iter(all.filter(|segment| !is_sent || segment.owner == own[index]))
        };
        let most_halos = if self.stencil == Stencil::Star { 1 } else { usize::MAX };
        let halos = |choice: &[Segment]| choice.iter().filter(|segment| segment.is_halo).count();
        let mut choices = vec![Vec::new()];
        for segments in (0..own.len()).map(along) {
            let longer = choices.iter().flat_map(|choice: &Vec<Segment>| {
                segments.iter().map(move |&segment| [&choice[..], &[segment]].concat())
            });
            choices = longer.filter(|choice| halos(choice) <= most_halos).collect();
        }
        let shape = (0..own.len()).map(|at| self.extents[at][own[at]] + 2 * self.width[at]);
        let (shape, mut regions) = (Vec::from_iter(shape), BTreeMap::<_, Vec<_>>::new());
        for choice in choices.iter().filter(|choice| halos(choice) > 0) {
            let side = |it: &Segment| match is_sent {
                true => (it.reader, (it.owner_start, it.length)),
                false => (it.owner, (it.start, it.length)),
            };
            let (peer, cells): (Vec<_>, Vec<_>) = choice.iter().map(side).unzip();
            let region = Region::new(&shape, &cells, self.element_size);
            regions.entry(self.topology.rank(&peer)).or_default().push(region);
        }
        regions
    }
}

/// A box within an array, as runs of bytes.
pub(super) struct Region {
    offset: usize,
    run: usize,
    /// A count and a stride for each loop round the run, outermost first.
    loops: Vec<(usize, isize)>,
}

impl Region {
    /// `cells` has a start and a length for each dimension of `shape`.
    fn new(shape: &[usize], cells: &[(usize, usize)], element_size: usize) -> Region {
        let mut region = Region { offset: 0, run: element_size, loops: Vec::new() };
        let mut stride = element_size;
        for (&whole, &(start, length)) in shape.iter().zip(cells).rev() {
            assert!(start + length <= whole, "a region lies within its array");
            region.offset += start * stride;
            match region.loops.first_mut() {
                _ if length == 1 => {}
                None if region.run == stride => region.run *= length,
                Some((count, inner)) if *count * *inner as usize == stride => *count *= length,
                _ => region.loops.insert(0, (length, stride as isize)),
            }
            stride *= whole;
        }
        region
    }

    pub(super) fn bytes(&self) -> usize {
        self.loops.iter().map(|&(count, _)| count).product::<usize>() * self.run
    }

    /// Shows `packer` its runs in the array at `array`.
    #[inline]
    pub(super) fn visit<const PACKS: bool>(&self, array: *mut u8, packer: &mut Packer<PACKS>) {
        packer.nested_runs(array.wrapping_add(self.offset), self.run, &self.loops);
    }
}
