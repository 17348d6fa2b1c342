//! The choice of an algorithm for each call.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};

use superstep_runtime::internal::CommInternals;
use superstep_runtime::{Comm, Result};

use crate::Algorithm;
use crate::model::{Case, Layout, Machine};
use crate::table::Choice;

/// A choice, or the work that leads to it.
pub(crate) enum Choosing {
    Known(Choice),
    Pending(Pin<Box<dyn Future<Output = Result<Choice>> + Send>>),
}

#[derive(Default)]
struct Choices(Mutex<HashMap<(Case, Option<Algorithm>), Choice>>);

/// Chooses for one call. All ranks call this in the same order.
pub(crate) fn choose(call: &Comm, case: &Case, forced: Option<&Algorithm>) -> Choosing {
    let choices = call.team_state(Choices::default);
    let mut choices = choices.0.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (*case, forced.cloned());
    if let Some(&choice) = choices.get(&key) {
        return Choosing::Known(choice);
    }
    let algorithm = key.1.clone().unwrap_or_else(|| Algorithm::named("auto"));
    match algorithm.resolve(case, &Layout::of(call), &Machine::GIGABIT) {
        Ok(choice) => Choosing::Known(*choices.entry(key).or_insert(choice)),
        Err(cause) => Choosing::Pending(Box::pin(std::future::ready(Err(call.invalid(cause))))),
    }
}
