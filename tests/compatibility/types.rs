//! Every type and trait of the release, with its fields, variants, impls and auto traits.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{Deref, IndexMut};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::time::Duration;

use bytemuck::Zeroable;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use superstep::testing::{Processes, Simulated};
use superstep::{
    Aggregator, Algorithm, Area, AreaSet, ArgMax, ArgMin, BitAnd, BitOr, BitXor, Bsp, Call,
    Collectives, Comm, Commutative, Envelope, Error, Indexed, LogicalAnd, LogicalOr, LogicalXor,
    Max, Message, Min, NonBlocking, Operator, Pacing, Parameters, Pod, Product, Puts, Queue,
    Replies, Report, Request, Result, Signature, Sum, Ticket, Tuning, Using, ValueCollectives,
};

mod prelude {
    use superstep::prelude::{
        Algorithm, ArgMax, ArgMin, BitAnd, BitOr, BitXor, Bsp, Collectives, Comm, Commutative,
        Indexed, LogicalAnd, LogicalOr, LogicalXor, Max, Min, NonBlocking, Operator, Product, Sum,
        Tuning, ValueCollectives,
    };
}

/// Each entry is `[GENERICS] TYPE: [BOUNDS];`. It defines a function that returns the type as
/// `impl BOUNDS`, which compiles only if the type meets them.
macro_rules! implements {
    ($([$($generics:tt)*] $type:ty: [$($bounds:tt)*];)*) => {$(
        const _: () = {
            fn promised<$($generics)*>(value: $type) -> impl $($bounds)* {
                value
            }
        };
    )*};
}

trait ThreadSafe: Send + Sync + Unpin {}
impl<T: Send + Sync + Unpin> ThreadSafe for T {}

trait AutoTraits: ThreadSafe + UnwindSafe + RefUnwindSafe {}
impl<T: ThreadSafe + UnwindSafe + RefUnwindSafe> AutoTraits for T {}

trait Serde: Serialize + DeserializeOwned {}
impl<T: Serialize + DeserializeOwned> Serde for T {}

trait AllCollectives: Collectives + NonBlocking + ValueCollectives {}
impl<T: Collectives + NonBlocking + ValueCollectives> AllCollectives for T {}

implements! {
    [] Error: [AutoTraits + Clone + Eq + Serde + std::error::Error + From<std::io::Error>];
    [] Report: [AutoTraits + Clone + Debug + Default + Display + Eq + Serde];
    [] Pacing: [AutoTraits + Copy + Debug + Default + Eq];
    [] Processes: [AutoTraits + Clone + Debug];
    [] Simulated: [AutoTraits + Clone + Debug];

    [] Comm: [ThreadSafe + Clone + Debug + AllCollectives + Tuning];
    [] Call: [ThreadSafe + Deref<Target = Comm>];
    [] Signature: [AutoTraits + Copy + Debug];
    [] Envelope: [AutoTraits + Copy + Debug + Eq];
    [] Message: [AutoTraits + Clone + Debug + Eq];
    [T] Request<T>: [Unpin + Future<Output = T>];
    [T: Send] Request<T>: [Send + Sync];

    [] Bsp: [ThreadSafe + Debug + Deref<Target = Comm>];
    [T: Pod] Bsp: [IndexMut<Area<T>, Output = [T]>];
    [] Puts<'_>: [ThreadSafe];
    [T] Area<T>: [AutoTraits + Copy + Debug];
    [T] Queue<T>: [AutoTraits + Copy + Debug];
    [T] Ticket<T>: [AutoTraits + Debug];
    [T: bytemuck::Pod] T: [Pod];
    [T: Pod] T: [bytemuck::Pod];

    [M, H: Send] Aggregator<M, H>: [Send];
    [M, H: Sync] Aggregator<M, H>: [Sync];
    [M, H: Unpin] Aggregator<M, H>: [Unpin];
    [M] Replies<M>: [ThreadSafe];

    [] Algorithm: [AutoTraits + Clone + Debug + Eq + Hash];
    [] Algorithm: [for<'a> From<&'a str> + for<'a> From<&'a Algorithm>];
    [] Using<'_>: [ThreadSafe + Clone + Debug + AllCollectives];
    [] Parameters: [AutoTraits + Copy + Debug + PartialEq + Serde];
    [C: Collectives] C: [AllCollectives];
    [C: NonBlocking] C: [AllCollectives];
    [C: ValueCollectives] C: [AllCollectives];

    [T, O: Operator<T>] O: [Send + Sync];
    [T, F: Fn(T, T) -> T + Send + Sync] F: [Operator<T>];
    [T, F: Fn(T, T) -> T + Send + Sync] Commutative<F>: [Operator<T>];
    [F: AutoTraits] Commutative<F>: [AutoTraits];
    [F: Clone] Commutative<F>: [Clone];
    [F: Copy] Commutative<F>: [Copy];
    [F: Debug] Commutative<F>: [Debug];
    [T: Copy + PartialOrd] ArgMin: [Operator<Indexed<T>>];
    [T: Copy + PartialOrd] ArgMax: [Operator<Indexed<T>>];
    [T: Copy] Indexed<T>: [Copy];
    [T: Copy + AutoTraits] Indexed<T>: [AutoTraits];
    [T: Copy + Debug] Indexed<T>: [Debug];
    [T: Copy + PartialEq] Indexed<T>: [PartialEq];
    [T: Copy + Serialize] Indexed<T>: [Serialize];
    ['de, T: Copy + Deserialize<'de>] Indexed<T>: [Deserialize<'de>];
    [T: Copy + Zeroable] Indexed<T>: [Zeroable];
    [T: Pod] Indexed<T>: [Pod];
}

/// Each operator is a unit struct, and implements `Operator` for each of the listed types.
macro_rules! operators {
    ($($operator:ident)*: $types:tt) => {$(
        const _: $operator = $operator;
        implements! { [] $operator: [AutoTraits + Copy + Debug + Default]; }
        operators!(@one $operator $types);
    )*};
    (@one $operator:ident [$($type:ty),*]) => {
        implements! { $([] $operator: [Operator<$type>];)* }
    };
}

operators!(Sum Product Min Max BitAnd BitOr BitXor LogicalAnd LogicalOr LogicalXor:
    [u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize]);
operators!(Sum Product Min Max: [f32, f64]);
operators!(LogicalAnd LogicalOr LogicalXor: [bool]);
operators!(ArgMin ArgMax: []);

/// Each tuple of areas is an `AreaSet` that gives a tuple of slices.
macro_rules! area_sets {
    ($(($($element:ident)*))*) => {
        implements! {$(
            ['a, $($element: Pod),*] ($(Area<$element>),*):
                [AreaSet<Slices<'a> = ($(&'a mut [$element]),*)>];
        )*}
    };
}

