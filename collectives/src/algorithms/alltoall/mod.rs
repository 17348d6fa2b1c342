//! All-to-all: block j of rank i becomes block i of rank j.

mod bruck;
mod leaders;
mod pairwise;
mod pull;
mod shared;

pub(crate) static TABLE: &[crate::table::TableEntry] =
    &[pairwise::ENTRY, bruck::ENTRY, leaders::ENTRY, shared::ENTRY, pull::ENTRY];
