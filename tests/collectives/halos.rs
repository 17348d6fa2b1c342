//! Grids, distributions and halos, against a global array that no rank has.

use std::array::from_fn;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use superstep::prelude::*;
use superstep::testing::{Simulated, simulated};
use superstep::{Distribution, Error, Grid, Result, Stencil};

use crate::support::on_every_transport;

fn seeded(cases: u32) -> TestRunner {
    let rng_seed = RngSeed::Fixed(1);
    TestRunner::new(ProptestConfig {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    })
}

#[test]
fn distributions_are_what_dealing_the_indices_gives() {
    let check = |(len, ranks, block): (usize, usize, usize)| {
        let mut dealt = vec![Vec::new(); ranks];
        for (turn, run) in Vec::from_iter(0..len).chunks(block).enumerate() {
            dealt[turn % ranks].extend_from_slice(run);
        }
        let mut next = 0..len;
        let cut = |rank| Vec::from_iter(next.by_ref().take((rank..len).step_by(ranks).count()));
        for (distribution, parts) in [
            (Distribution::block_cyclic(len, ranks, block), dealt),
            (Distribution::block(len, ranks), (0..ranks).map(cut).collect()),
        ] {
            for (rank, part) in parts.iter().enumerate() {
                assert_eq!(distribution.count(rank), part.len());
                for (local, &global) in part.iter().enumerate() {
                    assert_eq!(distribution.owner(global), (rank, local));
                    assert_eq!(distribution.global(rank, local), global);
                }
            }
        }
        Ok(())
    };
    seeded(500).run(&(0..60usize, 1..40usize, 1..9usize), check).unwrap();
    for huge in [Distribution::block(usize::MAX, 1), Distribution::cyclic(usize::MAX, 7)] {
        let (rank, local) = huge.owner(usize::MAX - 1);
        assert_eq!((huge.global(rank, local), huge.count(rank)), (usize::MAX - 1, local + 1));
    }
}

#[test]
#[should_panic(expected = "there is no index 0 on rank 3, which has 0")]
fn an_index_that_a_rank_lacks_is_refused() {
    Distribution::block(3, 4).global(3, 0);
}

#[test]
fn a_grid_knows_its_neighbours_rows_and_columns() {
    let seen = simulated(6, async |bsp| {
        let grid = Grid::new(bsp, [2, 0], [false, true])?;
        let (mut row, mut column) = ([0; 3], [0; 2]);
        grid.along(1).allgather(&[grid.rank()], &mut row).await?;
        grid.along(0).allgather(&[grid.rank()], &mut column).await?;
        assert_eq!(grid.rank_at(grid.coordinates()), Some(grid.rank()));
        assert_eq!(grid.rank_at([0, 3]), None);
        let around = [(0, -1), (0, 1), (1, -1), (1, 4)].map(|(axis, by)| grid.neighbour(axis, by));
        Ok((grid.coordinates(), around, row, column))
    });
    assert_eq!(seen.unwrap()[3], ([1, 0], [Some(0), None, Some(5), Some(4)], [3, 4, 5], [0, 3]));
    let error = simulated(6, async |bsp| Grid::new(bsp, [4, 0], [false; 2]).map(drop)).unwrap_err();
    assert_eq!(error.report().cause, "no grid of 6 ranks has the shape [4, 0]");
}

#[derive(Clone, Copy, Debug)]
struct Case<const N: usize> {
    ranks: [usize; N],
    cells: [usize; N],
    width: [usize; N],
    periodic: [bool; N],
    is_box: bool,
}

impl<const N: usize> Case<N> {
    async fn check(&self, team: &Comm) -> Result<()> {
        let grid = Grid::new(team, self.ranks, self.periodic)?;
        let here = grid.coordinates();
        let cuts: [_; N] = from_fn(|axis| Distribution::block(self.cells[axis], self.ranks[axis]));
        let first: [usize; N] =
            from_fn(|axis| (0..here[axis]).map(|at| cuts[axis].count(at)).sum());
        let shape: [usize; N] = from_fn(|axis| cuts[axis].count(here[axis]) + 2 * self.width[axis]);
        // A cell's value, if it may lie in the halo of so many dimensions.
        let value = |mut index: usize, round: u32, most_halos: usize| {
            let (mut global, mut halos) = (0, 0);
            for axis in (0..N).rev() {
                let (at, width, cells) = (index % shape[axis], self.width[axis], self.cells[axis]);
                index /= shape[axis];
                halos += usize::from(!(width..shape[axis] - width).contains(&at));
                let at = (first[axis] + at) as isize - width as isize;
                let wrapped = at.checked_rem_euclid(cells as isize)?;
                global = global * cells
                    + (self.periodic[axis] || wrapped == at).then_some(wrapped)? as usize;
            }
            (halos <= most_halos).then_some(global as u32 * 2 + round)
        };
        let array = |round, most_halos| {
            let cell = |index| value(index, round, most_halos).unwrap_or(u32::MAX);
            Vec::from_iter((0..shape.iter().product()).map(cell))
        };
        let (stencil, reach) = if self.is_box { (Stencil::Box, N) } else { (Stencil::Star, 1) };
        let mut halo = grid.halo(shape, self.width, stencil).await?;
        let (mut at_once, mut overlapped) = (array(0, 0), array(1, 0));
        halo.exchange(&mut at_once).await?;
        halo.start(&overlapped)?;
        halo.finish(&mut overlapped).await?;
        assert!(
            at_once == array(0, reach) && overlapped == array(1, reach),
            "{self:?} at {here:?}"
        );
        Ok(())
    }
}

