//! The names that a program holds for what its [`Bsp`] owns.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::areas::Slot;
use super::bsp::Bsp;

/// A registered area of `T`s: the name of one vector on each rank. Index the [`Bsp`] with it to reach
/// this rank's.
pub struct Area<T> {
    pub(super) slot: Slot,
    pub(super) element: PhantomData<fn() -> T>,
}

/// A queue of `T`s on each rank, from [`Bsp::queue`].
pub struct Queue<T> {
    pub(super) team: u64,
    pub(super) number: u32,
    pub(super) element: PhantomData<fn() -> T>,
}

/// The claim to what a [`get`](Bsp::get) reads. [`Bsp::redeem`] takes it in the next superstep.
#[must_use = "a get's result is reached only through its ticket"]
pub struct Ticket<T> {
    pub(super) team: u64,
    pub(super) superstep: u64,
    pub(super) index: usize,
    pub(super) element: PhantomData<fn() -> T>,
}

/// Deriving these would ask them of `T` too.
macro_rules! handle_traits {
    ($($handle:ident),*; copy $($copied:ident),*) => {
        $(impl<T> fmt::Debug for $handle<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}<{}>", stringify!($handle), std::any::type_name::<T>())
            }
        })*
        $(impl<T> Copy for $copied<T> {}
        impl<T> Clone for $copied<T> {
            fn clone(&self) -> Self {
                *self
            }
        })*
    };
}
handle_traits!(Area, Queue, Ticket; copy Area, Queue);

mod sealed {
    pub trait Sealed {}
}

/// A tuple of two to six areas, for [`Bsp::areas_mut`].
pub trait AreaSet: sealed::Sealed {
    /// A mutable slice for each area.
    type Slices<'a>;

    #[doc(hidden)]
    #[track_caller]
    fn borrow_from(self, bsp: &mut Bsp) -> Self::Slices<'_>;
}

macro_rules! area_set {
    ($($element:ident $area:ident),*) => {
        impl<$($element: Pod),*> sealed::Sealed for ($(Area<$element>,)*) {}

        impl<$($element: Pod),*> AreaSet for ($(Area<$element>,)*) {
            type Slices<'a> = ($(&'a mut [$element],)*);

            fn borrow_from(self, bsp: &mut Bsp) -> Self::Slices<'_> {
                let ($($area,)*) = self;
                let slots = [$($area.slot),*];
                let is_repeat = |index: usize| slots[..index].contains(&slots[index]);
                assert!(!(0..slots.len()).any(is_repeat), "`areas_mut` was given the same area twice");
                // SAFETY: `bsp` owns the areas and stays borrowed, and different areas do not overlap.
                unsafe { ($(bytemuck::cast_slice_mut(bsp.span($area).bytes_mut()),)*) }
            }
        }
    };
}
area_set!(A a, B b);
area_set!(A a, B b, C c);
area_set!(A a, B b, C c, D d);
area_set!(A a, B b, C c, D d, E e);
area_set!(A a, B b, C c, D d, E e, F f);
