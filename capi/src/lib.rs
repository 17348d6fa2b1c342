//! BSPlib's C interface on Superstep's runtime and collectives.
//!
//! This crate is a static library for C, and `include/bsp.h` documents it. It has no Rust API.
//!
//! Every entry point trusts C as far as BSPlib does: a pointer that is not NULL is valid for the
//! bytes that the call names, for as long as the header says.

#![allow(unsafe_code)]

mod arguments;
mod failure;
#[doc(hidden)]
pub mod job;
mod level1;
mod life_cycle;
mod linux;
mod measures;
mod messages;
mod process;
mod registrations;
mod remote_memory;
mod section;
pub mod sleeping;
