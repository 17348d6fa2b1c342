//! Barrier: no rank leaves before all have entered.

mod dissemination;
mod knomial;
mod shared;
mod shared_root;

pub(crate) static TABLE: &[crate::table::TableEntry] =
    &[dissemination::ENTRY, knomial::ENTRY, shared::ENTRY, shared_root::ENTRY];
