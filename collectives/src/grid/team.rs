//! A team whose ranks have coordinates.

use std::array::from_fn;
use std::ops::Deref;

use bytemuck::Pod;
use superstep_runtime::{Comm, Result};

use super::factors::complete_shape;
use super::halo::{Halo, Stencil};
use super::topology::{Cartesian, Dimension};

/// A team whose ranks lie on a Cartesian grid of `N` dimensions. It is also that team's [`Comm`].
///
/// Ranks keep their numbers, and the last coordinate varies fastest.
///
/// ```
/// # use superstep_collectives::{Grid, prelude::*};
/// # superstep_runtime::testing::simulated(6, async |team| {
/// let grid = Grid::new(team, [0, 0], [false, true])?;
/// assert_eq!(grid.shape(), [3, 2]);
/// let [row, _] = grid.coordinates();
/// assert_eq!(grid.neighbour(0, -1).is_none(), row == 0);
///
/// let mut sum_of_row = [grid.rank()];
/// grid.along(1).allreduce(&mut sum_of_row, Sum).await?;
/// assert_eq!(sum_of_row, [4 * row + 1]);
/// # Ok(())
/// # }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Grid<const N: usize> {
    team: Comm,
    topology: Cartesian,
    lines: [Comm; N],
}

impl<const N: usize> Grid<N> {
    /// A [`duplicate`](Comm::duplicate) of `team`, with `shape[d]` ranks along dimension `d`. Lengths
    /// of 0 are chosen, as nearly equal as can be. A `periodic` dimension is a ring.
    ///
    /// It takes no communication, but all ranks must make the same grid.
    ///
    /// # Errors
    /// [`Error::Invalid`](superstep_runtime::Error::Invalid) if no such grid has just the team's ranks.
    #[track_caller]
    pub fn new(team: &Comm, shape: [usize; N], periodic: [bool; N]) -> Result<Grid<N>> {
        let Some(lengths) = complete_shape(team.size(), &shape) else {
            let size = team.size();
            return Err(
                team.invalid(format_args!("no grid of {size} ranks has the shape {shape:?}"))
            );
        };
        let dimension = |(length, is_periodic)| Dimension { length, is_periodic };
        let topology = Cartesian(lengths.into_iter().zip(periodic).map(dimension).collect());
        let team = team.duplicate();
        let lines =
            from_fn(|index| team.among(&topology.slice(team.rank(), &[index]).1).duplicate());
        Ok(Grid { team, topology, lines })
    }

    /// How many ranks lie along each dimension.
    pub fn shape(&self) -> [usize; N] {
        from_fn(|index| self.topology.0[index].length)
    }

    /// Where this rank lies.
    pub fn coordinates(&self) -> [usize; N] {
        self.lines.each_ref().map(Comm::rank)
    }

    /// The rank at `coordinates`, if they are on the grid.
    pub fn rank_at(&self, coordinates: [usize; N]) -> Option<usize> {
        let is_inside = coordinates.iter().zip(self.shape()).all(|(&at, length)| at < length);
        is_inside.then(|| self.topology.rank(&coordinates))
    }

    /// The rank that lies `steps` from this one along `dimension`. `None` past an edge that is not
    /// periodic.
    ///
    /// # Panics
    /// If `dimension` is not below `N`.
    pub fn neighbour(&self, dimension: usize, steps: isize) -> Option<usize> {
        self.topology.shifted(self.team.rank(), dimension, steps as i64)
    }

    /// The team of the ranks that differ from this one only along `dimension`, numbered by that
    /// coordinate. In two dimensions, `along(1)` is this rank's row and `along(0)` its column.
    ///
    /// # Panics
    /// If `dimension` is not below `N`.
    pub fn along(&self, dimension: usize) -> &Comm {
        &self.lines[dimension]
    }

    /// Plans the [`Halo`] of arrays whose part on this rank has `shape`. That includes the halo:
    /// `width[d]` cells at both ends of each dimension `d`. All ranks call this.
    ///
    /// Parts may be uneven, empty or narrower than the halo, but ranks with the same coordinate must
    /// have the same length along that dimension.
    ///
    /// # Cancel safety
    /// Dropping it poisons the team.
    #[track_caller]
    pub fn halo<T: Pod>(
        &self,
        shape: [usize; N],
        width: [usize; N],
        stencil: Stencil,
    ) -> impl Future<Output = Result<Halo<T>>> + Send + use<'_, T, N> {
        Halo::plan(&self.team, &self.topology, shape.into(), width.into(), stencil)
    }
}

impl<const N: usize> Deref for Grid<N> {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.team
    }
}
