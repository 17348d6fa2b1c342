//! C's pointers as Rust types. Only the entry points make them, so holding one shows that C has
//! promised what the standard asks of that argument.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::fmt::Display;
use std::ptr::with_exposed_provenance_mut;

use crate::abi::{self, Status};
use crate::failure::{Failure, Result, fail};

/// A `void *`. Addresses are numbers in MPI: a datatype may lead from one object into another.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Address(pub isize);

impl Address {
    pub const NULL: Address = Address(0);

    pub fn of<T: ?Sized>(pointer: *const T) -> Address {
        Address(pointer.expose_provenance().cast_signed())
    }

    #[inline]
    pub fn is_in_place(self) -> bool {
        self.0 == abi::IN_PLACE_ADDRESS
    }

    #[inline]
    pub fn offset(self, bytes: isize) -> Address {
        Address(self.0.wrapping_add(bytes))
    }

    #[inline]
    pub fn pointer(self) -> *mut u8 {
        with_exposed_provenance_mut(self.0.cast_unsigned())
    }

    /// For the `void *` that the standard declares where it means `void **`.
    pub fn pointee(self, name: &'static str) -> Result<&'static Cell<Address>> {
        // SAFETY: C has promised it.
        unsafe { cell(self.pointer().cast(), name) }
    }
}

/// A place for one value. Programs pass the same one for several results that they do not want.
///
/// # Safety
/// Unless it is null, `pointer` must be valid for `'a`.
#[inline]
pub unsafe fn cell<'a, T>(pointer: *mut T, name: &'static str) -> Result<&'a Cell<T>> {
    // SAFETY: the caller has promised it.
    unsafe { pointer.cast::<Cell<T>>().as_ref() }.ok_or_else(|| null(name))
}

/// # Safety
/// Unless it is null, `pointer` must be a C string for `'a`.
pub unsafe fn c_string<'a>(pointer: *const c_char, name: &'static str) -> Result<&'a [u8]> {
    // SAFETY: the caller has promised it.
    if pointer.is_null() {
        Err(null(name))
    } else {
        Ok(unsafe { CStr::from_ptr(pointer) }.to_bytes())
    }
}

#[cold]
pub fn null(name: &str) -> Failure {
    fail!(ERR_ARG, "{name} is NULL")
}

/// `value`, unless it is negative, which is an error of `class`.
#[inline]
pub fn natural<T>(value: T, name: &str, class: c_int) -> Result<usize>
where
    T: Copy + Display + TryInto<usize>,
{
    value
        .try_into()
        .map_err(|_| Failure::new(class, format_args!("{name} is {value}, which is negative")))
}

/// A count as an `int`, or `MPI_UNDEFINED` if it does not fit.
pub fn int_or_undefined(count: usize) -> c_int {
    count.try_into().unwrap_or(abi::UNDEFINED)
}

/// An array whose length the call works out. It may be NULL if that is 0, or if it is not looked at.
#[derive(Clone, Copy)]
pub struct Array<T> {
    start: *mut T,
    pub name: &'static str,
}

impl<T: Copy + 'static> Array<T> {
    /// # Safety
    /// Unless it is null, `start` must be valid during the call for as many as the standard says.
    #[inline]
    pub unsafe fn new(start: *mut T, name: &'static str) -> Array<T> {
        Array { start, name }
    }

    pub fn is_at(self, place: &T) -> bool {
        std::ptr::eq(self.start, place)
    }

    #[inline]
    pub fn cells(&self, length: usize) -> Result<&[Cell<T>]> {
        match length {
            0 => Ok(&[]),
            _ if self.start.is_null() => Err(null(self.name)),
            // SAFETY: C has promised it.
            _ => Ok(unsafe { std::slice::from_raw_parts(self.start.cast(), length) }),
        }
    }

    /// A copy, since an output of the call may be the same array.
    pub fn read(self, length: usize) -> Result<Vec<T>> {
        Ok(self.cells(length)?.iter().map(Cell::get).collect())
    }

    pub fn write(
        self,
        values: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> Result<()> {
        let values = values.into_iter();
        for (cell, value) in self.cells(values.len())?.iter().zip(values) {
            cell.set(value);
        }
        Ok(())
    }
}

impl Array<c_int> {
    /// Reads numbers of which a negative one is an error of `class`.
    pub fn naturals(self, length: usize, class: c_int) -> Result<Vec<usize>> {
        let check = |(index, cell): (usize, &Cell<c_int>)| {
            let (name, value) = (self.name, cell.get());
            let cause = format_args!("{name}[{index}] is {value}, which is negative");
            value.try_into().map_err(|_| Failure::new(class, cause))
        };
        self.cells(length)?.iter().enumerate().map(check).collect()
    }

    /// Writes as many of `values` as there is `room` for.
    pub fn write_up_to(self, room: c_int, values: &[usize]) -> Result<()> {
        let room = natural(room, "the length of an array", abi::ERR_ARG)?;
        self.write(values.iter().take(room).map(|&value| value as c_int))
    }
}

impl Array<u8> {
    /// Writes a C string of at most `room` bytes, with its NUL, and gives its length.
    pub fn write_text(self, text: &[u8], room: c_int) -> Result<c_int> {
        let Ok(longest) = usize::try_from(room - 1) else { return Ok(0) };
        let text = &text[..text.len().min(longest)];
        self.write([text, b"\0"].concat())?;
        Ok(text.len() as c_int)
    }
}

/// One status or an array of them, which the program may have chosen to ignore.
#[derive(Clone, Copy)]
pub struct Statuses(Array<Status>);

impl Statuses {
    /// # Safety
    /// As for [`Array::new`].
    #[inline]
    pub unsafe fn new(start: *mut Status, name: &'static str) -> Statuses {
        Statuses(Array { start, name })
    }

    /// Programs that were written for Open MPI pass NULL to ignore a status.
    #[inline]
    fn place(&self, index: usize) -> Option<&Cell<Status>> {
        let is_wanted = self.0.start.addr() > abi::STATUS_IGNORE_ADDRESS;
        is_wanted.then(|| self.0.cells(index + 1).ok()?.last())?
    }

    /// Leaves the field `MPI_ERROR` alone, as calls with one status must.
    #[inline]
    pub fn set(self, status: Status) {
        if let Some(place) = self.place(0) {
            let [fields @ .., _error]: [c_int; 5] = bytemuck::cast(status);
            // SAFETY: they are the first fields of a cell.
            unsafe { place.as_ptr().cast::<[c_int; 4]>().write(fields) };
        }
    }

    #[inline]
    pub fn set_whole(self, index: usize, status: Status) {
        if let Some(place) = self.place(index) {
            place.set(status);
        }
    }

    pub fn read(self) -> Result<Status> {
        let missing = || fail!(ERR_ARG, "{} is NULL or MPI_STATUS_IGNORE", self.0.name);
        self.place(0).map(Cell::get).ok_or_else(missing)
    }
}
