//! `libmpi.so.12`. A `cdylib` exports only what Rust defines, so this defines again the entry points
//! that the archive has as weak symbols in assembly.

#![allow(unsafe_code)]

macro_rules! export {
    ($($name:ident $profiling_name:ident;)*) => {$(
        export!($name => $name);
        export!($profiling_name => $name);
    )*};
    ($symbol:ident => $name:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $symbol() {
            std::arch::naked_asm!(superstep_mpi::trampoline!(), sym superstep_mpi::entry::$name)
        }
    };
}

superstep_mpi::with_entry_points!(export);
