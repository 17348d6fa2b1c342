//! Neighbourhood collectives: a receive from each source and a send to each destination, all at once.

use std::ffi::c_int;

use superstep_runtime::raw::SendMode;

use super::Topology;
use crate::abi::{MPI_Aint, MPI_Comm, MPI_Datatype};
use crate::arguments::{Address, Array};
use crate::collectives::{Mode, Staging, blocks};
use crate::communicators::Communicator;
use crate::datatypes::buffer::{Buffer, Given};
use crate::failure::{Result, fail};
use crate::point_to_point::transfer::Transfer;

/// A rank and a tag, or `None` past the edge of a grid.
type Neighbour = Option<(usize, u32)>;

/// The sources and the destinations.
fn neighbours(comm: &Communicator) -> Result<[Vec<Neighbour>; 2]> {
    let untagged = |ranks: &[usize]| ranks.iter().map(|&rank| Some((rank, 0))).collect();
    Ok(match comm.topology.as_deref() {
        // In a short periodic dimension both neighbours are one rank, and the tag tells the direction.
        Some(Topology::Cartesian(grid)) => [1, 0].map(|opposite| {
            let neighbour = |place: usize| {
                let rank = grid.shifted(comm.rank(), place / 2, [-1, 1][place % 2])?;
                Some((rank, place as u32 ^ opposite))
            };
            (0..2 * grid.0.len()).map(neighbour).collect()
        }),
        Some(Topology::Graph(graph)) => [graph.neighbours(comm.rank()); 2].map(untagged),
        Some(Topology::Distributed(own)) => {
            [&own.sources.ranks[..], &own.destinations.ranks].map(untagged)
        }
        None => return Err(fail!(ERR_TOPOLOGY, "the communicator has no topology")),
    })
}

/// `sent` and `received` give so many blocks.
fn exchange(
    mode: Mode<'_>,
    comm: MPI_Comm,
    sent: impl FnOnce(usize) -> Result<Vec<Buffer>>,
    received: impl FnOnce(usize) -> Result<Vec<Buffer>>,
) -> Result {
    let comm = comm.get()?;
    let [sources, destinations] = neighbours(&comm)?;
    let blocks = |ranks: &[Neighbour], make: Result<Vec<Buffer>>| {
        if ranks.is_empty() { Ok(Vec::new()) } else { make }
    };
    let (sent, received) = (
        blocks(&destinations, sent(destinations.len()))?,
        blocks(&sources, received(sources.len()))?,
    );
    // Reports give a call's transfers the call's name.
    let call = comm.team.begin(mode.signature);
    let receives = sources.into_iter().zip(&received).filter_map(|(source, block)| {
        source.map(|(rank, tag)| Transfer::receive(&call, "", Some(rank), Some(tag), block, 0))
    });
    let sends = destinations.into_iter().zip(&sent).filter_map(|(destination, block)| {
        destination.map(|(rank, tag)| Transfer::send(&call, "", rank, tag, block, SendMode::Eager))
    });
    let transfers = receives.chain(sends).collect::<Result<Vec<_>>>()?;
    mode.run(&comm, &mut Staging::default(), async move {
        let mut result = Ok(());
        for transfer in transfers {
            result = result.and(transfer.end().await);
        }
        call.finish(Ok(()))?;
        result
    })
}

pub fn neighbor_allgather(
    mode: Mode<'_>,
    input: Address,
    send_count: c_int,
    send_type: MPI_Datatype,
    output: Address,
    count: c_int,
    datatype: MPI_Datatype,
    comm: MPI_Comm,
) -> Result {
    let sent = |number| Ok(vec![Buffer::new(input, send_count, send_type)?; number]);
    exchange(mode, comm, sent, |number| blocks::even(Given(output, count, datatype), number))
}

pub fn neighbor_allgatherv(
    mode: Mode<'_>,
    input: Address,
    send_count: c_int,
    send_type: MPI_Datatype,
    output: Address,
    counts: Array<c_int>,
    displacements: Array<c_int>,
    datatype: MPI_Datatype,
    comm: MPI_Comm,
) -> Result {
    let sent = |number| Ok(vec![Buffer::new(input, send_count, send_type)?; number]);
    exchange(mode, comm, sent, |number| {
        blocks::varying(output, counts, displacements, datatype, number)
    })
}

pub fn neighbor_alltoall(
    mode: Mode<'_>,
    input: Address,
    send_count: c_int,
    send_type: MPI_Datatype,
    output: Address,
    count: c_int,
    datatype: MPI_Datatype,
    comm: MPI_Comm,
) -> Result {
    let sent = |number| blocks::even(Given(input, send_count, send_type), number);
    exchange(mode, comm, sent, |number| blocks::even(Given(output, count, datatype), number))
}

pub fn neighbor_alltoallv(
    mode: Mode<'_>,
    input: Address,
    send_counts: Array<c_int>,
    send_displacements: Array<c_int>,
    send_type: MPI_Datatype,
    output: Address,
    counts: Array<c_int>,
    displacements: Array<c_int>,
    datatype: MPI_Datatype,
    comm: MPI_Comm,
) -> Result {
    let sent = |number| blocks::varying(input, send_counts, send_displacements, send_type, number);
    exchange(mode, comm, sent, |number| {
        blocks::varying(output, counts, displacements, datatype, number)
    })
}

pub fn neighbor_alltoallw(
    mode: Mode<'_>,
    input: Address,
    send_counts: Array<c_int>,
    send_displacements: Array<MPI_Aint>,
    send_types: Array<MPI_Datatype>,
    output: Address,
    counts: Array<c_int>,
    displacements: Array<MPI_Aint>,
    types: Array<MPI_Datatype>,
    comm: MPI_Comm,
) -> Result {
    let sent = |number| blocks::typed(input, send_counts, send_displacements, send_types, number);
    exchange(mode, comm, sent, |number| blocks::typed(output, counts, displacements, types, number))
}
