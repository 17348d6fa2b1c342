//! Writes the constants and the entry points from `mpi.h`, so that the compiler checks the library
//! against the header.

mod entry_points;
mod header;

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=include/mpi.h");
    println!("cargo::rerun-if-changed=src/operators/long_double.c");
    cc::Build::new().file("src/operators/long_double.c").compile("superstep_long_double");

    let header = fs::read_to_string("include/mpi.h")?;
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    let write = |name: &str, text: String| fs::write(Path::new(&folder).join(name), text);
    write("constants.rs", header::constants(&header))?;
    write("entry_points.rs", entry_points::write(&header::functions(&header)))
}
