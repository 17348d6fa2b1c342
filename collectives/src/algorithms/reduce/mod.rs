//! Reduce: the root gets the combination of all ranks' vectors.

mod chain;
mod fold;
pub(super) mod gather;
mod knomial;
mod shared;
mod shared_chain;
mod two_trees;

pub(crate) static TABLE: &[crate::table::TableEntry] = &[
    knomial::ENTRY,
    chain::ENTRY,
    two_trees::ENTRY,
    fold::ENTRY,
    gather::ENTRY,
    shared::ENTRY,
    shared_chain::ENTRY,
];
