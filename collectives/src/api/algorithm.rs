//! An algorithm that the user names.

use std::borrow::Cow;

use crate::model::{Case, Layout, ModelParameters, Order};
use crate::table::{Choice, cheapest, cheapest_of};

/// An algorithm for [`using`](crate::Collectives::using), by the name that the manual gives it.
///
/// The cost model supplies a degree or a chunk that is left out. One that the algorithm has no use
/// for is ignored.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Algorithm {
    pub(crate) name: Cow<'static, str>,
    pub(crate) degree: Option<usize>,
    pub(crate) chunk: Option<usize>,
}

impl Algorithm {
    /// The algorithm of this name. `auto` leaves the choice to the library.
    pub fn named(name: impl Into<String>) -> Algorithm {
        Algorithm { name: Cow::Owned(name.into()), degree: None, chunk: None }
    }

    /// Sets the degree, which is at least 2: a rank communicates with `degree − 1` others at a time.
    #[must_use]
    pub fn degree(self, degree: usize) -> Algorithm {
        Algorithm { degree: Some(degree), ..self }
    }

    /// Sets the most bytes in one message of a pipeline. It is rounded to whole elements.
    #[must_use]
    pub fn chunk(self, bytes: usize) -> Algorithm {
        Algorithm { chunk: Some(bytes), ..self }
    }

    /// Whether it leaves the choice to the library.
    pub(crate) fn is_auto(&self) -> bool {
        matches!(&*self.name, "auto" | "default_bcast")
    }

    /// Why its degree or chunk cannot be right.
    pub(crate) fn check(&self) -> Result<(), String> {
        match (self.degree, self.chunk) {
            (Some(degree @ 0..2), _) => Err(format!("the degree must be at least 2, not {degree}")),
            (_, Some(0)) => Err("the chunk must be at least 1 byte, not 0".into()),
            _ => Ok(()),
        }
    }

    /// The choice that it stands for, or why there is none.
    #[doc(hidden)]
    pub fn resolve(
        &self,
        case: &Case,
        layout: &Layout,
        parameters: &ModelParameters,
    ) -> Result<Choice, String> {
        self.check()?;
        if self.is_auto() {
            return Ok(cheapest(case, layout, parameters));
        }
        let (name, operation) = (&self.name, case.operation.name());
        let usable = || {
            let entries =
                case.operation.algorithms().iter().filter(|entry| entry.applies(case, layout));
            entries.map(|entry| entry.name).collect::<Vec<_>>().join(", ")
        };
        let Some(entry) = case.operation.algorithm(name) else {
            return Err(format!("{operation} has no algorithm {name:?}; use auto, {}", usable()));
        };
        if !entry.applies(case, layout) {
            let why = match case.order {
                Order::Rank if !entry.keeps(Order::Rank) => "needs an operator that commutes",
                Order::Sequential if !entry.keeps(Order::Sequential) => "is not reproducible",
                _ => entry.restriction(),
            };
            return Err(format!(
                "the {operation} algorithm {name:?} {why}; use auto, {}",
                usable()
            ));
        }
        let mut choices = entry.candidates(case, layout, parameters);
        for choice in &mut choices {
            choice.degree = self.degree.filter(|_| entry.has_degree()).unwrap_or(choice.degree);
            choice.chunk = self.chunk.filter(|_| entry.has_chunk()).unwrap_or(choice.chunk);
        }
        Ok(cheapest_of(choices, case, layout, parameters))
    }
}

impl From<&str> for Algorithm {
    fn from(name: &str) -> Algorithm {
        Algorithm::named(name)
    }
}

impl From<&Algorithm> for Algorithm {
    fn from(algorithm: &Algorithm) -> Algorithm {
        algorithm.clone()
    }
}
