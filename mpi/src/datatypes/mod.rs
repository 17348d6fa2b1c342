//! Datatypes. A constructor compiles its type map into a [`Layout`](layout::Layout), once.

pub mod arrays;
pub mod buffer;
pub mod constructors;
mod copying;
pub mod inquiry;
pub mod layout;
pub mod packing;
pub mod predefined;
mod type_map;

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;

use self::predefined::Scalar;
use self::type_map::TypeMap;
use crate::abi::{self, MPI_Aint, MPI_Datatype};
use crate::attributes::Attributes;
use crate::handles::{Kind, Object, Ref, Shared, table};
use crate::names::Name;

pub struct Datatype {
    pub map: TypeMap,
    /// Whether any number of them are one run of bytes.
    pub is_dense: bool,
    /// The strictest that any of its elements has.
    pub alignment: usize,
    /// The types of which it is made, in order, and how many of each. Empty for a basic type.
    signature: Vec<(usize, Ref<Datatype>)>,
    /// How many basic elements it has.
    pub elements: usize,
    /// The predefined type of which it is made throughout.
    pub uniform: Option<Uniform>,
    recipe: Recipe,
    /// How many constructors deep it is.
    depth: usize,
    is_committed: AtomicBool,
    pub name: Name,
    pub attributes: Attributes,
}

#[derive(Clone, Copy)]
pub struct Uniform {
    pub handle: MPI_Datatype,
    pub name: &'static str,
    pub size: usize,
    pub scalar: Scalar,
}

/// The arguments of its constructor, as `MPI_Type_get_contents` gives them.
struct Recipe {
    combiner: c_int,
    integers: Vec<c_int>,
    addresses: Vec<MPI_Aint>,
    datatypes: Vec<Ref<Datatype>>,
}

impl Kind for Datatype {
    const NULL: MPI_Datatype = abi::DATATYPE_NULL;
    const NULL_NAME: &'static str = "MPI_DATATYPE_NULL";
    const NOUN: &'static str = "datatype";
    const CLASS: c_int = abi::ERR_TYPE;
    const RESERVED: usize = (abi::LONG_DOUBLE_INT.0 & abi::INDEX_BITS) as usize + 1;
}

impl Shared for Datatype {
    table!(Datatype);

    #[inline(always)]
    fn predefined(handle: MPI_Datatype) -> Option<&'static Object<Datatype>> {
        predefined::find(handle)
    }
}

impl Datatype {
    #[inline]
    pub fn size(&self) -> usize {
        self.map.layout.size
    }

    pub fn is_predefined(&self) -> bool {
        self.recipe.combiner == abi::COMBINER_NAMED
    }

    /// How many basic elements are in the first `bytes` of a row of these. `None` if those end
    /// within one.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        let Some(whole) = bytes.checked_div(self.size()) else { return (bytes == 0).then_some(0) };
        let (mut elements, mut left) = (whole * self.elements, bytes % self.size());
        for (count, part) in &self.signature {
            if left < count * part.size() {
                return Some(elements + part.elements_in(left)?);
            }
            left -= count * part.size();
            elements += count * part.elements;
        }
        (left == 0).then_some(elements)
    }

    /// The bytes of the first `elements` basic elements of a row of these.
    pub fn bytes_of(&self, elements: usize) -> usize {
        let Some(whole) = elements.checked_div(self.elements) else { return 0 };
        let (mut bytes, mut left) = (whole.saturating_mul(self.size()), elements % self.elements);
        for (count, part) in &self.signature {
            if left < count * part.elements {
                return bytes.saturating_add(part.bytes_of(left));
            }
            left -= count * part.elements;
            bytes = bytes.saturating_add(count * part.size());
        }
        bytes
    }
}
