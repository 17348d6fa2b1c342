//! Cartesian topologies.

use std::cell::Cell;
use std::ffi::c_int;

use superstep_collectives::raw::{Cartesian, Dimension, complete_shape};

use super::Topology;
use crate::abi::{self, MPI_Comm};
use crate::arguments::{Array, natural};
use crate::communicators::{Communicator, check_rank};
use crate::failure::{Result, ensure, fail};

fn read_grid(ndims: c_int, lengths: Array<c_int>, periods: Array<c_int>) -> Result<Cartesian> {
    let n = natural(ndims, "ndims", abi::ERR_DIMS)?;
    let dimensions = lengths.naturals(n, abi::ERR_DIMS)?.into_iter().zip(periods.read(n)?);
    let dimension = |(length, period)| Dimension { length, is_periodic: period != 0 };
    Ok(Cartesian(dimensions.map(dimension).collect()))
}

impl Communicator {
    fn grid(&self) -> Result<&Cartesian> {
        match self.topology.as_deref() {
            Some(Topology::Cartesian(grid)) => Ok(grid),
            _ => Err(fail!(ERR_TOPOLOGY, "the communicator has no Cartesian topology")),
        }
    }
}

pub fn dims_create(nodes: c_int, ndims: c_int, dims: Array<c_int>) -> Result {
    let nodes = natural(nodes, "nnodes", abi::ERR_ARG)?;
    let given = dims.naturals(natural(ndims, "ndims", abi::ERR_DIMS)?, abi::ERR_DIMS)?;
    let shape = complete_shape(nodes, &given).ok_or_else(|| {
        fail!(ERR_DIMS, "no grid of {nodes} processes has the dimensions {given:?}")
    })?;
    dims.write(shape.into_iter().map(|length| length as c_int))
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
    let (comm, grid) = (comm.get()?, read_grid(ndims, lengths, periods)?);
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
    rank.set(comm.get()?.place_among(read_grid(ndims, lengths, periods)?.size())?);
    Ok(())
}

pub fn cart_sub(comm: MPI_Comm, remains: Array<c_int>, out: &Cell<MPI_Comm>) -> Result {
    let comm = comm.get()?;
    let grid = comm.grid()?;
    let remains = remains.read(grid.0.len())?;
    let kept = Vec::from_iter((0..remains.len()).filter(|&index| remains[index] != 0));
    let (part, members) = grid.slice(comm.rank(), &kept);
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
