//! The binary interface, which is MPICH's: handles, constants and `MPI_Status`.
#![allow(non_camel_case_types)]

use std::ffi::{c_int, c_void};

use crate::arguments::Address;
use crate::handles::Handle;

pub type MPI_Aint = isize;
pub type MPI_Count = isize;
pub type MPI_Fint = c_int;
pub type MPI_File = *mut c_void;
pub type MPI_Comm = Handle<crate::communicators::Communicator>;
pub type MPI_Datatype = Handle<crate::datatypes::Datatype>;
pub type MPI_Errhandler = Handle<crate::errors::handlers::Handler>;
pub type MPI_Group = Handle<crate::groups::Group>;
pub type MPI_Info = Handle<crate::info::Info>;
pub type MPI_Message = Handle<crate::point_to_point::probes::Message>;
pub type MPI_Op = Handle<crate::operators::Operator>;
pub type MPI_Request = Handle<crate::requests::Request>;
pub type MPI_Win = Handle<crate::windows::Window>;

pub type MPI_User_function = unsafe extern "C" fn(Address, Address, &mut c_int, &mut MPI_Datatype);
/// C++ programs throw exceptions from it, which pass through the call that has failed.
pub type MPI_Handler_function = unsafe extern "C-unwind" fn(&mut c_int, &mut c_int, ...);
pub type MPI_Copy_function =
    unsafe extern "C" fn(c_int, c_int, Address, Address, &mut Address, &mut c_int) -> c_int;
pub type MPI_Delete_function = unsafe extern "C" fn(c_int, c_int, Address, Address) -> c_int;
pub type MPI_Grequest_query_function = unsafe extern "C" fn(Address, &mut Status) -> c_int;
pub type MPI_Grequest_free_function = unsafe extern "C" fn(Address) -> c_int;
pub type MPI_Grequest_cancel_function = unsafe extern "C" fn(Address, c_int) -> c_int;
pub use {
    MPI_Copy_function as MPI_Comm_copy_attr_function,
    MPI_Copy_function as MPI_Type_copy_attr_function,
    MPI_Copy_function as MPI_Win_copy_attr_function,
    MPI_Delete_function as MPI_Comm_delete_attr_function,
    MPI_Delete_function as MPI_Type_delete_attr_function,
    MPI_Delete_function as MPI_Win_delete_attr_function,
    MPI_Handler_function as MPI_Comm_errhandler_function,
    MPI_Handler_function as MPI_Win_errhandler_function,
};

pub use constants::*;

/// Those of the header, without `MPI_`. A name that begins with 2 begins with `TWO_`.
#[allow(dead_code)]
mod constants {
    use super::*;
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

const _: () = assert!(size_of::<isize>() == 8, "the header has the sizes of a 64-bit system");

/// The bits of a handle that tell objects of one kind apart.
pub const INDEX_BITS: c_int = (1 << 26) - 1;
/// The bit that a kind's null handle lacks, and that the handles made by programs have.
pub const CREATED_BIT: c_int = c_int::MIN;
/// A request that ended within the call that began it, and needs no record.
pub const ENDED_REQUEST: MPI_Request = Handle::new(0x6c00_0001);
/// The handler with which MPICH's C++ bindings make errors return to them.
pub const ERRORS_THROW_EXCEPTIONS: MPI_Errhandler = Handle::new(0x5400_0002);
pub const IN_PLACE_ADDRESS: isize = -1;
pub const STATUS_IGNORE_ADDRESS: usize = 1;

/// `MPI_Status`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Status {
    length_low: u32,
    /// The rest of the length, above a bit that says whether the request was cancelled.
    length_high: u32,
    pub source: c_int,
    pub tag: c_int,
    pub error: c_int,
}

impl Status {
    pub const EMPTY: Status = Status::new(ANY_SOURCE, ANY_TAG, 0);
    pub const FROM_NOBODY: Status = Status::new(PROC_NULL, ANY_TAG, 0);

    #[inline]
    pub const fn new(source: c_int, tag: c_int, length: usize) -> Status {
        Status { length_low: 0, length_high: 0, source, tag, error: SUCCESS }.with_length(length)
    }

    /// In bytes.
    pub fn length(self) -> usize {
        (self.length_high as usize >> 1 << 32) | self.length_low as usize
    }

    pub const fn with_length(self, length: usize) -> Status {
        let length_high = ((length >> 32) as u32) << 1 | self.length_high & 1;
        Status { length_low: length as u32, length_high, ..self }
    }

    pub fn is_cancelled(self) -> bool {
        self.length_high & 1 == 1
    }

    pub fn with_cancelled(self, is_cancelled: bool) -> Status {
        Status { length_high: self.length_high & !1 | u32::from(is_cancelled), ..self }
    }
}

/// Objects whose addresses stand for something. They differ, so that no linker merges them.
static MARKS: [c_int; 3] = [1, 2, 3];

#[unsafe(no_mangle)]
pub static MPI_UNWEIGHTED: &c_int = &MARKS[0];
#[unsafe(no_mangle)]
pub static MPI_WEIGHTS_EMPTY: &c_int = &MARKS[1];
#[unsafe(no_mangle)]
static mut MPI_F_STATUS_IGNORE: &c_int = &MARKS[2];
#[unsafe(no_mangle)]
static mut MPI_F_STATUSES_IGNORE: &c_int = &MARKS[2];

/// `MPI_COMM_DUP_FN` and its kin.
#[unsafe(no_mangle)]
extern "C" fn MPIR_Dup_fn(
    _: c_int,
    _: c_int,
    _: Address,
    value: Address,
    copy: &mut Address,
    is_copied: &mut c_int,
) -> c_int {
    (*copy, *is_copied) = (value, 1);
    SUCCESS
}

/// MPICH's library of C++ bindings, which its `mpicxx` links into any program, needs these to load.
macro_rules! refuse_bindings {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            let cause = "Superstep cannot call a program back through MPI's C++ bindings: use the \
                         C functions to make operators, error handlers and keys";
            crate::failure::end_job(stringify!($name), cause)
        }
    )*};
}

refuse_bindings!(MPII_Op_set_cxx MPII_Errhandler_set_cxx MPII_Keyval_set_proxy);
