//! Every function and method of the release, with its bounds, argument types and result.

use std::ffi::OsString;
use std::fmt::Display;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use superstep::testing::{self, Processes, Simulated};
use superstep::{
    Aggregator, Algorithm, Area, AreaSet, Bsp, Call, Collectives, Comm, Envelope, Error, Indexed,
    Message, NonBlocking, Operator, Pacing, Parameters, Pod, Puts, Queue, Replies, Report, Request,
    Result, Signature, Ticket, Tuning, Using, ValueCollectives,
};

/// Each entry is `CALLEE => fn [GENERICS](ARGUMENTS) -> RESULT;`. It defines a function with that
/// signature whose body is one call, so it compiles only if `CALLEE` asks no more and gives no less.
macro_rules! signatures {
    ($(
        $callee:expr => fn [$($generics:tt)*]($($name:ident: $type:ty),*) $(-> $result:ty)?;
    )*) => {$(
        const _: () = {
            fn promised<$($generics)*>($($name: $type),*) $(-> $result)? {
                $callee($($name),*)
            }
        };
    )*};
}

trait Serde: Serialize + DeserializeOwned {}
impl<T: Serialize + DeserializeOwned> Serde for T {}

trait Handler<M>: FnMut(usize, M, &mut Replies<M>) -> Result<()> {}
impl<M, H: FnMut(usize, M, &mut Replies<M>) -> Result<()>> Handler<M> for H {}

signatures! {
    superstep::run::<T> => fn [T](program: impl AsyncFn(&mut Bsp) -> Result<T>) -> Result<T>;
    superstep::join_window::<I> =>
        fn [I: IntoIterator<IntoIter: Send, Item: Future<Output = Result<()>> + Send>](
            window: usize, futures: I)
        -> impl Future<Output = Result<()>> + Send;
    testing::processes::<T> =>
        fn [T: Serde](ranks: usize, program: impl AsyncFn(&mut Bsp) -> Result<T>) -> Result<Vec<T>>;
    testing::simulated::<T> =>
        fn [T](ranks: usize, program: impl AsyncFn(&mut Bsp) -> Result<T>) -> Result<Vec<T>>;
    O::combine => fn [T, O: Operator<T>](this: &O, left: T, right: T) -> T;
    O::commutes => fn [T, O: Operator<T>](this: &O) -> bool;
}

signatures! {
    Processes::new => fn [](ranks: usize) -> Processes;
    Processes::timeout => fn [](this: Processes, limit: Duration) -> Processes;
    Processes::setting => fn [](this: Processes, name: impl Into<String>, value: impl Into<String>)
        -> Processes;
    Processes::variable =>
        fn [](this: Processes, name: impl Into<OsString>, value: impl Into<OsString>) -> Processes;
    Processes::hosts => fn [](this: Processes, hosts: &[usize]) -> Processes;
    Processes::run::<T> =>
        fn [T: Serde](this: &Processes, program: impl AsyncFn(&mut Bsp) -> Result<T>)
        -> Result<Vec<T>>;
}

signatures! {
    Simulated::new => fn [](ranks: usize) -> Simulated;
    Simulated::timeout => fn [](this: Simulated, limit: Duration) -> Simulated;
    Simulated::setting => fn [](this: Simulated, name: impl Into<String>, value: impl Into<String>)
        -> Simulated;
    Simulated::hosts => fn [](this: Simulated, hosts: &[usize]) -> Simulated;
    Simulated::seed => fn [](this: Simulated, seed: u64) -> Simulated;
    Simulated::switch => fn [](this: Simulated, bytes_per_second: f64, latency: Duration)
        -> Simulated;
    Simulated::run::<T> => fn [T](this: &Simulated, program: impl AsyncFn(&mut Bsp) -> Result<T>)
        -> Result<Vec<T>>;
}

signatures! {
    Error::other => fn [](cause: impl Display) -> Error;
    Error::report => fn [](this: &Error) -> &Report;
}

signatures! {
    Pacing::rate => fn [](this: &Pacing) -> Option<f64>;
}

signatures! {
    Call::finish::<T> => fn [T](this: Call, result: Result<T>) -> Result<T>;
}

