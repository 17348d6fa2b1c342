//! Starting the runtime's own threads, and telling them from the program's.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{Builder, JoinHandle};

/// The signals that a thread's own instructions raise. If one is blocked, the kernel kills the
/// process without running its handler.
const FAULT_SIGNALS: [libc::c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS];

static OWN_THREADS: AtomicUsize = AtomicUsize::new(0);

/// Starts a thread of the runtime's own. It blocks all signals but faults, so that a signal for the
/// process goes to a thread of the program. Threads that it starts, such as tokio's, inherit that.
pub(crate) fn spawn_thread<T: Send + 'static>(
    builder: Builder,
    body: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    // A thread inherits its mask. If it set the mask itself, a signal could reach it first.
    let _blocked = BlockedSignals::new();
    builder.spawn(|| {
        let _counted = CountedThread::new();
        body()
    })
}

/// How many threads of [`spawn_thread`] are running. One that is starting or ending is left out,
/// and so is taken for the program's.
pub(crate) fn own_threads() -> usize {
    OWN_THREADS.load(SeqCst)
}

/// How many threads this process has. The main thread counts even after it has ended.
pub(crate) fn thread_count() -> Option<usize> {
    // The folder has two links, and one more for each thread. Reading that needs no descriptor.
    let links = std::fs::metadata("/proc/self/task").ok()?.nlink();
    usize::try_from(links).ok()?.checked_sub(2)
}

/// Whether every thread of the program has ended, the main one through `pthread_exit`.
pub(crate) fn only_own_threads_remain() -> bool {
    // proc(5): this link is not available once the main thread has terminated.
    let has_main_ended = std::fs::read_link("/proc/self/exe")
        .is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
    let own = own_threads();
    has_main_ended && thread_count() == Some(own + 1) && own_threads() == own
}

struct CountedThread;

impl CountedThread {
    fn new() -> CountedThread {
        OWN_THREADS.fetch_add(1, SeqCst);
        CountedThread
    }
}

impl Drop for CountedThread {
    fn drop(&mut self) {
        OWN_THREADS.fetch_sub(1, SeqCst);
    }
}

/// Blocks all signals but faults on this thread, until it is dropped.
struct BlockedSignals {
    previous: libc::sigset_t,
}

#[allow(unsafe_code, reason = "only libc has signal masks")]
impl BlockedSignals {
    fn new() -> BlockedSignals {
        let (mut blocked, mut previous) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        // SAFETY: both pointers are valid, and a set of signals is plain integers.
        unsafe {
            libc::sigfillset(blocked.as_mut_ptr());
            for signal in FAULT_SIGNALS {
                libc::sigdelset(blocked.as_mut_ptr(), signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), previous.as_mut_ptr());
            BlockedSignals { previous: previous.assume_init() }
        }
    }
}

#[allow(unsafe_code, reason = "only libc has signal masks")]
impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is valid, and the old one is not asked for.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.previous, std::ptr::null_mut()) };
    }
}
