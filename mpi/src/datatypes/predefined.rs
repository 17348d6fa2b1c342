//! The predefined datatypes.

use std::ffi::c_char;
use std::sync::LazyLock;

use super::type_map::TypeMap;
use super::{Datatype, Recipe, Uniform};
use crate::abi::{self, MPI_Datatype};
use crate::handles::{Object, Ref};
use crate::names::Name;

/// What the predefined operators take a type for. Types that differ only in name have the same one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    LongDouble,
    ComplexF32,
    ComplexF64,
    ComplexLongDouble,
    Bool,
    /// Fortran's.
    Logical,
    Byte,
    I16AndInt,
    I32AndInt,
    I64AndInt,
    F32AndInt,
    F64AndInt,
    LongDoubleAndInt,
    TwoF32,
    TwoF64,
    /// No operator takes it.
    Opaque,
}

use Scalar::*;

macro_rules! basic_types {
    ($($scalar:expr => $($name:ident)*;)*) => {
        [$($((abi::$name, concat!("MPI_", stringify!($name)), $scalar),)*)*]
    };
}

/// By the last byte of the handle.
static BASIC: LazyLock<[Option<Box<Object<Datatype>>>; 256]> = LazyLock::new(|| {
    let types = basic_types! {
        if c_char::MIN == 0 { U8 } else { I8 } => CHAR;
        I8 => SIGNED_CHAR INT8_T INTEGER1 CHARACTER;
        I16 => SHORT INT16_T INTEGER2;
        I32 => INT INT32_T INTEGER INTEGER4;
        I64 => LONG LONG_LONG_INT INT64_T INTEGER8 AINT OFFSET COUNT;
        U8 => UNSIGNED_CHAR UINT8_T;
        U16 => UNSIGNED_SHORT UINT16_T;
        U32 => UNSIGNED UINT32_T;
        U64 => UNSIGNED_LONG UNSIGNED_LONG_LONG UINT64_T;
        F32 => FLOAT REAL REAL4;
        F64 => DOUBLE DOUBLE_PRECISION REAL8;
        LongDouble => LONG_DOUBLE;
        ComplexF32 => C_COMPLEX CXX_FLOAT_COMPLEX COMPLEX COMPLEX8;
        ComplexF64 => C_DOUBLE_COMPLEX CXX_DOUBLE_COMPLEX DOUBLE_COMPLEX COMPLEX16;
        ComplexLongDouble => C_LONG_DOUBLE_COMPLEX CXX_LONG_DOUBLE_COMPLEX;
        Bool => C_BOOL CXX_BOOL;
        Logical => LOGICAL;
        Byte => BYTE;
        Opaque => PACKED WCHAR REAL16 COMPLEX32 LB UB;
    };
    let mut table = [const { None }; 256];
    // It is MPICH's own, but mpi4py uses it for NumPy's half floats.
    let half = (MPI_Datatype::new(0x4c00_0246), "MPIX_C_FLOAT16", Opaque);
    for (handle, name, scalar) in types.into_iter().chain([half]) {
        let [.., size, index] = handle.0.to_be_bytes().map(usize::from);
        let is_complex = name.contains("COMPLEX");
        let alignment = if is_complex { size / 2 } else { size.max(1) };
        let map = if size == 0 { TypeMap::marker(handle == abi::LB) } else { TypeMap::basic(size) };
        let uniform = Uniform { handle, name, size, scalar };
        table[index] = Some(Box::new(named(uniform, map, alignment, Vec::new())));
    }
    table
});

/// A value and an index, as in a C struct.
static PAIRS: LazyLock<[Object<Datatype>; 9]> = LazyLock::new(|| {
    let pairs = [
        (abi::FLOAT_INT, "MPI_FLOAT_INT", F32AndInt, [abi::FLOAT, abi::INT]),
        (abi::DOUBLE_INT, "MPI_DOUBLE_INT", F64AndInt, [abi::DOUBLE, abi::INT]),
        (abi::LONG_INT, "MPI_LONG_INT", I64AndInt, [abi::LONG, abi::INT]),
        (abi::SHORT_INT, "MPI_SHORT_INT", I16AndInt, [abi::SHORT, abi::INT]),
        (
            abi::LONG_DOUBLE_INT,
            "MPI_LONG_DOUBLE_INT",
            LongDoubleAndInt,
            [abi::LONG_DOUBLE, abi::INT],
        ),
        (abi::TWO_INT, "MPI_2INT", I32AndInt, [abi::INT; 2]),
        (abi::TWO_INTEGER, "MPI_2INTEGER", I32AndInt, [abi::INTEGER; 2]),
        (abi::TWO_REAL, "MPI_2REAL", TwoF32, [abi::REAL; 2]),
        (abi::TWO_DOUBLE_PRECISION, "MPI_2DOUBLE_PRECISION", TwoF64, [abi::DOUBLE_PRECISION; 2]),
    ];
    pairs.map(|(handle, name, scalar, parts)| {
        let [value, index] =
            parts.map(|part| Ref::Predefined(find_basic(part).expect("it is listed")));
        let alignment = value.alignment.max(index.alignment);
        let offset = value.size().next_multiple_of(index.alignment) as isize;
        let map = TypeMap::joined([Ok(value.map.clone()), index.map.clone().shifted(offset)]);
        let map = map.ok().expect("a pair is small").padded(alignment);
        let uniform = Uniform { handle, name, size: map.layout.size, scalar };
        named(uniform, map, alignment, vec![(1, value), (1, index)])
    })
});

fn named(
    uniform: Uniform,
    map: TypeMap,
    alignment: usize,
    signature: Vec<(usize, Ref<Datatype>)>,
) -> Object<Datatype> {
    let datatype = Datatype {
        is_dense: map.layout.as_run().is_some() && map.extent() == uniform.size as isize,
        map,
        alignment,
        elements: signature.len().max(uniform.size.min(1)),
        signature,
        uniform: Some(uniform),
        recipe: Recipe::new(abi::COMBINER_NAMED, [], [], []),
        depth: 0,
        is_committed: true.into(),
        name: Name::new(uniform.name),
        attributes: Default::default(),
    };
    Object::predefined(uniform.handle, datatype)
}

#[inline(always)]
pub(super) fn find_basic(handle: MPI_Datatype) -> Option<&'static Object<Datatype>> {
    BASIC[usize::from(handle.0 as u8)].as_deref().filter(|datatype| datatype.handle == handle)
}

#[inline(always)]
pub fn find(handle: MPI_Datatype) -> Option<&'static Object<Datatype>> {
    find_basic(handle).or_else(|| find_pair(handle))
}

fn find_pair(handle: MPI_Datatype) -> Option<&'static Object<Datatype>> {
    let is_created = handle.index() != usize::MAX;
    if is_created { None } else { PAIRS.iter().find(|pair| pair.handle == handle) }
}
