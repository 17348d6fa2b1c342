//! Allreduce: all ranks get the same bits, the combination of their vectors.

mod by_host;
mod circulant;
pub(super) mod direct;
mod doubling;
mod gather;
mod knomial;
mod ring;
mod shared;
mod shared_slices;

pub(crate) static TABLE: &[crate::table::TableEntry] = &[
    doubling::ENTRY,
    knomial::ENTRY,
    circulant::ENTRY,
    ring::ENTRY,
    direct::ENTRY,
    gather::ENTRY,
    by_host::DOUBLING,
    by_host::RING,
    by_host::DIRECT,
    shared::ENTRY,
    shared_slices::ENTRY,
];
