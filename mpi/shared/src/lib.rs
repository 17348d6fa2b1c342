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

/// Libc's names for the calls that sleep, so that a simulation can take them over.
macro_rules! replace {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $result:ty = $ours:ident;)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C-unwind" fn $name($($argument: $kind),*) -> $result {
            // SAFETY: ours asks of its caller what libc's does.
            unsafe { superstep_c::sleeping::$ours($($argument),*) }
        }
    )*};
}

replace! {
    sleep(seconds: u32) -> u32 = superstep_sleep;
    usleep(microseconds: u32) -> i32 = superstep_usleep;
    nanosleep(time: *const libc::timespec, rest: *mut libc::timespec) -> i32 = superstep_nanosleep;
}
