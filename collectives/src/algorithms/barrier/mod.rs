//! Barrier: no rank leaves before all have entered.

mod dissemination;
mod knomial;
mod shared;

pub(crate) static TABLE: &[crate::table::TableEntry] =
    &[dissemination::ENTRY, knomial::ENTRY, shared::ENTRY];
