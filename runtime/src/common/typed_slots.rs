//! State that higher layers and other crates keep beside a team or a rank.
#![allow(unsafe_code)]

use std::any::{Any, TypeId};
use std::sync::{Arc, OnceLock};

/// One value of each type. It is a list that only grows, so a lookup takes no lock.
#[derive(Default)]
pub(crate) struct TypedSlots(OnceLock<Box<Node>>);

struct Node {
    kind: TypeId,
    value: Box<dyn Any + Send + Sync>,
    rest: TypedSlots,
}

impl TypedSlots {
    #[inline]
    pub(crate) fn get_or_init<T: Any + Send + Sync>(&self, init: impl FnOnce() -> T) -> &Arc<T> {
        self.get().unwrap_or_else(|| self.insert_with(|| Arc::new(init())))
    }

    pub(crate) fn share<T: Any + Send + Sync>(&self, value: Arc<T>) {
        self.insert_with(|| value);
    }

    pub(crate) fn find<T: Any>(&self) -> Option<&Arc<T>> {
        self.get()
    }

    #[inline]
    fn get<T: Any>(&self) -> Option<&T> {
        let mut slot = self.0.get()?;
        while slot.kind != TypeId::of::<T>() {
            slot = slot.rest.0.get()?;
        }
        // SAFETY: `kind` is the type of `value`.
        Some(unsafe { &*std::ptr::from_ref(&*slot.value).cast() })
    }

    /// If another thread has been quicker, its value stays.
    #[cold]
    fn insert_with<T: Any + Send + Sync>(&self, init: impl FnOnce() -> Arc<T>) -> &Arc<T> {
        let (value, rest) = (init(), TypedSlots::default());
        let (mut fresh, mut slots) =
            (Box::new(Node { kind: TypeId::of::<Arc<T>>(), value: Box::new(value), rest }), self);
        while let Err(refused) = slots.0.set(fresh) {
            (fresh, slots) = (refused, &slots.0.wait().rest);
        }
        self.get().expect("it has been added")
    }
}
