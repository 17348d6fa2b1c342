//! Making, committing and freeing datatypes.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

use super::type_map::TypeMap;
use super::{Datatype, Recipe};
use crate::abi::{self, MPI_Aint, MPI_Datatype};
use crate::arguments::{Array, natural};
use crate::failure::{Result, ensure};
use crate::handles::Ref;

/// Packing and freeing a type take stack in proportion to its depth.
const DEEPEST: usize = 2048;

impl Recipe {
    pub(super) fn new(
        combiner: c_int,
        integers: impl Into<Vec<c_int>>,
        addresses: impl Into<Vec<MPI_Aint>>,
        datatypes: impl Into<Vec<Ref<Datatype>>>,
    ) -> Recipe {
        Recipe {
            combiner,
            integers: integers.into(),
            addresses: addresses.into(),
            datatypes: datatypes.into(),
        }
    }

    /// The type of `map`, which has `counts` of the recipe's types.
    fn make(self, map: TypeMap, counts: &[usize]) -> Result<Ref<Datatype>> {
        let depth = 1 + self.datatypes.iter().map(|part| part.depth).max().unwrap_or(0);
        ensure!(
            depth <= DEEPEST,
            ERR_TYPE,
            "a datatype may be at most {DEEPEST} constructors deep"
        );
        let parts = counts.iter().copied().zip(self.datatypes.iter().cloned());
        let signature = Vec::from_iter(parts.filter(|(count, part)| count * part.size() > 0));
        let uniform = signature.iter().map(|(_, part)| part.uniform).reduce(|ours, theirs| {
            ours.filter(|ours| theirs.is_some_and(|theirs| theirs.handle == ours.handle))
        });
        Ref::new(Datatype {
            is_dense: map.layout.as_run().is_some() && map.extent() == map.layout.size as isize,
            map,
            alignment: signature.iter().map(|(_, part)| part.alignment).max().unwrap_or(1),
            elements: signature.iter().map(|(count, part)| count * part.elements).sum(),
            signature,
            uniform: uniform.flatten(),
            recipe: self,
            depth,
            is_committed: false.into(),
            name: Default::default(),
            attributes: Default::default(),
        })
    }

    /// For a recipe that has one type.
    pub(super) fn hand_out(self, map: TypeMap, out: &Cell<MPI_Datatype>) -> Result {
        let count = map.layout.size.checked_div(self.datatypes[0].size()).unwrap_or(0);
        out.set(self.make(map, &[count])?.hand_out());
        Ok(())
    }
}

fn count_of(count: c_int) -> Result<usize> {
    natural(count, "count", abi::ERR_COUNT)
}

fn block(old: &Datatype, length: c_int) -> Result<TypeMap> {
    old.map.times(natural(length, "a block's length", abi::ERR_ARG)?)
}

/// Blocks of `old`, each with its length and its displacement in bytes.
fn blocks(old: &Datatype, blocks: impl Iterator<Item = (c_int, Result<isize>)>) -> Result<TypeMap> {
    TypeMap::joined(blocks.map(|(length, displacement)| block(old, length)?.shifted(displacement?)))
}

pub fn type_contiguous(count: c_int, old: MPI_Datatype, out: &Cell<MPI_Datatype>) -> Result {
    let old = old.get()?;
    let map = old.map.times(count_of(count)?)?;
    Recipe::new(abi::COMBINER_CONTIGUOUS, [count], [], [old]).hand_out(map, out)
}

pub fn type_vector(
    count: c_int,
    length: c_int,
    stride: c_int,
    old: MPI_Datatype,
    out: &Cell<MPI_Datatype>,
) -> Result {
    let old = old.get()?;
    let map = block(&old, length)?.repeated(count_of(count)?, old.map.span_of(stride)?)?;
    Recipe::new(abi::COMBINER_VECTOR, [count, length, stride], [], [old]).hand_out(map, out)
}

pub fn type_create_hvector(
    count: c_int,
    length: c_int,
    stride: MPI_Aint,
    old: MPI_Datatype,
    out: &Cell<MPI_Datatype>,
) -> Result {
    let old = old.get()?;
    let map = block(&old, length)?.repeated(count_of(count)?, stride)?;
    Recipe::new(abi::COMBINER_HVECTOR, [count, length], [stride], [old]).hand_out(map, out)
}

pub fn type_indexed(
    count: c_int,
    lengths: Array<c_int>,
    displacements: Array<c_int>,
    old: MPI_Datatype,
    out: &Cell<MPI_Datatype>,
) -> Result {
    let (old, n) = (old.get()?, count_of(count)?);
    let (lengths, displacements) = (lengths.read(n)?, displacements.read(n)?);
    let in_bytes = displacements.iter().map(|&at| old.map.span_of(at));
    let map = blocks(&old, lengths.iter().copied().zip(in_bytes))?;
    let integers = [vec![count], lengths, displacements].concat();
    Recipe::new(abi::COMBINER_INDEXED, integers, [], [old]).hand_out(map, out)
}

