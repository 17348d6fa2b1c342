//! The way in from C.
//!
//! `MPI_Send` and `PMPI_Send` are two instructions that jump to the `MPI_Send` of this module, which
//! the build script writes. They pass the return address as a first argument of type `double`. No
//! call has such an argument, so all others stay where they are.

use std::ffi::{c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use superstep_c::job::CALL_SITE;
use superstep_runtime::Signature;
use superstep_runtime::raw::Site;

use crate::abi::*;
use crate::arguments::{Address, Array, Statuses, c_string, cell};
use crate::collectives::Mode;
use crate::errors::handlers::{Scope, raise};
use crate::failure::{Result, end_job, fail};
use crate::source_lines::site_of;
use crate::{calls, environment};

/// The instructions of an entry point, for an `asm!` whose first operand is the target.
#[cfg(target_arch = "x86_64")]
#[macro_export]
macro_rules! trampoline {
    () => {
        "movq xmm0, qword ptr [rsp]\njmp {0}"
    };
}

/// The instructions of an entry point, for an `asm!` whose first operand is the target.
#[cfg(target_arch = "aarch64")]
#[macro_export]
macro_rules! trampoline {
    () => {
        "fmov d0, x30\nb {0}"
    };
}

/// Weak, so that a tool's own `MPI_Send` wins. Each has a section, which a linker drops if it is unused.
macro_rules! define_weak_symbols {
    ($($name:ident $profiling_name:ident;)*) => {$(
        std::arch::global_asm!(
            concat!(".pushsection .text.", stringify!($name), ",\"ax\",%progbits\n.balign 16"),
            concat!(".weak ", stringify!($name), ", ", stringify!($profiling_name)),
            concat!(".type ", stringify!($name), ", %function"),
            concat!(".type ", stringify!($profiling_name), ", %function"),
            concat!(stringify!($name), ":\n", stringify!($profiling_name), ":"),
            trampoline!(),
            ".popsection",
            sym $name,
        );
    )*};
}

pub use generated::*;

#[macro_use]
#[allow(non_snake_case, missing_docs, private_interfaces, unused_unsafe, unused_variables)]
#[allow(clippy::missing_safety_doc, clippy::redundant_closure)]
mod generated {
    use super::*;
    include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));
}

with_entry_points!(define_weak_symbols);

/// Runs the body of the call `name`, and hands its error to the handler of `scope`.
#[inline(always)]
fn run(name: &'static str, caller: f64, scope: Scope, body: impl FnOnce() -> Result) -> c_int {
    // In a shared library each look-up of a thread-local value is a call.
    let site = CALL_SITE.with(std::ptr::from_ref);
    // SAFETY: it has no destructor, so it lasts as long as this thread.
    let site = unsafe { &*std::hint::black_box(site) };
    // The program's callbacks may make calls of their own.
    let outer = site.replace(site_of(caller.to_bits() as usize));
    if !matches!(scope, Scope::Process) {
        environment::require_running(name);
    }
    let code = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => SUCCESS,
        Ok(Err(failure)) => {
            let _restore = RestoreSite(outer);
            raise(name, scope, failure)
        }
        Err(_) => end_job(name, "Superstep has panicked"),
    };
    site.set(outer);
    code
}

/// Sets the call site back even if an error handler throws.
struct RestoreSite(Option<Site>);

impl Drop for RestoreSite {
    fn drop(&mut self) {
        CALL_SITE.set(self.0);
    }
}

#[inline(never)]
fn missing(name: &'static str, caller: f64, scope: Scope) -> c_int {
    run(name, caller, scope, || {
        Err(fail!(ERR_UNSUPPORTED_OPERATION, "Superstep has no {name} yet"))
    })
}