area_sets!((A B) (A B C) (A B C D) (A B C D E) (A B C D E F));

/// Each field is public, and has exactly this type.
macro_rules! fields {
    ($($owner:ty { $($field:tt: $type:ty),* })*) => {$($(
        const _: fn($owner) -> $type = |owner| owner.$field;
    )*)*};
}

fields! {
    Report { cause: String, rank: Option<usize>, host: Option<String>, superstep: Option<u64> }
    Report { operation: Option<String>, site: Option<String> }
    Pacing { packet_size: usize, slot_size: Duration, slots: u32, send_latency: Duration }
    Pacing { round_trip: Option<Duration> }
    Envelope { source: usize, tag: u32, length: usize }
    Parameters { r: f64, g: f64, l: f64, n_half: f64, alpha: f64, beta: f64 }
    Commutative<u8> { 0: u8 }
}

const _: fn(u8) -> Commutative<u8> = Commutative;

const _: [fn(Box<Report>) -> Error; 9] = [
    Error::Invalid,
    Error::Mismatch,
    Error::Poisoned,
    Error::Aborted,
    Error::Deadlock,
    Error::Lost,
    Error::Timeout,
    Error::Setup,
    Error::Other,
];

const _: Result<u8> = std::result::Result::<u8, Error>::Ok(0);
const _: Result<u8, u16> = std::result::Result::<u8, u16>::Ok(0);

/// Implements the two traits that are not sealed, so that a new required item fails to compile.
struct UserType;

impl Operator<u8> for UserType {
    fn combine(&self, left: u8, _right: u8) -> u8 {
        left
    }

    fn commutes(&self) -> bool {
        false
    }
}

impl Operator<u16> for UserType {
    fn combine(&self, left: u16, _right: u16) -> u16 {
        left
    }
}

impl Tuning for UserType {
    fn load_tuning(&self, _path: impl AsRef<Path>) -> impl Future<Output = Result<()>> + Send {
        std::future::pending()
    }

    fn save_tuning(&self, _path: impl AsRef<Path>) -> impl Future<Output = Result<()>> + Send {
        std::future::pending()
    }

    fn parameters(&self) -> Result<Parameters> {
        Err(Error::other("none"))
    }

    fn measure_parameters(&self) -> impl Future<Output = Result<Parameters>> + Send {
        std::future::pending()
    }
}