pub fn type_create_hindexed(
    count: c_int,
    lengths: Array<c_int>,
    displacements: Array<MPI_Aint>,
    old: MPI_Datatype,
    out: &Cell<MPI_Datatype>,
) -> Result {
    let (old, n) = (old.get()?, count_of(count)?);
    let (lengths, displacements) = (lengths.read(n)?, displacements.read(n)?);
    let map =
        blocks(&old, lengths.iter().zip(&displacements).map(|(&length, &at)| (length, Ok(at))))?;
    let integers = [vec![count], lengths].concat();
    Recipe::new(abi::COMBINER_HINDEXED, integers, displacements, [old]).hand_out(map, out)
}

pub fn type_create_indexed_block(
    count: c_int,
    length: c_int,
    displacements: Array<c_int>,
    old: MPI_Datatype,
    out: &Cell<MPI_Datatype>,
) -> Result {
    let (old, displacements) = (old.get()?, displacements.read(count_of(count)?)?);
    let map = blocks(&old, displacements.iter().map(|&at| (length, old.map.span_of(at))))?;
    let integers = [vec![count, length], displacements].concat();
    Recipe::new(abi::COMBINER_INDEXED_BLOCK, integers, [], [old]).hand_out(map, out)
}

pub fn type_create_hindexed_block(
    count: c_int,
    length: c_int,
    displacements: Array<MPI_Aint>,
    old: MPI_Datatype,
    out: &Cell<MPI_Datatype>,
) -> Result {
    let (old, displacements) = (old.get()?, displacements.read(count_of(count)?)?);
    let map = blocks(&old, displacements.iter().map(|&at| (length, Ok(at))))?;
    Recipe::new(abi::COMBINER_HINDEXED_BLOCK, [count, length], displacements, [old])
        .hand_out(map, out)
}

pub fn type_create_struct(
    count: c_int,
    lengths: Array<c_int>,
    displacements: Array<MPI_Aint>,
    types: Array<MPI_Datatype>,
    out: &Cell<MPI_Datatype>,
) -> Result {
    let n = count_of(count)?;
    let (counts, displacements) = (lengths.naturals(n, abi::ERR_ARG)?, displacements.read(n)?);
    let types = types.read(n)?.into_iter().map(MPI_Datatype::get).collect::<Result<Vec<_>>>()?;
    let member =
        |index: usize| types[index].map.times(counts[index])?.shifted(displacements[index]);
    let used = (0..n).filter(|&index| counts[index] > 0);
    let alignment = used.map(|index| types[index].alignment).max().unwrap_or(1);
    let map = TypeMap::joined((0..n).map(member))?.padded(alignment);
    let recipe = Recipe::new(
        abi::COMBINER_STRUCT,
        [vec![count], lengths.read(n)?].concat(),
        displacements,
        types,
    );
    out.set(recipe.make(map, &counts)?.hand_out());
    Ok(())
}

pub fn type_create_resized(
    old: MPI_Datatype,
    lower: MPI_Aint,
    extent: MPI_Aint,
    out: &Cell<MPI_Datatype>,
) -> Result {
    let old = old.get()?;
    let map = old.map.clone().resized(lower, extent)?;
    Recipe::new(abi::COMBINER_RESIZED, [], [lower, extent], [old]).hand_out(map, out)
}

pub fn type_dup(old: MPI_Datatype, out: &Cell<MPI_Datatype>) -> Result {
    let old = old.get()?;
    let copy = Recipe::new(abi::COMBINER_DUP, [], [], [old.clone()]).make(old.map.clone(), &[1])?;
    copy.is_committed.store(old.is_committed.load(Relaxed), Relaxed);
    out.set(abi::DATATYPE_NULL);
    old.attributes.copy_to(old.handle().0, &copy.attributes, copy.handle().0)?;
    out.set(copy.hand_out());
    Ok(())
}

pub fn type_commit(datatype: &Cell<MPI_Datatype>) -> Result {
    datatype.get().get()?.is_committed.store(true, Relaxed);
    Ok(())
}

pub fn type_free(datatype: &Cell<MPI_Datatype>) -> Result {
    let handle = datatype.get();
    if handle.holds() == 1 {
        handle.get()?.attributes.delete_all(handle.0)?;
    }
    handle.release()?;
    datatype.set(abi::DATATYPE_NULL);
    Ok(())
}

pub use {
    type_create_hindexed as type_hindexed, type_create_hvector as type_hvector,
    type_create_struct as type_struct,
};
