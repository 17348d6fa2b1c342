//! Readers for host files, scheduler allocations and platform files.
