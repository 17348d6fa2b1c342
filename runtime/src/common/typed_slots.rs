//! State that higher layers and other crates keep beside a team or a rank.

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
        self.get().unwrap_or_else(|| self.insert(Arc::new(init())))
    }

    #[inline]
    fn get<T: Any>(&self) -> Option<&T> {
        let mut slots = std::iter::successors(self.0.get(), |slot| slot.rest.0.get());
        slots.find(|slot| slot.kind == TypeId::of::<T>())?.value.downcast_ref()
    }

    /// If another thread has been quicker, its value stays.
    #[cold]
    fn insert<T: Any + Send + Sync>(&self, value: T) -> &T {
        let rest = TypedSlots::default();
        let (mut fresh, mut slots) =
            (Box::new(Node { kind: TypeId::of::<T>(), value: Box::new(value), rest }), self);
        while let Err(refused) = slots.0.set(fresh) {
            (fresh, slots) = (refused, &slots.0.wait().rest);
        }
        self.get().expect("it has been added")
    }
}
