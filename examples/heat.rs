//! Heat in a cube with cold walls, by the explicit seven-point scheme. Each rank has a block of the
//! cube, and updates the cells that need no halo while the halo travels.
//!
//!     bsprun -npes 8 heat [CELLS_A_SIDE [STEPS]]

use std::array::from_fn;

use ndarray::{Array3, Slice};
use superstep::prelude::*;
use superstep::{Distribution, Grid, Stencil};

/// Below 1/6, so that the scheme is stable.
const RATE: f64 = 0.125;
/// An axis without its halo.
const INSIDE: Slice = Slice { start: 1, end: Some(-1), step: 1 };

/// A hot spot off the centre.
fn initial(n: usize, cell: [usize; 3]) -> f64 {
    let squared: f64 = cell.iter().map(|&at| (at as f64 / n as f64 - 0.4).powi(2)).sum();
    (-20.0 * squared).exp()
}

/// Updates the cells that `is_due` picks. Both arrays have a halo of one cell.
fn update(old: &Array3<f64>, new: &mut Array3<f64>, is_due: impl Fn([usize; 3]) -> bool) {
    let (nx, ny, nz) = old.dim();
    for (x, y, z) in ndarray::indices((nx - 2, ny - 2, nz - 2)) {
        let cell @ [x, y, z] = [x + 1, y + 1, z + 1];
        if is_due(cell) {
            let around = old[[x - 1, y, z]] + old[[x + 1, y, z]] + old[[x, y - 1, z]];
            let around = around + old[[x, y + 1, z]] + old[[x, y, z - 1]] + old[[x, y, z + 1]];
            new[cell] = old[cell] + RATE * (around - 6.0 * old[cell]);
        }
    }
}

/// A block of `count` cells within a cold halo, where `global` says which cells of the cube they are.
fn block(n: usize, count: [usize; 3], global: impl Fn([usize; 3]) -> [usize; 3]) -> Array3<f64> {
    let mut heat = Array3::zeros(count.map(|cells| cells + 2));
    let own = Array3::from_shape_fn(count, |cell| initial(n, global(cell.into())));
    heat.slice_each_axis_mut(|_| INSIDE).assign(&own);
    heat
}

fn sequential(n: usize, steps: usize) -> Array3<f64> {
    let mut heat = block(n, [n; 3], |cell| cell);
    for _ in 0..steps {
        update(&heat.clone(), &mut heat, |_| true);
    }
    heat
}

fn main() -> anyhow::Result<()> {
    let argument =
        |index, default| std::env::args().nth(index).map_or(Ok(default), |it| it.parse());
    let (n, steps): (usize, usize) = (argument(1, 48)?, argument(2, 50)?);
    superstep::try_run(async |bsp| {
        let grid = Grid::new(bsp, [0; 3], [false; 3])?;
        let (here, cuts) = (grid.coordinates(), grid.shape().map(|it| Distribution::block(n, it)));
        let count: [usize; 3] = from_fn(|axis| cuts[axis].count(here[axis]));
        let global = |cell: [usize; 3]| from_fn(|axis| cuts[axis].global(here[axis], cell[axis]));
        let is_inner = |cell: [usize; 3]| (0..3).all(|axis| (2..count[axis]).contains(&cell[axis]));

        let mut heat = block(n, count, global);
        let mut next = heat.clone();
        let mut halo = grid.halo(heat.dim().into(), [1; 3], Stencil::Star).await?;
        for _ in 0..steps {
            halo.start(&heat.elements())?;
            update(&heat, &mut next, is_inner);
            halo.finish(&mut heat.elements_mut()).await?;
            update(&heat, &mut next, |cell| !is_inner(cell));
            std::mem::swap(&mut heat, &mut next);
        }

        let (expected, own) = (sequential(n, steps), heat.slice_each_axis(|_| INSIDE));
        for (cell, &value) in own.indexed_iter() {
            let cell = global(cell.into());
            anyhow::ensure!(value == expected[cell.map(|at| at + 1)], "the cell {cell:?} is wrong");
        }
        let mut total = [own.sum()];
        grid.allreduce(&mut total, Sum).await?;
        if grid.rank() == 0 {
            println!("heat {:.6} after {steps} steps on {:?} ranks", total[0], grid.shape());
        }
        Ok(())
    })
}
