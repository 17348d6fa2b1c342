//! What belongs to a whole process and not to a rank: its panics and its exit.

use std::panic::{self, PanicHookInfo};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once, Weak};
use std::thread;
use std::time::Duration;

use rustix::process::{Signal, getpid, kill_process};

use super::environment::{ControlAddress, Launch};
use super::heartbeat::HEARTBEAT;
use super::membership::Membership;
use crate::common::lock;
use crate::executor::rank::Rank;
use crate::job::protocol::RankMessage;
use crate::job::simulation::processes::member as simulated;
use crate::{Error, Report, sys};

/// How long a program has to notice that its job has failed before its process is ended.
pub(crate) const GRACE: Duration = Duration::from_secs(1);
/// How long the first rank that panics may take to print its backtrace and exit.
const BACKTRACE: Duration = Duration::from_secs(3);
/// How long exit handlers get, which run beside a thread that is still computing.
const EXIT_HANDLERS: Duration = Duration::from_millis(500);
/// The stack for exit handlers: what Linux gives a main thread by default.
const EXIT_STACK: usize = 8 << 20;

static IDLE_THREADS: AtomicUsize = AtomicUsize::new(0);
static MEMBERSHIP: Mutex<Weak<Membership>> = Mutex::new(Weak::new());

/// Has `hint` added to the job's error, should this process crash after it has joined, or should any
/// rank make a bad call, disagree with the others or wait for good.
pub fn set_crash_hint(hint: &str) {
    if let Some(process) = simulated::process() {
        process.set_crash_hint(hint);
    } else if let Some(membership) = membership() {
        membership.send(RankMessage::CrashHint(hint.to_owned()));
    }
}

/// Fails the job with `error` and `status`, and prints its first failure unless a launcher does.
/// It works before a join and after the end too. The caller then exits.
pub fn report_fatal(error: &Error, status: u8) {
    if let Some(process) = simulated::process() {
        return process.fail(error, status);
    }
    let has_never_joined = lock(&MEMBERSHIP).ptr_eq(&Weak::new());
    if has_never_joined && super::early_failure::report_to_launcher(error, status) {
        return;
    }
    let membership = membership().filter(|membership| membership.outcome() != Some(Ok(())));
    let Some(membership) = membership else { return print_error(error) };
    membership.send(RankMessage::Failed { error: error.clone(), status });
    let first = membership.wait_for_outcome().err();
    if !membership.has_launcher() || first.is_none() {
        print_error(first.as_ref().unwrap_or(error));
    }
}

/// Whether [`report_fatal`] would leave the printing to a launcher.
pub fn has_launcher() -> bool {
    if simulated::process().is_some() {
        return true;
    } else if lock(&MEMBERSHIP).ptr_eq(&Weak::new()) {
        let launch = Launch::read().ok().flatten();
        return launch.is_some_and(|launch| matches!(launch.control, ControlAddress::Agent(_)));
    }
    membership().is_some_and(|it| it.has_launcher() && it.outcome() != Some(Ok(())))
}

/// Says that one more thread of this process will never call the runtime.
pub(crate) fn note_idle_thread() {
    IDLE_THREADS.fetch_add(1, Relaxed);
}

pub(crate) fn idle_threads() -> usize {
    IDLE_THREADS.load(Relaxed)
}

fn membership() -> Option<Arc<Membership>> {
    lock(&MEMBERSHIP).upgrade()
}

/// Makes `membership` the one that hears of this process's panics.
pub(crate) fn report_panics_to(membership: &Arc<Membership>) {
    static HOOK: Once = Once::new();
    *lock(&MEMBERSHIP) = Arc::downgrade(membership);
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if report_panic(panic) {
                earlier(panic);
            }
        }));
    });
}

/// Says whether to print the panic. Backtraces of several ranks would mingle, and the first to exit
/// would cut the others short. So a later panic waits, once, for the first to end the job.
fn report_panic(panic: &PanicHookInfo<'_>) -> bool {
    static HAS_WAITED: AtomicBool = AtomicBool::new(false);
    let Some(membership) = membership() else { return true };
    let message = panic.payload_as_str().map(|message| format!(": {message}")).unwrap_or_default();
    let mut report = Report::new(format_args!("panicked{message}"));
    report.site = panic.location().map(ToString::to_string);
    membership.send(RankMessage::Panicked(Error::Aborted(report)));
    let has_backtrace = std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0");
    let waits = has_backtrace && membership.has_launcher() && !HAS_WAITED.swap(true, Relaxed);
    !(waits && membership.is_panic_overtaken(BACKTRACE))
}

/// Exits with status 0 if all of the program's threads have ended, as libc would have done but for
/// the runtime's. An exit handler can then report that the job was not finished.
pub(crate) fn exit_if_program_has_ended() {
    static IS_EXITING: AtomicBool = AtomicBool::new(false);
    if sys::only_own_threads_remain() && !IS_EXITING.swap(true, Relaxed) {
        // The handlers run on a thread of their own, because they may wait for the caller.
        let builder = thread::Builder::new().name("bsp-exit".into()).stack_size(EXIT_STACK);
        if sys::spawn_thread(builder, || std::process::exit(0)).is_err() {
            IS_EXITING.store(false, Relaxed);
        }
    }
}

/// Called by the control thread once its job is over. Other threads of the runtime may live as
/// long as the rank does, and must not keep a process alive whose program has ended.
pub(crate) fn outlast_own_threads(rank: &Weak<Rank>) {
    while rank.strong_count() > 0 && sys::own_threads() > 1 {
        thread::sleep(HEARTBEAT);
        exit_if_program_has_ended();
    }
}

/// Ends a process that has not noticed the failure of its job.
pub(crate) fn terminate(error: &Error, status: u8) -> ! {
    let _ = sys::spawn_thread(thread::Builder::new(), || {
        // In steps, so that time for which the process is stopped costs one at most.
        for _ in 0..10 {
            thread::sleep(EXIT_HANDLERS / 10);
        }
        kill_process(getpid(), Signal::KILL)
    });
    print_error(error);
    std::process::exit(status.into())
}

/// Unlike `eprintln!`, this writes the line in one piece, and survives a closed pipe.
pub(crate) fn print_error(text: &impl std::fmt::Display) {
    let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{text}\n").as_bytes());
}
