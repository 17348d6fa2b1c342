//! The runtime's errors as Python's exceptions.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use superstep_runtime::Error;

pyo3::import_exception!(superstep._errors, InvalidError);
pyo3::import_exception!(superstep._errors, MismatchError);
pyo3::import_exception!(superstep._errors, DeadlockError);

mod base {
    pyo3::import_exception!(superstep._errors, Error);
}

#[cold]
pub fn exception(error: Error) -> PyErr {
    let text = error.to_string();
    match error {
        Error::Invalid(_) => InvalidError::new_err(text),
        Error::Mismatch(_) => MismatchError::new_err(text),
        Error::Deadlock(_) => DeadlockError::new_err(text),
        _ => base::Error::new_err(text),
    }
}

#[cold]
pub fn invalid(cause: impl Into<String>) -> PyErr {
    InvalidError::new_err(cause.into())
}

#[cold]
pub fn mismatch(cause: String) -> PyErr {
    MismatchError::new_err(cause)
}

/// `object` is not what is `wanted`.
#[cold]
pub fn wrong_type(wanted: &str, object: &Bound<'_, PyAny>) -> PyErr {
    let name = object.get_type().name().map(|name| name.to_string()).unwrap_or_default();
    PyTypeError::new_err(format!("got {name}, but {wanted}"))
}
