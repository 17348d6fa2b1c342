//! Gather: the root gets every rank's block.

mod direct;
mod knomial;
mod pull;
mod shared;

pub(crate) static TABLE: &[crate::table::TableEntry] =
    &[knomial::ENTRY, direct::ENTRY, shared::ENTRY, pull::ENTRY];
