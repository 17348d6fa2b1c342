//! Conjugate gradients on a sparse matrix: the Laplacian of a square grid, in blocks of rows.
//!
//! Each product fetches the entries of the vector that other ranks own with gets, and each inner
//! product is an allreduce. `bsprun -npes 4 conjugate_gradients [SIDE]`

use std::collections::BTreeSet;
use std::ops::Range;

use superstep::prelude::*;
use superstep::{Area, Error, Result};

/// This rank's rows. A column is an index into the rank's own entries of a vector, followed by its
/// copies of other ranks' entries.
struct Matrix {
    rows: Vec<Vec<(usize, f64)>>,
    /// The owner of each copy, and its index there.
    copies: Vec<(usize, usize)>,
    vector: Area<f64>,
}

impl Matrix {
    fn laplacian(bsp: &mut Bsp, side: usize, own: Range<usize>, block: usize) -> Matrix {
        let neighbours = |point: usize| {
            let (x, y) = (point % side, point / side);
            [
                (x > 0).then(|| point - 1),
                (x + 1 < side).then(|| point + 1),
                (y > 0).then(|| point - side),
                (y + 1 < side).then(|| point + side),
            ]
            .into_iter()
            .flatten()
        };
        let foreign: BTreeSet<usize> =
            own.clone().flat_map(neighbours).filter(|point| !own.contains(point)).collect();
        let foreign = Vec::from_iter(foreign);
        let column = |point: usize| {
            foreign
                .binary_search(&point)
                .map_or_else(|_| point - own.start, |copy| own.len() + copy)
        };
        let row = |point: usize| {
            neighbours(point)
                .map(|other| (column(other), -1.0))
                .chain([(column(point), 4.0)])
                .collect()
        };
        Matrix {
            rows: own.clone().map(row).collect(),
            copies: foreign.iter().map(|point| (point / block, point % block)).collect(),
            vector: bsp.register(vec![0.0; own.len() + foreign.len()]),
        }
    }

    async fn times(&self, bsp: &mut Bsp, x: &[f64]) -> Result<Vec<f64>> {
        bsp[self.vector][..x.len()].copy_from_slice(x);
        for (copy, &(owner, index)) in self.copies.iter().enumerate() {
            bsp.get_into(owner, self.vector, index..index + 1, self.vector, x.len() + copy);
        }
        bsp.sync().await?;
        let x = &bsp[self.vector];
        Ok(self
            .rows
            .iter()
            .map(|row| row.iter().map(|&(column, value)| value * x[column]).sum())
            .collect())
    }
}

async fn dot(team: &Comm, x: &[f64], y: &[f64]) -> Result<f64> {
    let mut sum = [x.iter().zip(y).map(|(x, y)| x * y).sum()];
    team.allreduce(&mut sum, Sum).await?;
    Ok(sum[0])
}

/// Solves `matrix` × x = `b`, and counts the iterations.
async fn solve(bsp: &mut Bsp, matrix: &Matrix, b: Vec<f64>) -> Result<(Vec<f64>, usize)> {
    let (mut x, mut direction, mut residual) = (vec![0.0; b.len()], b.clone(), b);
    let mut norm = dot(bsp, &residual, &residual).await?;
    let (goal, mut iterations) = (1e-24 * norm, 0);
    while norm > goal {
        let image = matrix.times(bsp, &direction).await?;
        let step = norm / dot(bsp, &direction, &image).await?;
        for index in 0..x.len() {
            x[index] += step * direction[index];
            residual[index] -= step * image[index];
        }
        let previous = std::mem::replace(&mut norm, dot(bsp, &residual, &residual).await?);
        direction
            .iter_mut()
            .zip(&residual)
            .for_each(|(direction, residual)| *direction = residual + norm / previous * *direction);
        iterations += 1;
    }
    Ok((x, iterations))
}

fn main() -> Result<()> {
    let side: usize = std::env::args()
        .nth(1)
        .map_or(Ok(200), |text| text.parse())
        .map_err(|error| Error::other(format!("SIDE: {error}")))?;
    superstep::run(async |bsp| {
        let (unknowns, rank) = (side * side, bsp.rank());
        let block = unknowns.div_ceil(bsp.size());
        let own = unknowns.min(rank * block)..unknowns.min((rank + 1) * block);
        let matrix = Matrix::laplacian(bsp, side, own.clone(), block);

        // A solution, and its right-hand side straight from the stencil: the matrix has no part in it.
        let solution = |x: usize, y: usize| {
            if x < side && y < side { ((3 * x + 5 * y) % 11) as f64 } else { 0.0 }
        };
        let around = |x: usize, y: usize| {
            solution(x.wrapping_sub(1), y)
                + solution(x + 1, y)
                + solution(x, y.wrapping_sub(1))
                + solution(x, y + 1)
        };
        let points = || own.clone().map(|point| (point % side, point / side));
        let b = points().map(|(x, y)| 4.0 * solution(x, y) - around(x, y)).collect();

        let (found, iterations) = solve(bsp, &matrix, b).await?;
        let error = points()
            .zip(found)
            .map(|((x, y), found)| (found - solution(x, y)).abs())
            .fold(0.0, f64::max);
        let error = bsp.allreduce_value(error, Max).await?;
        if error > 1e-6 {
            return Err(bsp.abort(format!("the solution is off by {error:e}")));
        }
        if rank == 0 {
            println!(
                "{unknowns} unknowns in {iterations} iterations, off by at most {error:.1e}: correct"
            );
        }
        Ok(())
    })
}