fn check_random_cases<const N: usize>(cases: u32, most_ranks: usize) {
    let each = |range: std::ops::RangeInclusive<usize>| proptest::array::uniform::<_, N>(range);
    let inputs =
        (each(1..=most_ranks), each(0..=7), each(0..=3), any::<[bool; N]>(), any::<bool>());
    let check = |(ranks, cells, width, periodic, is_box)| {
        let case = Case::<N> { ranks, cells, width, periodic, is_box };
        simulated(ranks.iter().product(), async |bsp| case.check(bsp).await).unwrap();
        Ok(())
    };
    seeded(cases).run(&inputs, check).unwrap();
}

#[test]
fn halos_of_any_shape_hold_the_global_arrays_cells() {
    check_random_cases::<1>(60, 9);
    check_random_cases::<2>(60, 4);
    check_random_cases::<3>(20, 3);
    check_random_cases::<4>(4, 2);
}

#[test]
fn long_halos_cross_every_transport() {
    let (ranks, periodic) = ([2, 2], [true, false]);
    for job in on_every_transport(4) {
        let case = Case { ranks, cells: [9, 20_001], width: [3, 2], periodic, is_box: true };
        job.run(async |bsp| case.check(bsp).await).unwrap();
    }
}

#[test]
fn an_exchange_overlaps_with_computation() {
    let times = Simulated::new(2).switch(1e7, Duration::ZERO).run(async |bsp| {
        let grid = Grid::new(bsp, [2, 1], [false; 2])?;
        let mut halo = grid.halo([3, 9_000_000], [1, 0], Stencil::Star).await?;
        let (mut cells, start) = (vec![0u8; 27_000_000], bsp.time());
        halo.start(&cells)?;
        bsp.compute(Duration::from_secs(1)).await;
        halo.finish(&mut cells).await?;
        Ok((bsp.time() - start) as f32)
    });
    assert_eq!(times, Ok(vec![1.0; 2]));
}

#[test]
fn mistakes_with_halos_are_named() {
    let plan = |shape: fn(usize) -> [usize; 2], width: fn(usize) -> usize| {
        let planned = simulated(2, async |bsp| {
            let (grid, rank) = (Grid::new(bsp, [2, 1], [false; 2])?, bsp.rank());
            grid.halo::<u8>(shape(rank), [width(rank); 2], Stencil::Box).await.map(drop)
        });
        planned.unwrap_err()
    };
    assert!(plan(|_| [4, 1], |_| 1).to_string().contains("[4, 1] has no room for halos of [1, 1]"));
    assert!(plan(|rank| [4, 4 + rank], |_| 1).to_string().contains("but own 2 and 3 cells"));
    assert!(plan(|_| [usize::MAX; 2], |_| 1).to_string().contains("no array has the shape"));
    assert!(matches!(plan(|_| [9, 9], |rank| rank), Error::Mismatch(_)));

    let causes = simulated(1, async |bsp| {
        let grid = Grid::new(bsp, [1], [true])?;
        let (mut halo, mut cells) = (grid.halo([3], [1], Stencil::Box).await?, [0, 7, 0]);
        let early = [halo.exchange(&mut cells[1..]).await, halo.finish(&mut cells).await];
        halo.start(&cells)?;
        let twice = halo.start(&cells);
        halo.finish(&mut cells).await?;
        assert_eq!(cells, [7; 3]);
        let errors = early.into_iter().chain([twice]).map(Result::unwrap_err);
        Ok(Vec::from_iter(errors.map(|error| error.report().cause.clone())))
    });
    let expected = [
        "the array has 2 cells, but the halo is for 3",
        "no exchange of the halo has been started",
        "the halo's last exchange has not been finished",
    ];
    assert_eq!(causes.unwrap()[0], expected);
}
