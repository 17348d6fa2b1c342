//! Allgather: every rank gets every rank's block.

mod circulant;
mod direct;
mod knomial;
mod pull;
mod ring;
mod shared;

pub(crate) static TABLE: &[crate::table::TableEntry] =
    &[knomial::ENTRY, circulant::ENTRY, ring::ENTRY, direct::ENTRY, shared::ENTRY, pull::ENTRY];
