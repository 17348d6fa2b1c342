//! The datatypes for parts of arrays with several dimensions.

use std::cell::Cell;
use std::ffi::c_int;

use super::Recipe;
use super::type_map::TypeMap;
use crate::abi::{self, MPI_Datatype};
use crate::arguments::{Array, natural};
use crate::communicators::check_rank;
use crate::failure::{Result, ensure, fail};

/// The dimensions, from the one whose elements are neighbours in memory.
fn fastest_first(dimensions: usize, order: c_int) -> Result<Vec<usize>> {
    match order {
        abi::ORDER_C => Ok((0..dimensions).rev().collect()),
        abi::ORDER_FORTRAN => Ok((0..dimensions).collect()),
        _ => Err(fail!(ERR_ARG, "the order is {order}, not MPI_ORDER_C or MPI_ORDER_FORTRAN")),
    }
}

pub fn type_create_subarray(
    ndims: c_int,
    sizes: Array<c_int>,
    subsizes: Array<c_int>,
    starts: Array<c_int>,
    order: c_int,
    old: MPI_Datatype,
    out: &Cell<MPI_Datatype>,
) -> Result {
    let (old, n) = (old.get()?, natural(ndims, "ndims", abi::ERR_DIMS)?);
    let integers = [vec![ndims], sizes.read(n)?, subsizes.read(n)?, starts.read(n)?, vec![order]];
    let read = |array: Array<c_int>| array.naturals(n, abi::ERR_ARG);
    let (sizes, subsizes, starts) = (read(sizes)?, read(subsizes)?, read(starts)?);
    let mut map = old.map.clone();
    for dimension in fastest_first(n, order)? {
        let (size, length, start) = (sizes[dimension], subsizes[dimension], starts[dimension]);
        ensure!(
            start + length <= size,
            ERR_ARG,
            "in dimension {dimension}, {length} from {start} on do not fit in {size}"
        );
        let part = map.times(length)?.shifted(map.span_of(start as u64)?)?;
        map = part.resized(0, map.span_of(size as u64)?)?;
    }
    Recipe::new(abi::COMBINER_SUBARRAY, integers.concat(), [], [old]).hand_out(map, out)
}

pub fn type_create_darray(
    size: c_int,
    rank: c_int,
    ndims: c_int,
    sizes: Array<c_int>,
    distributions: Array<c_int>,
    arguments: Array<c_int>,
    grid: Array<c_int>,
    order: c_int,
    old: MPI_Datatype,
    out: &Cell<MPI_Datatype>,
) -> Result {
    let (old, n) = (old.get()?, natural(ndims, "ndims", abi::ERR_DIMS)?);
    let (distributions, arguments) = (distributions.read(n)?, arguments.read(n)?);
    let integers = [
        &[size, rank, ndims][..],
        &sizes.read(n)?[..],
        &distributions,
        &arguments,
        &grid.read(n)?,
        &[order],
    ]
    .concat();
    let (sizes, grid) = (sizes.naturals(n, abi::ERR_ARG)?, grid.naturals(n, abi::ERR_ARG)?);
    let size = natural(size, "size", abi::ERR_ARG)?;
    let processes = grid.iter().fold(1, |product: usize, &side| product.saturating_mul(side));
    ensure!(processes == size, ERR_ARG, "the grid has {processes} processes, but size is {size}");
    let rank = check_rank(rank, size, abi::ERR_RANK)?;
    // The grid is in C's order, whatever the array's is.
    let place =
        |dimension: usize| rank / grid[dimension + 1..].iter().product::<usize>() % grid[dimension];
    let mut map = old.map.clone();
    for dimension in fastest_first(n, order)? {
        let (length, processes) = (sizes[dimension], grid[dimension]);
        let block =
            block_length(distributions[dimension], arguments[dimension], length, processes)?;
        map = deal(&map, length, block, processes, place(dimension))?;
    }
    Recipe::new(abi::COMBINER_DARRAY, integers, [], [old]).hand_out(map, out)
}

/// Every distribution is a cyclic one, with blocks of this length.
fn block_length(
    distribution: c_int,
    argument: c_int,
    length: usize,
    processes: usize,
) -> Result<usize> {
    let block = match (distribution, argument) {
        (abi::DISTRIBUTE_NONE, _) => length.max(1),
        (abi::DISTRIBUTE_BLOCK, abi::DISTRIBUTE_DFLT_DARG) => length.div_ceil(processes).max(1),
        (abi::DISTRIBUTE_CYCLIC, abi::DISTRIBUTE_DFLT_DARG) => 1,
        (abi::DISTRIBUTE_BLOCK | abi::DISTRIBUTE_CYCLIC, 1..) => argument as usize,
        _ => {
            return Err(fail!(
                ERR_ARG,
                "{distribution} with the argument {argument} is no distribution"
            ));
        }
    };
    let covers = distribution == abi::DISTRIBUTE_CYCLIC || block * processes >= length;
    ensure!(covers, ERR_ARG, "{processes} blocks of {block} do not cover {length} elements");
    Ok(block)
}

/// What process `place` gets when `length` elements are dealt out in blocks.
fn deal(
    element: &TypeMap,
    length: usize,
    block: usize,
    processes: usize,
    place: usize,
) -> Result<TypeMap> {
    let (first, round) = ((place * block).min(length), block * processes);
    let whole = (length - first + round - block) / round;
    let rest = (first + whole * round).min(length);
    let span = |elements: usize| element.span_of(elements as u64);
    let blocks = element.times(block.min(length))?.repeated(whole, span(round.min(length))?)?;
    let parts = [blocks.shifted(span(first)?), element.times(length - rest)?.shifted(span(rest)?)];
    TypeMap::joined(parts)?.resized(0, span(length)?)
}