signatures! {
    Signature::new => fn [](operation: &'static str) -> Signature;
    Signature::root => fn [](this: Signature, root: usize) -> Signature;
    Signature::elements::<T> => fn [T](this: Signature, length: usize) -> Signature;
    Signature::element_type::<T> => fn [T: ?Sized](this: Signature) -> Signature;
    Signature::detail => fn [](this: Signature, detail: u64) -> Signature;
}

signatures! {
    Comm::begin => fn [](this: &Comm, signature: Signature) -> Call;
    Comm::rank => fn [](this: &Comm) -> usize;
    Comm::size => fn [](this: &Comm) -> usize;
    Comm::next => fn [](this: &Comm) -> usize;
    Comm::previous => fn [](this: &Comm) -> usize;
    Comm::host_name => fn [](this: &Comm) -> &str;
    Comm::time => fn [](this: &Comm) -> f64;
    Comm::compute => fn [](this: &Comm, duration: Duration)
        -> impl Future<Output = ()> + Send + use<>;
    Comm::pacing => fn [](this: &Comm) -> Pacing;
    Comm::set_pacing => fn [](this: &Comm, pacing: Pacing);
    Comm::abort => fn [](this: &Comm, message: impl Display) -> Error;
    Comm::invalid => fn [](this: &Comm, cause: impl Display) -> Error;
    Comm::duplicate => fn [](this: &Comm) -> Comm;
    Comm::among => fn [](this: &Comm, ranks: &[usize]) -> Comm;
    Comm::spawn::<T> =>
        fn [T: Send + 'static](this: &Comm, work: impl Future<Output = T> + Send + 'static)
        -> Request<T>;
    Comm::start_send::<T> => fn [T: Pod + Send](this: &Comm, to: usize, tag: u32, data: Vec<T>)
        -> Request<Result<()>>;
    Comm::post::<T> => fn [T: Pod + Send](this: &Comm, to: usize, tag: u32, data: Vec<T>)
        -> impl Future<Output = Result<()>> + Send + use<'_, T>;
    Comm::send::<T> => fn ['a, T: Pod](this: &'a Comm, to: usize, tag: u32, data: &'a [T])
        -> impl Future<Output = Result<()>> + Send + use<'a, T>;
    Comm::send_rendezvous::<T> =>
        fn ['a, T: Pod](this: &'a Comm, to: usize, tag: u32, data: &'a [T])
        -> impl Future<Output = Result<()>> + Send + use<'a, T>;
    Comm::recv_into::<T> =>
        fn ['a, T: Pod](this: &'a Comm, from: usize, tag: u32, buffer: &'a mut [T])
        -> impl Future<Output = Result<()>> + Send + use<'a, T>;
    Comm::recv::<F, T> =>
        fn [F: Into<Option<usize>>, T: Into<Option<u32>>](this: &Comm, from: F, tag: T)
        -> impl Future<Output = Result<Message>> + Send + use<'_, F, T>;
    Comm::probe::<F, T> =>
        fn [F: Into<Option<usize>>, T: Into<Option<u32>>](this: &Comm, from: F, tag: T)
        -> impl Future<Output = Result<Option<Envelope>>> + Send + use<'_, F, T>;
    Comm::label => fn [](this: &Comm, label: &str);
}

signatures! {
    Request::is_finished => fn [T](this: &Request<T>) -> bool;
}

signatures! {
    Message::source => fn [](this: &Message) -> usize;
    Message::tag => fn [](this: &Message) -> u32;
    Message::bytes => fn [](this: &Message) -> &[u8];
    Message::into_bytes => fn [](this: Message) -> Vec<u8>;
    Message::to_vec::<T> => fn [T: Pod](this: &Message) -> Result<Vec<T>>;
}

signatures! {
    Bsp::join => fn []() -> impl Future<Output = Result<Bsp>> + Send;
    Bsp::new => fn [](team: &Comm) -> Bsp;
    Bsp::finish => fn [](this: Bsp) -> impl Future<Output = Result<()>> + Send + use<>;
    Bsp::comm => fn [](this: &Bsp) -> &Comm;
    Bsp::superstep => fn [](this: &Bsp) -> u64;
    Bsp::register::<T> => fn [T: Pod + Send + Sync](this: &mut Bsp, memory: Vec<T>) -> Area<T>;
    Bsp::deregister::<T> => fn [T](this: &mut Bsp, area: Area<T>);
    Bsp::areas_mut::<S> => fn [S: AreaSet](this: &mut Bsp, areas: S) -> S::Slices<'_>;
    Bsp::edit::<T> => fn [T: Pod](this: &mut Bsp, area: Area<T>) -> (&mut [T], Puts<'_>);
    Bsp::put::<T> =>
        fn [T: Pod](this: &mut Bsp, to: usize, area: Area<T>, offset: usize, data: &[T]);
    Bsp::put_owned::<T> =>
        fn [T: Pod + Send + Sync](this: &mut Bsp, to: usize, area: Area<T>, offset: usize,
            data: Vec<T>)
       ;
    Bsp::put_from::<T> =>
        fn [T: Pod](this: &mut Bsp, to: usize, area: Area<T>, offset: usize, source: Area<T>,
            range: Range<usize>)
       ;
    Bsp::get::<T> =>
        fn [T: Pod + Send + Sync](this: &mut Bsp, from: usize, area: Area<T>, range: Range<usize>)
        -> Ticket<T>;
    Bsp::redeem::<T> => fn [T: Pod](this: &mut Bsp, ticket: Ticket<T>) -> Result<Vec<T>>;
    Bsp::get_into::<T> =>
        fn [T: Pod](this: &mut Bsp, from: usize, area: Area<T>, range: Range<usize>,
            destination: Area<T>, offset: usize)
       ;
    Bsp::queue::<T> => fn [T: Serde](this: &mut Bsp) -> Queue<T>;
    Bsp::enqueue::<T> => fn [T: Serialize](this: &mut Bsp, to: usize, queue: Queue<T>, message: &T);
    Bsp::messages::<T> => fn [T: DeserializeOwned](this: &Bsp, queue: Queue<T>)
        -> Result<Vec<(usize, T)>>;
    Bsp::sync => fn [](this: &mut Bsp) -> impl Future<Output = Result<()>> + Send + use<'_>;
}

signatures! {
    Puts::put::<T> =>
        fn [T: Pod](this: &mut Puts<'_>, to: usize, area: Area<T>, offset: usize, data: &[T]);
}

signatures! {
    Aggregator::new => fn [M: Serde, H: Handler<M>](team: &Comm, handler: H) -> Aggregator<M, H>;
    Aggregator::buffer_size => fn [M: Serde, H: Handler<M>](this: Aggregator<M, H>, bytes: usize)
        -> Aggregator<M, H>;
    Aggregator::buffers => fn [M: Serde, H: Handler<M>](this: Aggregator<M, H>, count: usize)
        -> Aggregator<M, H>;
    Aggregator::send =>
        fn [M: Serde + Send + Sync, H: Handler<M> + Send](this: &mut Aggregator<M, H>, to: usize,
            message: &M)
        -> impl Future<Output = Result<()>> + Send;
    Aggregator::flush =>
        fn [M: Serde + Send + Sync, H: Handler<M> + Send](this: &mut Aggregator<M, H>)
        -> impl Future<Output = Result<()>> + Send;
    Aggregator::finish => fn [M: Serde + Send + Sync, H: Handler<M> + Send](this: Aggregator<M, H>)
        -> impl Future<Output = Result<()>> + Send;
}

signatures! {
    Replies::send => fn [M: Serialize](this: &mut Replies<M>, to: usize, message: &M) -> Result<()>;
}

signatures! {
    Algorithm::named => fn [](name: impl Into<String>) -> Algorithm;
    Algorithm::degree => fn [](this: Algorithm, degree: usize) -> Algorithm;
    Algorithm::chunk => fn [](this: Algorithm, bytes: usize) -> Algorithm;
}

signatures! {
    C::barrier => fn [C: Collectives](this: &C) -> impl Future<Output = Result<()>> + Send;
    C::bcast::<T> => fn [C: Collectives, T: Pod](this: &C, root: usize, data: &mut [T])
        -> impl Future<Output = Result<()>> + Send;
    C::reduce::<T> =>
        fn [C: Collectives, T: Pod](this: &C, root: usize, data: &mut [T],
            operator: impl Operator<T>)
        -> impl Future<Output = Result<()>> + Send;
    C::reduce_into::<T> =>
        fn ['a, C: Collectives, T: Pod](this: &C, root: usize, input: &'a [T], output: &'a mut [T],
            operator: impl Operator<T>)
        -> impl Future<Output = Result<()>> + Send;
    C::allreduce::<T> =>
        fn [C: Collectives, T: Pod](this: &C, data: &mut [T], operator: impl Operator<T>)
        -> impl Future<Output = Result<()>> + Send;
    C::allreduce_into::<T> =>
        fn ['a, C: Collectives, T: Pod](this: &C, input: &'a [T], output: &'a mut [T],
            operator: impl Operator<T>)
        -> impl Future<Output = Result<()>> + Send;
    C::scan::<T> =>
        fn [C: Collectives, T: Pod](this: &C, data: &mut [T], operator: impl Operator<T>)
        -> impl Future<Output = Result<()>> + Send;
    C::scan_into::<T> =>
        fn ['a, C: Collectives, T: Pod](this: &C, input: &'a [T], output: &'a mut [T],
            operator: impl Operator<T>)
        -> impl Future<Output = Result<()>> + Send;
    C::exscan::<T> =>
        fn [C: Collectives, T: Pod](this: &C, data: &mut [T], operator: impl Operator<T>)
        -> impl Future<Output = Result<()>> + Send;
    C::exscan_into::<T> =>
        fn ['a, C: Collectives, T: Pod](this: &C, input: &'a [T], output: &'a mut [T],
            operator: impl Operator<T>)
        -> impl Future<Output = Result<()>> + Send;
    C::gather::<T> =>
        fn ['a, C: Collectives, T: Pod](this: &C, root: usize, input: &'a [T], output: &'a mut [T])
        -> impl Future<Output = Result<()>> + Send;
    C::gatherv::<T> =>
        fn ['a, C: Collectives, T: Pod](this: &C, root: usize, input: &'a [T], output: &'a mut [T],
            counts: &[usize])
        -> impl Future<Output = Result<()>> + Send;
    C::scatter::<T> =>
        fn ['a, C: Collectives, T: Pod](this: &C, root: usize, input: &'a [T], output: &'a mut [T])
        -> impl Future<Output = Result<()>> + Send;
    C::scatterv::<T> =>
        fn ['a, C: Collectives, T: Pod](this: &C, root: usize, input: &'a [T], counts: &[usize],
            output: &'a mut [T])
        -> impl Future<Output = Result<()>> + Send;
    C::allgather::<T> =>
        fn ['a, C: Collectives, T: Pod](this: &C, input: &'a [T], output: &'a mut [T])
        -> impl Future<Output = Result<()>> + Send;
    C::allgatherv::<T> =>
        fn ['a, C: Collectives, T: Pod](this: &C, input: &'a [T], output: &'a mut [T],
            counts: &[usize])
        -> impl Future<Output = Result<()>> + Send;
    C::alltoall::<T> =>
        fn ['a, C: Collectives, T: Pod](this: &C, input: &'a [T], output: &'a mut [T])
        -> impl Future<Output = Result<()>> + Send;
    C::alltoallv::<T> =>
        fn ['a, C: Collectives, T: Pod](this: &C, input: &'a [T], sent: &[usize],
            output: &'a mut [T], received: &[usize])
        -> impl Future<Output = Result<()>> + Send;
    C::reduce_scatter::<T> =>
        fn ['a, C: Collectives, T: Pod](this: &C, input: &'a [T], output: &'a mut [T],
            operator: impl Operator<T>)
        -> impl Future<Output = Result<()>> + Send;
    C::reduce_scatterv::<T> =>
        fn ['a, C: Collectives, T: Pod](this: &C, input: &'a [T], counts: &[usize],
            output: &'a mut [T], operator: impl Operator<T>)
        -> impl Future<Output = Result<()>> + Send;
    C::split => fn [C: Collectives](this: &C, colour: u64, key: i64)
        -> impl Future<Output = Result<Bsp>> + Send;
    C::using => fn [C: Collectives](this: &C, algorithm: impl Into<Algorithm>) -> Using<'_>;
    C::reproducible => fn [C: Collectives](this: &C) -> Using<'_>;
}

signatures! {
    C::start_barrier => fn [C: NonBlocking](this: &C) -> Request<Result<()>>;
    C::start_bcast::<T> => fn [C: NonBlocking, T: Pod + Send](this: &C, root: usize, data: Vec<T>)
        -> Request<Result<Vec<T>>>;
    C::start_reduce::<T> =>
        fn [C: NonBlocking, T: Pod + Send](this: &C, root: usize, data: Vec<T>,
            operator: impl Operator<T> + 'static)
        -> Request<Result<Vec<T>>>;
    C::start_allreduce::<T> =>
        fn [C: NonBlocking, T: Pod + Send](this: &C, data: Vec<T>,
            operator: impl Operator<T> + 'static)
        -> Request<Result<Vec<T>>>;
    C::start_scan::<T> =>
        fn [C: NonBlocking, T: Pod + Send](this: &C, data: Vec<T>,
            operator: impl Operator<T> + 'static)
        -> Request<Result<Vec<T>>>;
    C::start_exscan::<T> =>
        fn [C: NonBlocking, T: Pod + Send](this: &C, data: Vec<T>,
            operator: impl Operator<T> + 'static)
        -> Request<Result<Vec<T>>>;
    C::start_gather::<T> => fn [C: NonBlocking, T: Pod + Send](this: &C, root: usize, input: Vec<T>)
        -> Request<Result<Vec<T>>>;
    C::start_scatter::<T> =>
        fn [C: NonBlocking, T: Pod + Send](this: &C, root: usize, input: Vec<T>, count: usize)
        -> Request<Result<Vec<T>>>;
    C::start_allgather::<T> => fn [C: NonBlocking, T: Pod + Send](this: &C, input: Vec<T>)
        -> Request<Result<Vec<T>>>;
    C::start_alltoall::<T> => fn [C: NonBlocking, T: Pod + Send](this: &C, input: Vec<T>)
        -> Request<Result<Vec<T>>>;
    C::start_reduce_scatter::<T> =>
        fn [C: NonBlocking, T: Pod + Send](this: &C, input: Vec<T>,
            operator: impl Operator<T> + 'static)
        -> Request<Result<Vec<T>>>;
}

signatures! {
    C::bcast_value::<V> =>
        fn [C: ValueCollectives, V: Serde + Send](this: &C, root: usize,
            value: Option<V>)
        -> impl Future<Output = Result<V>> + Send;
    C::reduce_value::<V> =>
        fn [C: ValueCollectives, V: Serde + Send](this: &C, root: usize,
            value: V, operator: impl Operator<V>)
        -> impl Future<Output = Result<Option<V>>> + Send;
    C::allreduce_value::<V> =>
        fn [C: ValueCollectives, V: Serde + Send](this: &C, value: V,
            operator: impl Operator<V>)
        -> impl Future<Output = Result<V>> + Send;
    C::scan_value::<V> =>
        fn [C: ValueCollectives, V: Serde + Send](this: &C, value: V,
            operator: impl Operator<V>)
        -> impl Future<Output = Result<V>> + Send;
    C::exscan_value::<V> =>
        fn [C: ValueCollectives, V: Serde + Send](this: &C, value: V,
            operator: impl Operator<V>)
        -> impl Future<Output = Result<Option<V>>> + Send;
    C::gather_values::<V> =>
        fn [C: ValueCollectives, V: Serde + Send](this: &C, root: usize,
            value: V)
        -> impl Future<Output = Result<Option<Vec<V>>>> + Send;
    C::scatter_values::<V> =>
        fn [C: ValueCollectives, V: Serde + Send](this: &C, root: usize,
            values: Option<Vec<V>>)
        -> impl Future<Output = Result<V>> + Send;
    C::allgather_values::<V> =>
        fn [C: ValueCollectives, V: Serde + Send](this: &C, value: V)
        -> impl Future<Output = Result<Vec<V>>> + Send;
    C::alltoall_values::<V> =>
        fn [C: ValueCollectives, V: Serde + Send](this: &C, values: Vec<V>)
        -> impl Future<Output = Result<Vec<V>>> + Send;
    C::reduce_scatter_values::<V> =>
        fn [C: ValueCollectives, V: Serde + Send](this: &C, values: Vec<V>,
            operator: impl Operator<V>)
        -> impl Future<Output = Result<V>> + Send;
}

signatures! {
    Indexed::new => fn [T: Copy](value: T, index: usize) -> Indexed<T>;
    Indexed::value => fn [T: Copy](this: Indexed<T>) -> T;
    Indexed::index => fn [T: Copy](this: Indexed<T>) -> usize;
}

signatures! {
    C::load_tuning => fn [C: Tuning](this: &C, path: impl AsRef<Path>)
        -> impl Future<Output = Result<()>> + Send;
    C::save_tuning => fn [C: Tuning](this: &C, path: impl AsRef<Path>)
        -> impl Future<Output = Result<()>> + Send;
    C::parameters => fn [C: Tuning](this: &C) -> Result<Parameters>;
    C::measure_parameters => fn [C: Tuning](this: &C)
        -> impl Future<Output = Result<Parameters>> + Send;
}
