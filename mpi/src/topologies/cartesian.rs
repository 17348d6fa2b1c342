//! Cartesian topologies.

use std::cell::Cell;
use std::ffi::c_int;

use super::Topology;
use crate::abi::{self, MPI_Comm};
use crate::arguments::{Array, natural};
use crate::communicators::{Communicator, check_rank};
use crate::failure::{Result, ensure, fail};

/// Its ranks are numbered with the last dimension varying fastest.
pub struct Grid(pub Vec<Dimension>);

#[derive(Clone, Copy)]
pub struct Dimension {
    length: usize,
    is_periodic: bool,
}

impl Dimension {
    /// `None` past the edge.
    fn wrap(self, coordinate: i64) -> Option<usize> {
        let wrapped = coordinate.rem_euclid(self.length as i64);
        (self.is_periodic || wrapped == coordinate).then_some(wrapped as usize)
    }
}

impl Grid {
    fn read(ndims: c_int, lengths: Array<c_int>, periods: Array<c_int>) -> Result<Grid> {
        let n = natural(ndims, "ndims", abi::ERR_DIMS)?;
        let dimensions = lengths.naturals(n, abi::ERR_DIMS)?.into_iter().zip(periods.read(n)?);
        Ok(Grid(
            dimensions
                .map(|(length, period)| Dimension { length, is_periodic: period != 0 })
                .collect(),
        ))
    }

    fn size(&self) -> usize {
        self.0.iter().fold(1, |size, dimension| size.saturating_mul(dimension.length))
    }

    fn coordinates(&self, mut rank: usize) -> Vec<usize> {
        let mut coordinates = vec![0; self.0.len()];
        for (coordinate, dimension) in coordinates.iter_mut().zip(&self.0).rev() {
            (rank, *coordinate) = (rank / dimension.length, rank % dimension.length);
        }
        coordinates
    }

    fn rank(&self, coordinates: &[usize]) -> usize {
        self.0.iter().zip(coordinates).fold(0, |rank, (dimension, at)| rank * dimension.length + at)
    }

    /// The rank that lies `steps` from `rank` along dimension `index`.
    pub fn shifted(&self, rank: usize, index: usize, steps: i64) -> Option<usize> {
        let mut coordinates = self.coordinates(rank);
        coordinates[index] = self.0[index].wrap(coordinates[index] as i64 + steps)?;
        Some(self.rank(&coordinates))
    }
}

impl Communicator {
    fn grid(&self) -> Result<&Grid> {
        match self.topology.as_deref() {
            Some(Topology::Cartesian(grid)) => Ok(grid),
            _ => Err(fail!(ERR_TOPOLOGY, "the communicator has no Cartesian topology")),
        }
    }
}

pub fn cart_create(
    comm: MPI_Comm,
    ndims: c_int,
    lengths: Array<c_int>,
    periods: Array<c_int>,
    _: c_int,
    out: &Cell<MPI_Comm>,
) -> Result {
    out.set(abi::COMM_NULL);
    let (comm, grid) = (comm.get()?, Grid::read(ndims, lengths, periods)?);
    comm.with_topology(
        "MPI_Cart_create",
        &comm.places(grid.size())?,
        Topology::Cartesian(grid),
        out,
    )
}

pub fn cart_map(
    comm: MPI_Comm,
    ndims: c_int,
    lengths: Array<c_int>,
    periods: Array<c_int>,
    rank: &Cell<c_int>,
) -> Result {
    rank.set(comm.get()?.place_among(Grid::read(ndims, lengths, periods)?.size())?);
    Ok(())
}

pub fn cart_sub(comm: MPI_Comm, remains: Array<c_int>, out: &Cell<MPI_Comm>) -> Result {
    let comm = comm.get()?;
    let grid = comm.grid()?;
    let remains = remains.read(grid.0.len())?;
    let kept = Vec::from_iter((0..remains.len()).filter(|&index| remains[index] != 0));
    let part = Grid(kept.iter().map(|&index| grid.0[index]).collect());
    let mut coordinates = grid.coordinates(comm.rank());
    let member = |rank| {
        for (&index, at) in kept.iter().zip(part.coordinates(rank)) {
            coordinates[index] = at;
        }
        grid.rank(&coordinates)
    };
    let members = Vec::from_iter((0..part.size()).map(member));
    comm.with_topology("MPI_Cart_sub", &members, Topology::Cartesian(part), out)
}

pub fn cartdim_get(comm: MPI_Comm, ndims: &Cell<c_int>) -> Result {
    ndims.set(comm.get()?.grid()?.0.len() as c_int);
    Ok(())
}

pub fn cart_get(
    comm: MPI_Comm,
    room: c_int,
    lengths: Array<c_int>,
    periods: Array<c_int>,
    coordinates: Array<c_int>,
) -> Result {
    let object = comm.get()?;
    let dimensions = &object.grid()?.0;
    cart_coords(comm, object.rank() as c_int, room, coordinates)?;
    lengths.write(dimensions.iter().map(|dimension| dimension.length as c_int))?;
    periods.write(dimensions.iter().map(|dimension| dimension.is_periodic.into()))
}

pub fn cart_coords(comm: MPI_Comm, rank: c_int, room: c_int, coordinates: Array<c_int>) -> Result {
    let comm = comm.get()?;
    let (grid, rank) = (comm.grid()?, check_rank(rank, comm.team.size(), abi::ERR_RANK)?);
    let ndims = grid.0.len() as c_int;
    ensure!(room >= ndims, ERR_ARG, "maxdims is {room}, but the topology has {ndims} dimensions");
    coordinates.write_up_to(room, &grid.coordinates(rank))
}

pub fn cart_rank(comm: MPI_Comm, coordinates: Array<c_int>, rank: &Cell<c_int>) -> Result {
    let comm = comm.get()?;
    let grid = comm.grid()?;
    let wrap = |(dimension, at): (&Dimension, c_int)| {
        let outside = || {
            fail!(
                ERR_ARG,
                "the coordinate {at} is outside a dimension of {} that is not periodic",
                dimension.length
            )
        };
        dimension.wrap(at.into()).ok_or_else(outside)
    };
    let coordinates = grid.0.iter().zip(coordinates.read(grid.0.len())?).map(wrap);
    rank.set(grid.rank(&coordinates.collect::<Result<Vec<_>>>()?) as c_int);
    Ok(())
}

pub fn cart_shift(
    comm: MPI_Comm,
    direction: c_int,
    steps: c_int,
    source: &Cell<c_int>,
    target: &Cell<c_int>,
) -> Result {
    let comm = comm.get()?;
    let (grid, index) = (comm.grid()?, natural(direction, "the direction", abi::ERR_ARG)?);
    let ndims = grid.0.len();
    ensure!(
        index < ndims,
        ERR_ARG,
        "the direction is {index}, but the topology has {ndims} dimensions"
    );
    let neighbour = |steps| {
        grid.shifted(comm.rank(), index, steps).map_or(abi::PROC_NULL, |rank| rank as c_int)
    };
    source.set(neighbour(-i64::from(steps)));
    target.set(neighbour(steps.into()));
    Ok(())
}
