//! Graph topologies: whole on every rank, or distributed.

use std::cell::Cell;
use std::ffi::c_int;

use bytemuck::{cast_slice, cast_slice_mut};
use superstep_collectives::raw::{Collective, InputBlocks, OutputBlocks};
use superstep_runtime::raw::block_on;
use superstep_runtime::{Comm, Signature};

use super::Topology;
use crate::abi::{self, MPI_Comm, MPI_Info, MPI_UNWEIGHTED};
use crate::arguments::{Array, natural};
use crate::communicators::{Communicator, check_rank};
use crate::failure::{Result, ensure, fail};
use crate::info;

pub struct Graph {
    /// For each node, where its neighbours end in `edges`.
    ends: Vec<usize>,
    edges: Vec<usize>,
}

/// One rank's part of a distributed graph.
pub struct Adjacency {
    pub sources: Edges,
    pub destinations: Edges,
    is_weighted: bool,
}

#[derive(Default)]
pub struct Edges {
    pub ranks: Vec<usize>,
    weights: Vec<usize>,
}

fn read_ranks(ranks: Array<c_int>, count: usize, size: usize) -> Result<Vec<usize>> {
    ranks.read(count)?.into_iter().map(|rank| check_rank(rank, size, abi::ERR_RANK)).collect()
}

impl Graph {
    fn read(nodes: c_int, ends: Array<c_int>, edges: Array<c_int>) -> Result<Graph> {
        let ends = ends.naturals(natural(nodes, "nnodes", abi::ERR_ARG)?, abi::ERR_ARG)?;
        ensure!(ends.is_sorted(), ERR_ARG, "the index decreases");
        let edges = read_ranks(edges, ends.last().copied().unwrap_or(0), ends.len())?;
        Ok(Graph { ends, edges })
    }

    pub fn neighbours(&self, rank: usize) -> &[usize] {
        &self.edges[rank.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[rank]]
    }
}

impl Edges {
    fn read(
        count: usize,
        ranks: Array<c_int>,
        weights: Array<c_int>,
        size: usize,
    ) -> Result<Edges> {
        let weights = if weights.is_at(MPI_UNWEIGHTED) {
            vec![1; count]
        } else {
            weights.naturals(count, abi::ERR_ARG)?
        };
        Ok(Edges { ranks: read_ranks(ranks, count, size)?, weights })
    }
}

impl Communicator {
    fn graph(&self) -> Result<&Graph> {
        match self.topology.as_deref() {
            Some(Topology::Graph(graph)) => Ok(graph),
            _ => Err(fail!(ERR_TOPOLOGY, "the communicator has no graph topology")),
        }
    }

    fn graph_neighbours(&self, rank: c_int) -> Result<&[usize]> {
        Ok(self.graph()?.neighbours(check_rank(rank, self.team.size(), abi::ERR_RANK)?))
    }

    fn adjacency(&self) -> Result<&Adjacency> {
        match self.topology.as_deref() {
            Some(Topology::Distributed(adjacency)) => Ok(adjacency),
            _ => Err(fail!(ERR_TOPOLOGY, "the communicator has no distributed graph topology")),
        }
    }
}

pub fn graph_create(
    comm: MPI_Comm,
    nodes: c_int,
    ends: Array<c_int>,
    edges: Array<c_int>,
    _: c_int,
    out: &Cell<MPI_Comm>,
) -> Result {
    let comm = comm.get()?;
    let places = comm.places(natural(nodes, "nnodes", abi::ERR_ARG)?)?;
    comm.with_topology(
        "MPI_Graph_create",
        &places,
        Topology::Graph(Graph::read(nodes, ends, edges)?),
        out,
    )
}

pub fn graph_map(
    comm: MPI_Comm,
    nodes: c_int,
    _: Array<c_int>,
    _: Array<c_int>,
    rank: &Cell<c_int>,
) -> Result {
    rank.set(comm.get()?.place_among(natural(nodes, "nnodes", abi::ERR_ARG)?)?);
    Ok(())
}

pub fn graphdims_get(comm: MPI_Comm, nodes: &Cell<c_int>, edges: &Cell<c_int>) -> Result {
    let comm = comm.get()?;
    nodes.set(comm.graph()?.ends.len() as c_int);
    edges.set(comm.graph()?.edges.len() as c_int);
    Ok(())
}

pub fn graph_get(
    comm: MPI_Comm,
    most_ends: c_int,
    most_edges: c_int,
    ends: Array<c_int>,
    edges: Array<c_int>,
) -> Result {
    let comm = comm.get()?;
    ends.write_up_to(most_ends, &comm.graph()?.ends)?;
    edges.write_up_to(most_edges, &comm.graph()?.edges)
}

pub fn graph_neighbors_count(comm: MPI_Comm, rank: c_int, count: &Cell<c_int>) -> Result {
    count.set(comm.get()?.graph_neighbours(rank)?.len() as c_int);
    Ok(())
}

pub fn graph_neighbors(
    comm: MPI_Comm,
    rank: c_int,
    room: c_int,
    neighbours: Array<c_int>,
) -> Result {
    neighbours.write_up_to(room, comm.get()?.graph_neighbours(rank)?)
}

