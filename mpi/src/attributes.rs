//! Attributes of communicators, datatypes and windows, and their keys.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::{Mutex, OnceLock};

use superstep_c::job::lock;

use crate::abi::{self, MPI_Comm, MPI_Copy_function, MPI_Datatype, MPI_Delete_function, MPI_Win};
use crate::arguments::Address;
use crate::communicators::{self, Communicator};
use crate::datatypes::Datatype;
use crate::errors::codes::LAST_USED_CODE;
use crate::failure::{Failure, Result, ensure};
use crate::handles::{Handle, Kind, Ref, Shared, table};
use crate::windows::Window;

pub struct Key {
    /// The noun of the objects that it is for.
    owner: &'static str,
    copy: Option<MPI_Copy_function>,
    delete: Option<MPI_Delete_function>,
    extra: Address,
}

impl Kind for Key {
    const NULL: Handle<Key> = Handle::new(abi::KEYVAL_INVALID);
    const NULL_NAME: &'static str = "MPI_KEYVAL_INVALID";
    const NOUN: &'static str = "key of the program's";
    const CLASS: c_int = abi::ERR_KEYVAL;
}

impl Shared for Key {
    table!(Key);
}

/// The values of one object, oldest first. The program's functions run without the lock, since they
/// may use the attributes too.
#[derive(Default)]
pub struct Attributes(Mutex<Vec<(Ref<Key>, Address)>>);

impl Attributes {
    fn get(&self, key: &Ref<Key>) -> Option<Address> {
        lock(&self.0).iter().find(|entry| entry.0.handle() == key.handle()).map(|entry| entry.1)
    }

    /// The value stays if the key's function fails.
    fn delete(&self, owner: c_int, key: &Ref<Key>) -> Result {
        if let Some((value, delete)) = self.get(key).zip(key.delete) {
            // SAFETY: it is the program's own function.
            let code = unsafe { delete(owner, key.handle().0, value, key.extra) };
            Failure::check_callback(code, "function that deletes an attribute")?;
        }
        lock(&self.0).retain(|entry| entry.0.handle() != key.handle());
        Ok(())
    }

    /// Newest first.
    pub fn delete_all(&self, owner: c_int) -> Result {
        let newest = || lock(&self.0).last().map(|entry| entry.0.clone());
        std::iter::from_fn(newest).try_for_each(|key| self.delete(owner, &key))
    }

    /// Gives `target`, whose owner is new, the copies that the keys' functions make.
    pub fn copy_to(&self, owner: c_int, target: &Attributes, new_owner: c_int) -> Result {
        let entries = lock(&self.0).clone();
        let copied = entries.into_iter().try_for_each(|(key, value)| {
            let Some(function) = key.copy else { return Ok(()) };
            let (mut copy, mut is_copied) = (Address::NULL, 0);
            // SAFETY: it is the program's own function.
            let code = unsafe {
                function(owner, key.handle().0, key.extra, value, &mut copy, &mut is_copied)
            };
            Failure::check_callback(code, "function that copies an attribute")?;
            lock(&target.0).extend((is_copied != 0).then_some((key, copy)));
            Ok(())
        });
        copied.inspect_err(|_| drop(target.delete_all(new_owner)))
    }
}

/// An object that has attributes.
pub trait Attributed: Shared {
    fn attributes(&self) -> &Attributes;

    /// `None` if `key` is not a predefined one, and `Some(None)` if that has no value.
    fn predefined_attribute(&self, _key: c_int) -> Option<Option<Address>> {
        None
    }
}

impl Attributed for Communicator {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn predefined_attribute(&self, key: c_int) -> Option<Option<Address>> {
        static UNIVERSE_SIZE: OnceLock<c_int> = OnceLock::new();
        let value: &'static c_int = match key {
            abi::TAG_UB => &c_int::MAX,
            abi::HOST => &abi::PROC_NULL,
            abi::IO => &abi::ANY_SOURCE,
            abi::WTIME_IS_GLOBAL => &0,
            abi::UNIVERSE_SIZE => {
                let size = communicators::world_team().ok()?.size();
                UNIVERSE_SIZE.get_or_init(|| size as c_int)
            }
            abi::LASTUSEDCODE => return Some(Some(Address::of(LAST_USED_CODE.as_ptr()))),
            abi::APPNUM => return Some(None),
            _ => return None,
        };
        Some(Some(Address::of(value)))
    }
}

