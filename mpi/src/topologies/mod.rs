//! Process topologies. Ranks are never reordered.

pub mod cartesian;
pub mod graphs;
pub mod neighbours;

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Arc;

use superstep_collectives::raw::Cartesian;

use self::graphs::{Adjacency, Graph};
use crate::abi::{self, MPI_Comm};
use crate::communicators::Communicator;
use crate::communicators::construction::hand_out;
use crate::failure::{Result, ensure};

pub enum Topology {
    Cartesian(Cartesian),
    Graph(Graph),
    Distributed(Adjacency),
}

impl Communicator {
    /// Hands out the communicator of `ranks`, with `topology`.
    fn with_topology(
        &self,
        name: &'static str,
        ranks: &[usize],
        topology: Topology,
        out: &Cell<MPI_Comm>,
    ) -> Result {
        let mut comm = self.among(name, ranks)?;
        if let Some(comm) = &mut comm {
            comm.topology = Some(Arc::new(topology));
        }
        hand_out(comm, out)
    }

    /// The ranks that take the places of a topology with so many `nodes`.
    fn places(&self, nodes: usize) -> Result<Vec<usize>> {
        self.require_intra()?;
        let size = self.team.size();
        ensure!(
            nodes <= size,
            ERR_ARG,
            "the topology has {nodes} places, but the communicator has {size} ranks"
        );
        Ok((0..nodes).collect())
    }

    fn place_among(&self, nodes: usize) -> Result<c_int> {
        Ok(self.places(nodes)?.get(self.rank()).map_or(abi::UNDEFINED, |&rank| rank as c_int))
    }
}

pub fn topo_test(comm: MPI_Comm, kind: &Cell<c_int>) -> Result {
    kind.set(match comm.get()?.topology.as_deref() {
        Some(Topology::Cartesian(_)) => abi::CART,
        Some(Topology::Graph(_)) => abi::GRAPH,
        Some(Topology::Distributed(_)) => abi::DIST_GRAPH,
        None => abi::UNDEFINED,
    });
    Ok(())
}
