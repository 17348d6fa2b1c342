//! Start-up, the end, threads, clocks and memory.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU8};
use std::time::Duration;

use rustix::process::{Pid, getpid};
use superstep_c::job::{self, exit_with};
use superstep_runtime::Error;
use superstep_runtime::raw::has_failed;
use superstep_runtime::raw::simulation;

use crate::abi::{self, MPI_Aint, MPI_Comm, MPI_Info};
use crate::arguments::{Address, Array, natural};
use crate::failure::{Result, end_job, ensure, report};
use crate::{communicators, info};

const BEFORE_INIT: u8 = 0;
const RUNNING: u8 = 1;
const FINALIZED: u8 = 2;

/// Enough for any type, and a cache line.
const ALIGNMENT: usize = 64;

static STAGE: AtomicU8 = AtomicU8::new(BEFORE_INIT);
static START: OnceLock<Start> = OnceLock::new();
static EXIT_STATUS: AtomicI32 = AtomicI32::new(0);

struct Start {
    /// The children that it forks are no ranks.
    process: Pid,
    thread: Pid,
    thread_level: c_int,
}

#[inline]
pub fn is_running() -> bool {
    STAGE.load(Acquire) == RUNNING
}

#[inline]
pub fn require_running(call: &str) {
    if !is_running() {
        let is_early = STAGE.load(Acquire) == BEFORE_INIT;
        end_job(
            call,
            if is_early {
                "it was called before MPI_Init"
            } else {
                "it was called after MPI_Finalize"
            },
        );
    }
}

pub fn init(argc: Address, argv: Address) -> Result {
    init_thread(argc, argv, abi::THREAD_SINGLE, &Cell::new(0))
}

pub fn init_thread(_: Address, _: Address, required: c_int, provided: &Cell<c_int>) -> Result {
    let thread_level = required.clamp(abi::THREAD_SINGLE, abi::THREAD_MULTIPLE);
    let start = Start { process: getpid(), thread: rustix::thread::gettid(), thread_level };
    ensure!(START.set(start).is_ok(), ERR_OTHER, "MPI may be initialised only once");
    refuse_other_mpis()?;
    communicators::predefine(job::open_mpi(thread_level == abi::THREAD_MULTIPLE)?);
    SIMULATED_START.get_or_init(|| simulation::now().unwrap_or_default());
    // A linker takes from a static library only what something refers to.
    std::hint::black_box(&AFTER_EXIT_HANDLERS);
    job::at_exit(note_exit_status);
    STAGE.store(RUNNING, Release);
    provided.set(thread_level);
    Ok(())
}

/// With either mix, every process would be a job of one rank, or would crash.
fn refuse_other_mpis() -> Result {
    // SAFETY: the name is a C string.
    let open_mpi = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"ompi_mpi_init".as_ptr()) };
    ensure!(
        open_mpi.is_null(),
        ERR_OTHER,
        "this program was built for Open MPI, whose binary interface is not Superstep's: build it \
         again with bspcc or Superstep's mpicc, or install its build for MPICH"
    );
    let is_several = |name| std::env::var(name).is_ok_and(|size| size != "1");
    let has_other_launcher = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"].into_iter().any(is_several);
    ensure!(
        !has_other_launcher || std::env::var_os("BSP_RANK").is_some(),
        ERR_OTHER,
        "this program runs on Superstep, but another MPI's launcher started it: use bsprun, or \
         Superstep's mpirun"
    );
    Ok(())
}

pub fn finalize() -> Result {
    require_running("MPI_Finalize");
    // Their delete functions may still make calls.
    for comm in [abi::COMM_SELF, abi::COMM_WORLD] {
        comm.get()?.attributes.delete_all(comm.0)?;
    }
    STAGE.store(FINALIZED, Release);
    Ok(job::close_mpi()?)
}

extern "C" fn note_exit_status(status: c_int, _: *mut c_void) {
    EXIT_STATUS.store(status, Relaxed);
}

/// Later than any exit handler or C++ destructor, one of which may call `MPI_Finalize`.
#[used]
#[unsafe(link_section = ".fini_array.00101")]
static AFTER_EXIT_HANDLERS: extern "C" fn() = check_exit;

