//! Reduce-scatter: each rank gets its block of the combination of all vectors.

mod circulant;
pub(super) mod direct;
mod knomial;
mod ring;
mod shared;

pub(crate) static TABLE: &[crate::table::TableEntry] =
    &[knomial::ENTRY, circulant::ENTRY, ring::ENTRY, direct::ENTRY, shared::ENTRY];