impl Attributed for Datatype {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }
}

impl Attributed for Window {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn predefined_attribute(&self, key: c_int) -> Option<Option<Address>> {
        Some(Some(match key {
            abi::WIN_BASE => self.base,
            abi::WIN_SIZE => Address::of(&self.own_part().size),
            abi::WIN_DISP_UNIT => Address::of(&self.own_part().unit),
            abi::WIN_CREATE_FLAVOR => Address::of(&self.flavor),
            abi::WIN_MODEL => Address::of(&abi::WIN_SEPARATE),
            _ => return None,
        }))
    }
}

fn key_for<T: Attributed>(keyval: c_int) -> Result<Ref<Key>> {
    let key = Handle::<Key>::new(keyval).get()?;
    ensure!(key.owner == T::NOUN, ERR_KEYVAL, "the key is for a {}, not a {}", key.owner, T::NOUN);
    Ok(key)
}

fn create_keyval<T: Attributed>(
    copy: Option<MPI_Copy_function>,
    delete: Option<MPI_Delete_function>,
    keyval: &Cell<c_int>,
    extra: Address,
) -> Result {
    keyval.set(Ref::new(Key { owner: T::NOUN, copy, delete, extra })?.hand_out().0);
    Ok(())
}

/// Libraries free a key in its own delete function, and so once for each attribute.
fn free_keyval<T: Attributed>(keyval: &Cell<c_int>) -> Result {
    let key = key_for::<T>(keyval.get())?.handle();
    if key.holds() > 0 {
        key.release()?;
    }
    keyval.set(abi::KEYVAL_INVALID);
    Ok(())
}

fn set_attr<T: Attributed>(owner: Handle<T>, keyval: c_int, value: Address) -> Result {
    let (object, key) = (owner.get()?, key_for::<T>(keyval)?);
    object.attributes().delete(owner.0, &key)?;
    lock(&object.attributes().0).push((key, value));
    Ok(())
}

fn get_attr<T: Attributed>(
    owner: Handle<T>,
    keyval: c_int,
    value: Address,
    flag: &Cell<c_int>,
) -> Result {
    let (object, value) = (owner.get()?, value.pointee("attribute_val")?);
    let found = match object.predefined_attribute(keyval) {
        Some(found) => found,
        None => object.attributes().get(&key_for::<T>(keyval)?),
    };
    flag.set(found.is_some().into());
    if let Some(found) = found {
        value.set(found);
    }
    Ok(())
}

fn delete_attr<T: Attributed>(owner: Handle<T>, keyval: c_int) -> Result {
    owner.get()?.attributes().delete(owner.0, &key_for::<T>(keyval)?)
}

macro_rules! calls_for {
    ($type:ty, $handle:ty: $create:ident $free:ident $set:ident $get:ident $delete:ident) => {
        pub fn $create(
            copy: Option<MPI_Copy_function>,
            delete: Option<MPI_Delete_function>,
            keyval: &Cell<c_int>,
            extra: Address,
        ) -> Result {
            create_keyval::<$type>(copy, delete, keyval, extra)
        }

        pub fn $free(keyval: &Cell<c_int>) -> Result {
            free_keyval::<$type>(keyval)
        }

        pub fn $set(owner: $handle, keyval: c_int, value: Address) -> Result {
            set_attr(owner, keyval, value)
        }

        pub fn $get(owner: $handle, keyval: c_int, value: Address, flag: &Cell<c_int>) -> Result {
            get_attr(owner, keyval, value, flag)
        }

        pub fn $delete(owner: $handle, keyval: c_int) -> Result {
            delete_attr(owner, keyval)
        }
    };
}

calls_for!(Communicator, MPI_Comm: comm_create_keyval comm_free_keyval comm_set_attr comm_get_attr comm_delete_attr);
calls_for!(Datatype, MPI_Datatype: type_create_keyval type_free_keyval type_set_attr type_get_attr type_delete_attr);
calls_for!(Window, MPI_Win: win_create_keyval win_free_keyval win_set_attr win_get_attr win_delete_attr);

pub use {
    comm_create_keyval as keyval_create, comm_delete_attr as attr_delete,
    comm_free_keyval as keyval_free, comm_get_attr as attr_get, comm_set_attr as attr_put,
};