extern "C" fn check_exit() {
    let is_rank = is_running() && START.get().is_some_and(|start| start.process == getpid());
    if is_rank && !communicators::world_team().is_ok_and(has_failed) {
        let status = EXIT_STATUS.load(Relaxed) as u8;
        let cause = format!("exited with status {status} without calling MPI_Finalize");
        exit_with(&Error::Lost(report(None, cause)), status.max(1));
    }
}

pub fn abort(_: MPI_Comm, errorcode: c_int) -> Result {
    // Programs end a job that has gone well with 0, and no other code may look like that.
    let status = (errorcode as u8).max((errorcode != 0).into());
    let cause = format_args!("the program aborted with error code {errorcode}");
    exit_with(&Error::Aborted(report(Some("MPI_Abort"), cause)), status)
}

pub fn initialized(flag: &Cell<c_int>) -> Result {
    flag.set((STAGE.load(Acquire) != BEFORE_INIT).into());
    Ok(())
}

pub fn finalized(flag: &Cell<c_int>) -> Result {
    flag.set((STAGE.load(Acquire) == FINALIZED).into());
    Ok(())
}

pub fn query_thread(provided: &Cell<c_int>) -> Result {
    provided.set(START.get().map_or(abi::THREAD_SINGLE, |start| start.thread_level));
    Ok(())
}

pub fn is_thread_main(flag: &Cell<c_int>) -> Result {
    flag.set(START.get().is_some_and(|start| start.thread == rustix::thread::gettid()).into());
    Ok(())
}

pub fn get_version(version: &Cell<c_int>, subversion: &Cell<c_int>) -> Result {
    version.set(abi::VERSION);
    subversion.set(abi::SUBVERSION);
    Ok(())
}

pub fn get_library_version(version: Array<u8>, length: &Cell<c_int>) -> Result {
    let text = concat!("Superstep ", env!("CARGO_PKG_VERSION"));
    length.set(version.write_text(text.as_bytes(), abi::MAX_LIBRARY_VERSION_STRING)?);
    Ok(())
}

pub fn get_processor_name(name: Array<u8>, length: &Cell<c_int>) -> Result {
    let (system, simulated) = (rustix::system::uname(), simulation::host_name());
    let host = simulated.as_ref().map_or(system.nodename().to_bytes(), String::as_bytes);
    length.set(name.write_text(host, abi::MAX_PROCESSOR_NAME)?);
    Ok(())
}

/// The simulated time that starting has taken, as for a profile's measurements.
static SIMULATED_START: OnceLock<Duration> = OnceLock::new();

pub fn wtime() -> f64 {
    let Some(now) = simulation::now() else { return seconds(libc::clock_gettime) };
    now.saturating_sub(SIMULATED_START.get().copied().unwrap_or_default()).as_secs_f64()
}

pub fn wtick() -> f64 {
    seconds(libc::clock_getres)
}

/// Through libc, because rustix's search for the vDSO is an invalid read under valgrind.
#[inline]
fn seconds(ask: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both functions only write the time.
    unsafe { ask(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

pub fn alloc_mem(size: MPI_Aint, hints: MPI_Info, baseptr: Address) -> Result {
    info::check_hints(hints)?;
    baseptr.pointee("baseptr")?.set(allocate(natural(size, "size", abi::ERR_ARG)?)?);
    Ok(())
}

/// Memory for [`free_mem`].
pub fn allocate(size: usize) -> Result<Address> {
    let mut memory = std::ptr::null_mut();
    // SAFETY: the alignment is a power of two.
    let code = unsafe { libc::posix_memalign(&mut memory, ALIGNMENT, size.max(1)) };
    ensure!(code == 0, ERR_NO_MEM, "cannot allocate {size} bytes");
    Ok(Address::of(memory))
}

pub fn free_mem(base: Address) -> Result {
    // SAFETY: it came from `allocate`.
    unsafe { libc::free(base.pointer().cast()) };
    Ok(())
}

/// It is for tools, which define their own.
pub fn pcontrol(_: c_int) -> Result {
    Ok(())
}

/// No job is spawned by another.
pub fn comm_get_parent(parent: &Cell<MPI_Comm>) -> Result {
    parent.set(abi::COMM_NULL);
    Ok(())
}
