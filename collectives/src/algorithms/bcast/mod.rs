//! Broadcast: the root's vector goes to all ranks, in place.

mod asynchronous_ring;
mod bintree;
mod chain;
mod knomial;
mod naive;
mod pull;
mod ring;
mod shared;
mod tree;
mod two_phase;
mod two_trees;

pub(crate) static TABLE: &[crate::table::TableEntry] = &[
    knomial::ENTRY,
    chain::ENTRY,
    two_trees::ENTRY,
    tree::ENTRY,
    two_phase::ENTRY,
    two_phase::SKIP_ROOT,
    naive::ENTRY,
    ring::ENTRY,
    ring::PIPELINED,
    asynchronous_ring::ENTRY,
    bintree::ENTRY,
    shared::ENTRY,
    pull::ENTRY,
];
