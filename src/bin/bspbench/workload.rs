//! The buffers and the call that `bspbench collectives` times, and the check of its result.

use superstep::prelude::*;
use superstep::{Error, Result};
use superstep_collectives::raw::tuning::Operation::{self, *};

use crate::grid;

/// A prime, so that a misplaced block or chunk shows.
const PERIOD: usize = 8191;
pub const UNSET: f64 = -1.0;

/// An input and an output for a whole vector of `bytes`, with an element to spare for each rank.
pub fn vectors(comm: &Comm, bytes: usize) -> Result<(Vec<f64>, Vec<f64>)> {
    let elements = grid::elements(bytes);
    let vector = || {
        bytemuck::try_zeroed_vec(elements + comm.size())
            .map_err(|()| Error::other(format!("there is no memory for {bytes} bytes")))
    };
    let (mut input, output) = (vector()?, vector()?);
    for (index, element) in input[..elements].iter_mut().enumerate() {
        *element = (comm.rank() + index % 7) as f64;
    }
    Ok((input, output))
}

/// What a rank's input holds when results are checked.
pub fn value(rank: usize, index: usize) -> f64 {
    ((131 * rank + index) % PERIOD) as f64
}

pub struct Workload {
    operation: Operation,
    algorithm: Option<Algorithm>,
    elements: usize,
    block: usize,
    input: Vec<f64>,
    output: Vec<f64>,
}

impl Workload {
    pub fn new(
        comm: &Comm,
        operation: Operation,
        bytes: usize,
        algorithm: Option<Algorithm>,
    ) -> Result<Workload> {
        let (elements, block) = (grid::elements(bytes), grid::block(bytes, comm.size()));
        let (input, output) = vectors(comm, bytes)?;
        Ok(Workload { operation, algorithm, elements, block, input, output })
    }

    pub async fn run(&mut self, comm: &Comm) -> Result<()> {
        match self.algorithm.clone() {
            Some(algorithm) => self.call(&comm.using(algorithm), comm.size()).await,
            None => self.call(comm, comm.size()).await,
        }
    }

    pub async fn call(&mut self, on: &impl Collectives, ranks: usize) -> Result<()> {
        let Workload { elements: n, block, ref mut input, ref mut output, .. } = *self;
        let all = block * ranks;
        match self.operation {
            Barrier => on.barrier().await,
            Bcast => on.bcast(0, &mut input[..n]).await,
            Reduce => on.reduce_into(0, &input[..n], &mut output[..n], Sum).await,
            Allreduce => on.allreduce_into(&input[..n], &mut output[..n], Sum).await,
            Scan => on.scan_into(&input[..n], &mut output[..n], Sum).await,
            Exscan => on.exscan_into(&input[..n], &mut output[..n], Sum).await,
            Gather => on.gather(0, &input[..block], &mut output[..all]).await,
            Scatter => on.scatter(0, &input[..all], &mut output[..block]).await,
            Allgather => on.allgather(&input[..block], &mut output[..all]).await,
            Alltoall => on.alltoall(&input[..all], &mut output[..all]).await,
            ReduceScatter => on.reduce_scatter(&input[..all], &mut output[..block], Sum).await,
        }
    }

    /// Runs once more on values that differ by rank and position, and compares every element with a sequential answer.
    pub async fn check(&mut self, comm: &Comm) -> Result<()> {
        let (rank, ranks, n, block) = (comm.rank(), comm.size(), self.elements, self.block);
        for (index, element) in self.input.iter_mut().enumerate() {
            *element = value(rank, index);
        }
        self.output.fill(UNSET);
        self.run(comm).await?;

        let summed = match self.operation {
            Scan => rank + 1,
            Exscan => rank,
            _ => ranks,
        };
        let sum = |index| (0..summed).map(|rank| value(rank, index)).sum();
        let sums: Vec<f64> = (0..PERIOD.min(n + ranks)).map(sum).collect();
        let written = match self.operation {
            Barrier => 0,
            Reduce | Gather if rank != 0 => 0,
            Exscan if rank == 0 => 0,
            Bcast | Reduce | Allreduce | Scan | Exscan => n,
            Gather | Allgather | Alltoall => block * ranks,
            Scatter | ReduceScatter => block,
        };
        let result = if self.operation == Bcast { &self.input } else { &self.output };
        for (index, &found) in result[..written].iter().enumerate() {
            let right = match self.operation {
                Barrier | Bcast => value(0, index),
                Reduce | Allreduce | Scan | Exscan => sums[index % PERIOD],
                Gather | Allgather => value(index / block, index % block),
                Scatter => value(0, rank * block + index),
                Alltoall => value(index / block, rank * block + index % block),
                ReduceScatter => sums[(rank * block + index) % PERIOD],
            };
            if found != right {
                let name = self.operation.name();
                return Err(comm.abort(format!("{name}: element {index} is {found}, not {right}")));
            }
        }
        Ok(())
    }
}
