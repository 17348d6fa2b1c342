//! Scatter: every rank gets its block of the root's vector.

mod direct;
mod knomial;
mod pull;
mod shared;

pub(crate) static TABLE: &[crate::table::TableEntry] =
    &[knomial::ENTRY, direct::ENTRY, shared::ENTRY, pull::ENTRY];