pub fn dist_graph_create_adjacent(
    comm: MPI_Comm,
    in_degree: c_int,
    sources: Array<c_int>,
    source_weights: Array<c_int>,
    out_degree: c_int,
    destinations: Array<c_int>,
    weights: Array<c_int>,
    hints: MPI_Info,
    _: c_int,
    out: &Cell<MPI_Comm>,
) -> Result {
    let comm = comm.get()?;
    info::check_hints(hints)?;
    let size = comm.team.size();
    let adjacency = Adjacency {
        sources: Edges::read(
            natural(in_degree, "indegree", abi::ERR_ARG)?,
            sources,
            source_weights,
            size,
        )?,
        destinations: Edges::read(
            natural(out_degree, "outdegree", abi::ERR_ARG)?,
            destinations,
            weights,
            size,
        )?,
        is_weighted: !source_weights.is_at(MPI_UNWEIGHTED) || !weights.is_at(MPI_UNWEIGHTED),
    };
    comm.with_topology(
        "MPI_Dist_graph_create_adjacent",
        &comm.places(size)?,
        Topology::Distributed(adjacency),
        out,
    )
}

/// Whether it leaves the rank that is told of it, its other end, and its weight.
type Edge = [usize; 3];

pub fn dist_graph_create(
    comm: MPI_Comm,
    n: c_int,
    sources: Array<c_int>,
    degrees: Array<c_int>,
    destinations: Array<c_int>,
    weights: Array<c_int>,
    hints: MPI_Info,
    _: c_int,
    out: &Cell<MPI_Comm>,
) -> Result {
    const NAME: &str = "MPI_Dist_graph_create";
    let (comm, n) = (comm.get()?, natural(n, "n", abi::ERR_ARG)?);
    info::check_hints(hints)?;
    let (size, degrees) = (comm.team.size(), degrees.naturals(n, abi::ERR_ARG)?);
    let (places, sources) = (comm.places(size)?, read_ranks(sources, n, size)?);
    let given = Edges::read(degrees.iter().sum(), destinations, weights, size)?;
    let sources = sources
        .into_iter()
        .zip(degrees)
        .flat_map(|(source, degree)| std::iter::repeat_n(source, degree));
    let mut by_rank = vec![Vec::new(); size];
    for ((from, to), weight) in sources.zip(given.ranks).zip(given.weights) {
        by_rank[from].push([1, to, weight]);
        by_rank[to].push([0, from, weight]);
    }
    let (mut sources, mut destinations) = <(Edges, Edges)>::default();
    for [is_outgoing, rank, weight] in deliver(&comm.team, NAME, &by_rank)? {
        let edges = if is_outgoing == 1 { &mut destinations } else { &mut sources };
        edges.ranks.push(rank);
        edges.weights.push(weight);
    }
    let adjacency =
        Adjacency { sources, destinations, is_weighted: !weights.is_at(MPI_UNWEIGHTED) };
    comm.with_topology(NAME, &places, Topology::Distributed(adjacency), out)
}

/// Sends each rank its list, and gives what this one is sent.
fn deliver(team: &Comm, name: &'static str, by_rank: &[Vec<Edge>]) -> Result<Vec<Edge>> {
    let call = || Collective::new(team, Signature::new(name));
    let sent = Vec::from_iter(by_rank.iter().map(|edges| size_of_val(&edges[..])));
    let mut received = sent.clone();
    block_on(team, call().alltoall(None, cast_slice_mut(&mut received)))?;
    let (input, mut output) =
        (by_rank.concat(), vec![[0; 3]; received.iter().sum::<usize>() / size_of::<Edge>()]);
    let input = InputBlocks::packed(cast_slice(&input), sent);
    block_on(
        team,
        call().alltoallv(Some(input), OutputBlocks::packed(cast_slice_mut(&mut output), received)),
    )?;
    Ok(output)
}

pub fn dist_graph_neighbors_count(
    comm: MPI_Comm,
    in_degree: &Cell<c_int>,
    out_degree: &Cell<c_int>,
    is_weighted: &Cell<c_int>,
) -> Result {
    let comm = comm.get()?;
    let adjacency = comm.adjacency()?;
    in_degree.set(adjacency.sources.ranks.len() as c_int);
    out_degree.set(adjacency.destinations.ranks.len() as c_int);
    is_weighted.set(adjacency.is_weighted.into());
    Ok(())
}

pub fn dist_graph_neighbors(
    comm: MPI_Comm,
    in_room: c_int,
    sources: Array<c_int>,
    source_weights: Array<c_int>,
    out_room: c_int,
    destinations: Array<c_int>,
    weights: Array<c_int>,
) -> Result {
    let comm = comm.get()?;
    let adjacency = comm.adjacency()?;
    let both = [
        (&adjacency.sources, in_room, sources, source_weights),
        (&adjacency.destinations, out_room, destinations, weights),
    ];
    for (edges, room, ranks, weights) in both {
        ranks.write_up_to(room, &edges.ranks)?;
        let is_wanted = !weights.is_at(MPI_UNWEIGHTED) && !weights.is_at(abi::MPI_WEIGHTS_EMPTY);
        if adjacency.is_weighted && is_wanted {
            weights.write_up_to(room, &edges.weights)?;
        }
    }
    Ok(())
}
