//! Scatter: every rank gets its block of the root's vector.

mod direct;
mod knomial;

pub(crate) static TABLE: &[crate::table::Entry] = &[knomial::ENTRY, direct::ENTRY];
