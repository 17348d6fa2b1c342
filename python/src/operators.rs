//! What reductions combine with: a built-in operator, or a function of the program's.

use std::sync::Arc;

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use superstep_collectives::raw::{Combine, Elementwise, InPlaceOperator};
use superstep_collectives::{
    BitAnd, BitOr, BitXor, LogicalAnd, LogicalOr, LogicalXor, Max, Min, Product, Sum,
};
use superstep_runtime::Comm;

use crate::arrays::Array;
use crate::dtype::Dtype;
use crate::errors::wrong_type;

/// A built-in operator, such as `superstep.SUM`.
#[pyclass(frozen, module = "superstep")]
#[derive(Clone, Copy)]
pub struct Operator(Kind);

#[derive(Clone, Copy)]
enum Kind {
    Sum,
    Product,
    Min,
    Max,
    BitAnd,
    BitOr,
    BitXor,
    LogicalAnd,
    LogicalOr,
    LogicalXor,
}

/// In the order of the kinds.
pub const ALL: [(&str, Operator); 10] = [
    ("SUM", Operator(Kind::Sum)),
    ("PRODUCT", Operator(Kind::Product)),
    ("MIN", Operator(Kind::Min)),
    ("MAX", Operator(Kind::Max)),
    ("BIT_AND", Operator(Kind::BitAnd)),
    ("BIT_OR", Operator(Kind::BitOr)),
    ("BIT_XOR", Operator(Kind::BitXor)),
    ("LOGICAL_AND", Operator(Kind::LogicalAnd)),
    ("LOGICAL_OR", Operator(Kind::LogicalOr)),
    ("LOGICAL_XOR", Operator(Kind::LogicalXor)),
];

#[pymethods]
impl Operator {
    fn __repr__(&self) -> String {
        format!("superstep.{}", self.name())
    }

    /// Pickle finds it by this name.
    fn __reduce__(&self) -> &'static str {
        self.name()
    }
}

impl Operator {
    fn name(self) -> &'static str {
        ALL[self.0 as usize].0
    }

    fn for_dtype(self, dtype: Dtype) -> Option<&'static dyn Combine> {
        macro_rules! pick {
            ($operator:ident: $($dtype:ident $type:ty),*) => {
                match dtype {
                    $(Dtype::$dtype => Some(&const { Elementwise::<$type, _>::new($operator) } as &dyn Combine),)*
                    _ => None,
                }
            };
        }
        macro_rules! integers {
            ($operator:ident $(, $($more:tt)*)?) => {
                pick!($operator: Int8 i8, Int16 i16, Int32 i32, Int64 i64, Uint8 u8, Uint16 u16,
                    Uint32 u32, Uint64 u64 $(, $($more)*)?)
            };
        }
        macro_rules! reals {
            ($operator:ident, $($more:tt)*) => {
                integers!($operator, Float16 f16, Bfloat16 bf16, Float32 f32, Float64 f64, $($more)*)
            };
        }
        match self.0 {
            // As in NumPy.
            Kind::Sum if dtype == Dtype::Bool => pick!(LogicalOr: Bool u8),
            Kind::Sum => reals!(Sum, Complex64 Complex32, Complex128 Complex64),
            Kind::Product => reals!(Product, Bool u8, Complex64 Complex32, Complex128 Complex64),
            Kind::Min => reals!(Min, Bool u8),
            Kind::Max => reals!(Max, Bool u8),
            Kind::BitAnd => integers!(BitAnd, Bool u8),
            Kind::BitOr => integers!(BitOr, Bool u8),
            Kind::BitXor => integers!(BitXor, Bool u8),
            Kind::LogicalAnd => integers!(LogicalAnd, Bool u8),
            Kind::LogicalOr => integers!(LogicalOr, Bool u8),
            Kind::LogicalXor => integers!(LogicalXor, Bool u8),
        }
    }
}

pub enum Combiner {
    BuiltIn(&'static dyn Combine),
    Function(Arc<dyn Combine>),
}

impl std::ops::Deref for Combiner {
    type Target = dyn Combine;

    fn deref(&self) -> &Self::Target {
        match self {
            Combiner::BuiltIn(operator) => *operator,
            Combiner::Function(function) => &**function,
        }
    }
}

const WANTED: &str = "an operator is one such as superstep.SUM, or a function of two values";

/// `operator` for the elements of `array`.
pub fn for_arrays(team: &Comm, operator: &Bound<'_, PyAny>, array: &Array) -> PyResult<Combiner> {
    if let Ok(built_in) = operator.cast_exact::<Operator>() {
        let (name, dtype) = (built_in.get().name(), array.dtype);
        let unfit = || {
            PyTypeError::new_err(format!(
                "{name} is not defined for an array of {}",
                array.describe_dtype()
            ))
        };
        return built_in.get().for_dtype(dtype).map(Combiner::BuiltIn).ok_or_else(unfit);
    } else if !operator.is_callable() {
        return Err(wrong_type(WANTED, operator));
    }
    let helpers = operator.py().import("superstep._operators")?;
    let function = helpers.call_method1("on_bytes", (operator, &array.object))?.unbind();
    let own = team.clone();
    let apply = move |left: &[u8], right: &mut [u8]| {
        let applied = Python::try_attach(|py| {
            let result = function.bind(py).call1((PyBytes::new(py, left), PyBytes::new(py, right)));
            match result.and_then(|result| Ok(result.cast_into::<PyBytes>()?)) {
                Ok(result) => right.copy_from_slice(result.as_bytes()),
                // Otherwise the other ranks would go on with a wrong result.
                Err(error) => {
                    let frames =
                        error.traceback(py).and_then(|it| it.format().ok()).unwrap_or_default();
                    _ = own.abort(format!("its operator has raised an exception\n{frames}{error}"));
                }
            }
        });
        if applied.is_none() {
            _ = own.abort("the program has ended before a request that needs its operator");
        }
    };
    Ok(Combiner::Function(Arc::new(InPlaceOperator::new(team, array.item_size, false, apply))))
}

/// `operator` as a function of two Python values.
pub fn for_objects<'py>(operator: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static TABLE: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
    match operator.cast_exact::<Operator>() {
        Ok(built_in) => TABLE
            .import(operator.py(), "superstep._operators", "ON_OBJECTS")?
            .get_item(built_in.get().name()),
        Err(_) if operator.is_callable() => Ok(operator.clone()),
        Err(_) => Err(wrong_type(WANTED, operator)),
    }
}
