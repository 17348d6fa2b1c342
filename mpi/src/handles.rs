//! Handles, and the objects behind them.
//!
//! An object keeps its handle for as long as it lives, which may be longer than the program holds
//! it: a pending call can still name its datatype to an operator, or its communicator to a handler.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};

use slab::Slab;
use superstep_c::job::lock;

use crate::abi::{CREATED_BIT, INDEX_BITS};
use crate::failure::{Failure, Result, ensure};

#[repr(transparent)]
pub struct Handle<T>(pub c_int, PhantomData<fn() -> T>);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// A type that has handles.
pub trait Kind: Sized + 'static {
    const NULL: Handle<Self>;
    const NULL_NAME: &'static str;
    const NOUN: &'static str;
    /// The class of the error for a bad handle.
    const CLASS: c_int;
    /// The first indices belong to predefined handles that look like created ones.
    const RESERVED: usize = 0;
}

/// A kind whose objects are shared, by a [`Table`].
pub trait Shared: Kind {
    fn table() -> &'static Table<Self>;

    fn predefined(_: Handle<Self>) -> Option<&'static Object<Self>> {
        None
    }
}

impl<T> Handle<T> {
    pub const fn new(value: c_int) -> Handle<T> {
        Handle(value, PhantomData)
    }
}

impl<T: Kind> Handle<T> {
    /// The handle of the object at `index` of its table.
    #[inline]
    pub fn at(index: usize) -> Result<Handle<T>> {
        let (index, noun) = (index + T::RESERVED, T::NOUN);
        ensure!(index <= INDEX_BITS as usize, ERR_NO_MEM, "no handle is left for a {noun}");
        Ok(Handle::new(CREATED_BIT | T::NULL.0 | index as c_int))
    }

    /// Its index, or one that no table has if it is not a created handle of this kind.
    #[inline]
    pub fn index(self) -> usize {
        let is_created = self.0 & !INDEX_BITS == CREATED_BIT | T::NULL.0;
        let index = ((self.0 & INDEX_BITS) as usize).checked_sub(T::RESERVED);
        index.filter(|_| is_created).unwrap_or(usize::MAX)
    }

    #[cold]
    pub fn invalid(self) -> Failure {
        match self == T::NULL {
            true => Failure::new(T::CLASS, format_args!("the {} is {}", T::NOUN, T::NULL_NAME)),
            false => {
                let text = format_args!("{:#x} is no {}, or it has been freed", self.0, T::NOUN);
                Failure::new(T::CLASS, text)
            }
        }
    }
}

impl<T: Shared> Handle<T> {
    #[inline(always)]
    pub fn get(self) -> Result<Ref<T>> {
        match T::predefined(self) {
            Some(object) => Ok(Ref::Predefined(object)),
            None => self.get_created(),
        }
    }

    fn get_created(self) -> Result<Ref<T>> {
        let found = lock(&T::table().0).get(self.index()).and_then(|slot| slot.object.upgrade());
        found.map(Ref::Created).ok_or_else(|| self.invalid())
    }

    /// How often the program has been given it and has not freed it.
    pub fn holds(self) -> usize {
        lock(&T::table().0).get(self.index()).map_or(0, |slot| slot.holds)
    }

    /// Ends one of the program's holds on it.
    pub fn release(self) -> Result {
        if T::predefined(self).is_some() {
            let text = format_args!("a predefined {} cannot be freed", T::NOUN);
            return Err(Failure::new(T::CLASS, text));
        }
        let mut slots = lock(&T::table().0);
        let slot = slots.get_mut(self.index()).filter(|slot| slot.holds > 0);
        let slot = slot.ok_or_else(|| self.invalid())?;
        slot.holds -= 1;
        let last = if slot.holds == 0 { slot.held.take() } else { None };
        // Dropping the object takes the lock.
        drop(slots);
        drop(last);
        Ok(())
    }
}

pub struct Object<T: Shared> {
    pub handle: Handle<T>,
    value: T,
}

impl<T: Shared> Object<T> {
    pub const fn predefined(handle: Handle<T>, value: T) -> Object<T> {
        Object { handle, value }
    }

    #[inline(always)]
    pub fn value(&self) -> &T {
        &self.value
    }
}

impl<T: Shared> Drop for Object<T> {
    fn drop(&mut self) {
        lock(&T::table().0).try_remove(self.handle.index());
    }
}

/// A share in an object. That of a predefined one costs nothing.
pub enum Ref<T: Shared> {
    Predefined(&'static Object<T>),
    Created(Arc<Object<T>>),
}

impl<T: Shared> Ref<T> {
    /// A new object, which the program does not hold yet.
    pub fn new(value: T) -> Result<Ref<T>> {
        let mut slots = lock(&T::table().0);
        let object = Arc::new(Object { handle: Handle::at(slots.vacant_key())?, value });
        slots.insert(Slot { object: Arc::downgrade(&object), held: None, holds: 0 });
        Ok(Ref::Created(object))
    }

    #[inline]
    fn object(&self) -> &Object<T> {
        match self {
            Ref::Predefined(object) => object,
            Ref::Created(object) => object,
        }
    }

    #[inline]
    pub fn handle(&self) -> Handle<T> {
        self.object().handle
    }

    /// Its handle, for a program that will free it.
    pub fn hand_out(&self) -> Handle<T> {
        if let Ref::Created(object) = self {
            let slot = &mut lock(&T::table().0)[object.handle.index()];
            slot.holds += 1;
            slot.held.get_or_insert_with(|| object.clone());
        }
        self.handle()
    }
}

impl<T: Shared> Clone for Ref<T> {
    #[inline]
    fn clone(&self) -> Self {
        match self {
            Ref::Predefined(object) => Ref::Predefined(object),
            Ref::Created(object) => Ref::Created(object.clone()),
        }
    }
}

impl<T: Shared> Deref for Ref<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.object().value
    }
}

pub struct Table<T: Shared>(Mutex<Slab<Slot<T>>>);

struct Slot<T: Shared> {
    object: Weak<Object<T>>,
    /// While `holds` is not 0.
    held: Option<Arc<Object<T>>>,
    holds: usize,
}

impl<T: Shared> Table<T> {
    pub const fn new() -> Table<T> {
        Table(Mutex::new(Slab::new()))
    }
}

/// Implements [`Kind`], given the null handle, the noun and the error class.
macro_rules! kind {
    ($type:ty, $null:ident, $noun:literal, $class:ident) => {
        impl $crate::handles::Kind for $type {
            const NULL: $crate::handles::Handle<Self> = $crate::abi::$null;
            const NULL_NAME: &'static str = concat!("MPI_", stringify!($null));
            const NOUN: &'static str = $noun;
            const CLASS: std::ffi::c_int = $crate::abi::$class;
        }
    };
}

/// The method `table` of [`Shared`].
macro_rules! table {
    ($type:ty) => {
        fn table() -> &'static $crate::handles::Table<$type> {
            static TABLE: $crate::handles::Table<$type> = $crate::handles::Table::new();
            &TABLE
        }
    };
}
pub(crate) use {kind, table};
