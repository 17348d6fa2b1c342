//! Gather: the root gets every rank's block.

mod direct;
mod knomial;

pub(crate) static TABLE: &[crate::table::Entry] = &[knomial::ENTRY, direct::ENTRY];
