//! Clocks, the machine's parameters and profile labels. Any thread may use them at any time.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use superstep_collectives::internal::Machine;

use crate::process::{self, guarded};

/// The bytes in a word of Oxford's g and n½.
const WORD: f64 = 4.0;

/// A clock of the system's, and the reading from which it counts: 0 until it is first used.
struct Stopwatch {
    clock: libc::clockid_t,
    origin: AtomicU64,
}

static ELAPSED: Stopwatch = Stopwatch::on(libc::CLOCK_MONOTONIC);
static LAP: Stopwatch = Stopwatch::on(libc::CLOCK_MONOTONIC);
static PROCESSOR: Stopwatch = Stopwatch::on(libc::CLOCK_PROCESS_CPUTIME_ID);

impl Stopwatch {
    const fn on(clock: libc::clockid_t) -> Stopwatch {
        Stopwatch { clock, origin: AtomicU64::new(0) }
    }

    /// The seconds since the last restart.
    fn read(&self, restart: bool) -> f64 {
        let origin = self.origin.load(Relaxed);
        let mut time = libc::timespec::default();
        // SAFETY: `time` is valid.
        unsafe { libc::clock_gettime(self.clock, &mut time) };
        let now = time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64;
        if restart || origin == 0 {
            self.origin.store(now, Relaxed);
        }
        if origin == 0 { 0.0 } else { now.saturating_sub(origin) as f64 * 1e-9 }
    }
}

pub fn start_clocks() {
    for stopwatch in [&ELAPSED, &LAP, &PROCESSOR] {
        stopwatch.read(true);
    }
}

#[unsafe(no_mangle)]
extern "C" fn bsp_time() -> f64 {
    ELAPSED.read(false)
}

#[unsafe(no_mangle)]
extern "C" fn superstep_dtime() -> f64 {
    LAP.read(true)
}

#[unsafe(no_mangle)]
extern "C" fn superstep_cputime() -> f64 {
    PROCESSOR.read(false)
}

/// In seconds. Programs choose algorithms by these, so they are alike on all processes.
struct Parameters {
    flop: f64,
    superstep: f64,
    message: f64,
    word: f64,
}

fn parameter(primitive: &'static str, of: impl FnOnce(Parameters) -> f64) -> f64 {
    guarded(primitive, || {
        let machine = Machine::LOOPBACK;
        let rounds = f64::from(process::place()?.1.next_power_of_two().ilog2().max(1));
        Ok(of(Parameters {
            flop: machine.combine * size_of::<f64>() as f64,
            superstep: machine.alpha * rounds,
            message: machine.alpha,
            word: machine.beta * WORD,
        }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn superstep_s() -> f64 {
    parameter("bsp_s", |seconds| 1.0 / seconds.flop)
}

#[unsafe(no_mangle)]
extern "C" fn superstep_l() -> f64 {
    parameter("bsp_l", |seconds| seconds.superstep / seconds.flop)
}

#[unsafe(no_mangle)]
extern "C" fn superstep_g() -> f64 {
    parameter("bsp_g", |seconds| seconds.word / seconds.flop)
}

#[unsafe(no_mangle)]
extern "C" fn superstep_nhalf() -> c_int {
    parameter("bsp_nhalf", |seconds| (seconds.message / seconds.word).ceil()) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_label(label: *const c_char) {
    guarded("superstep_label", || {
        // SAFETY: unless it is NULL, it is a C string.
        let label = if label.is_null() { c"" } else { unsafe { CStr::from_ptr(label) } };
        process::team().into_iter().for_each(|team| team.label(&label.to_string_lossy()));
        Ok(())
    });
}
