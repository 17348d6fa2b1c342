//! Scan: each rank gets the combination of the vectors up to its own, or before its own.

mod butterfly;
mod chain;
mod direct;
mod doubling;
mod gather;
mod knomial;
mod ladner_fischer;
mod ladner_fischer_lean;
mod pull;
mod shared;
mod shared_chain;
mod two_phase;
mod two_trees;

pub(crate) static TABLE: &[crate::table::TableEntry] = &[
    doubling::ENTRY,
    knomial::ENTRY,
    chain::ENTRY,
    two_trees::ENTRY,
    direct::ENTRY,
    gather::ENTRY,
    two_phase::ENTRY,
    ladner_fischer::ENTRY,
    ladner_fischer_lean::ENTRY,
    butterfly::ENTRY,
    shared::ENTRY,
    pull::ENTRY,
    shared_chain::ENTRY,
];
