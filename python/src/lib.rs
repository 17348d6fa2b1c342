//! The module `superstep._native`. Its types are in `package/superstep/_native.pyi`.
#![allow(unsafe_code)]

mod arrays;
mod block;
mod buffer;
mod collectives;
mod dtype;
mod errors;
mod exit;
mod job;
mod messages;
mod object_collectives;
mod operators;
mod parcel;
mod requests;
mod signatures;
mod sites;
mod supersteps;
mod team;
mod waiting;

use pyo3::prelude::*;

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<arrays::Lent>()?;
    module.add_class::<messages::Envelope>()?;
    module.add_class::<operators::Operator>()?;
    module.add_class::<requests::Request>()?;
    module.add_class::<supersteps::Area>()?;
    module.add_class::<supersteps::Queue>()?;
    module.add_class::<supersteps::Ticket>()?;
    module.add_class::<team::Bsp>()?;
    for (name, operator) in operators::ALL {
        module.add(name, operator)?;
    }
    module.add_function(wrap_pyfunction!(job::join, module)?)?;
    module.add_function(wrap_pyfunction!(job::fail, module)?)?;
    module.add_function(wrap_pyfunction!(job::leave_to_parent, module)?)
}

/// Takes a lock even after a panic, which Python has seen as an exception.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
