//! Clocks, the machine's parameters and profile labels. Any thread may use them at any time.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use superstep_collectives::{Parameters, Tuning};
use superstep_runtime::raw::simulation;

use crate::process::{self, guarded};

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
        let now = match (self.clock == libc::CLOCK_MONOTONIC).then(simulation::now).flatten() {
            // It begins at 0, which is no origin.
            Some(now) => (now.as_nanos() as u64).saturating_add(1),
            None => {
                let mut time = libc::timespec::default();
                // SAFETY: `time` is valid.
                unsafe { libc::clock_gettime(self.clock, &mut time) };
                time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
            }
        };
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

/// Oxford's parameters. Programs choose algorithms by them, so they are alike on all processes.
struct Oxford {
    s: f64,
    l: f64,
    g: f64,
    n_half: f64,
}

/// Before `bsp_begin` the hosts are not known. These are typical of processes on one machine.
const BEFORE_BEGIN: Oxford = Oxford { s: 1e9, l: 2e4, g: 1.0, n_half: 20.0 };

fn machine(primitive: &'static str) -> Oxford {
    guarded(primitive, || {
        let Some(team) = process::team() else { return Ok(BEFORE_BEGIN) };
        let Parameters { r, g, l, n_half, .. } = team.parameters()?;
        // Superstep's words have 64 bits, and Oxford's 32.
        Ok(Oxford { s: r, l, g: g / 2.0, n_half: n_half * 2.0 })
    })
}

#[unsafe(no_mangle)]
extern "C" fn superstep_s() -> f64 {
    machine("bsp_s").s
}

#[unsafe(no_mangle)]
extern "C" fn superstep_l() -> f64 {
    machine("bsp_l").l
}

#[unsafe(no_mangle)]
extern "C" fn superstep_g() -> f64 {
    machine("bsp_g").g
}

#[unsafe(no_mangle)]
extern "C" fn superstep_nhalf() -> c_int {
    machine("bsp_nhalf").n_half.ceil().max(1.0) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_label(label: *const c_char) {
    guarded("superstep_label", || {
        // SAFETY: unless it is NULL, it is a C string.
        let label = if label.is_null() { c"" } else { unsafe { CStr::from_ptr(label) } };
        if let Some(team) = process::team() {
            team.label(&label.to_string_lossy());
        }
        Ok(())
    });
}
