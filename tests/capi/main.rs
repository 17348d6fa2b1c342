//! The C interface: programs built with `bspcc`, and run on real processes with `bsprun`.

mod compiler;
mod life_cycle;
mod rules;
mod toolchain;
