//! The sizes, extents and contents of datatypes, and addresses.

use std::cell::Cell;
use std::ffi::c_int;

use super::Recipe;
use crate::abi::{self, MPI_Aint, MPI_Count, MPI_Datatype};
use crate::arguments::{Address, Array, int_or_undefined};
use crate::failure::{Result, ensure, fail};
use crate::handles::Ref;

pub fn type_size(datatype: MPI_Datatype, size: &Cell<c_int>) -> Result {
    size.set(int_or_undefined(datatype.get()?.size()));
    Ok(())
}

pub fn type_size_x(datatype: MPI_Datatype, size: &Cell<MPI_Count>) -> Result {
    size.set(datatype.get()?.size().cast_signed());
    Ok(())
}

pub fn type_get_extent(
    datatype: MPI_Datatype,
    lower: &Cell<MPI_Aint>,
    extent: &Cell<MPI_Aint>,
) -> Result {
    let map = &datatype.get()?.map;
    lower.set(map.lower_bound());
    extent.set(map.extent());
    Ok(())
}

pub fn type_get_true_extent(
    datatype: MPI_Datatype,
    lower: &Cell<MPI_Aint>,
    extent: &Cell<MPI_Aint>,
) -> Result {
    let bounds = datatype.get()?.map.true_bounds();
    lower.set(bounds.start);
    extent.set(bounds.end - bounds.start);
    Ok(())
}

pub fn type_extent(datatype: MPI_Datatype, extent: &Cell<MPI_Aint>) -> Result {
    type_get_extent(datatype, &Cell::new(0), extent)
}

pub fn type_lb(datatype: MPI_Datatype, lower: &Cell<MPI_Aint>) -> Result {
    type_get_extent(datatype, lower, &Cell::new(0))
}

pub fn type_ub(datatype: MPI_Datatype, upper: &Cell<MPI_Aint>) -> Result {
    let map = &datatype.get()?.map;
    upper.set(map.lower_bound() + map.extent());
    Ok(())
}

pub fn type_get_envelope(
    datatype: MPI_Datatype,
    integers: &Cell<c_int>,
    addresses: &Cell<c_int>,
    datatypes: &Cell<c_int>,
    combiner: &Cell<c_int>,
) -> Result {
    let recipe = &datatype.get()?.recipe;
    integers.set(int_or_undefined(recipe.integers.len()));
    addresses.set(recipe.addresses.len() as c_int);
    datatypes.set(recipe.datatypes.len() as c_int);
    combiner.set(recipe.combiner);
    Ok(())
}

pub fn type_get_contents(
    datatype: MPI_Datatype,
    most_integers: c_int,
    most_addresses: c_int,
    most_datatypes: c_int,
    integers_out: Array<c_int>,
    addresses_out: Array<MPI_Aint>,
    datatypes_out: Array<MPI_Datatype>,
) -> Result {
    let datatype = datatype.get()?;
    ensure!(!datatype.is_predefined(), ERR_TYPE, "a predefined datatype has no contents");
    let Recipe { integers, addresses, datatypes, .. } = &datatype.recipe;
    let needed = [integers.len(), addresses.len(), datatypes.len()];
    for (needed, room) in needed.into_iter().zip([most_integers, most_addresses, most_datatypes]) {
        ensure!(
            needed as i64 <= room.into(),
            ERR_ARG,
            "an array has room for {room}, but {needed} are needed"
        );
    }
    integers_out.write(integers.iter().copied())?;
    addresses_out.write(addresses.iter().copied())?;
    datatypes_out.write(datatypes.iter().map(Ref::hand_out))
}

pub fn type_match_size(class: c_int, size: c_int, datatype: &Cell<MPI_Datatype>) -> Result {
    let candidates: &[MPI_Datatype] = match class {
        abi::TYPECLASS_INTEGER => &[abi::INTEGER1, abi::INTEGER2, abi::INTEGER4, abi::INTEGER8],
        abi::TYPECLASS_REAL => &[abi::REAL4, abi::REAL8, abi::REAL16],
        abi::TYPECLASS_COMPLEX => &[abi::COMPLEX8, abi::COMPLEX16, abi::COMPLEX32],
        _ => &[],
    };
    let has_size = |one: &&MPI_Datatype| one.get().is_ok_and(|one| one.size() as c_int == size);
    let missing = || fail!(ERR_ARG, "the class {class} has no type of {size} bytes");
    datatype.set(*candidates.iter().find(has_size).ok_or_else(missing)?);
    Ok(())
}

pub fn get_address(location: Address, address: &Cell<MPI_Aint>) -> Result {
    address.set(location.0);
    Ok(())
}

pub fn aint_add(base: MPI_Aint, displacement: MPI_Aint) -> MPI_Aint {
    base.wrapping_add(displacement)
}

pub fn aint_diff(first: MPI_Aint, second: MPI_Aint) -> MPI_Aint {
    first.wrapping_sub(second)
}

pub use {
    get_address as address, type_get_extent as type_get_extent_x,
    type_get_true_extent as type_get_true_extent_x,
};
