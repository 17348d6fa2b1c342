//! Where a task has panicked. Only a panic hook is told, and not the code that catches the panic.

use std::any::Any;
use std::cell::Cell;
use std::panic;
use std::sync::Once;

use super::rank::Rank;
use super::tasks::is_in_task;
use crate::Error;

pub(crate) type Payload = Box<dyn Any + Send>;

thread_local! {
    /// The message and the site of this thread's last panic in a task.
    static LAST: Cell<(Option<String>, Option<String>)> = const { Cell::new((None, None)) };
}

/// Adds a hook that notes the panics of tasks, once for the process.
pub(super) fn watch() {
    static HOOK: Once = Once::new();
    // A thread that is unwinding may not change the hook.
    if !HOOK.is_completed() && !std::thread::panicking() {
        HOOK.call_once(|| {
            let earlier = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                if is_in_task() {
                    let message = panic.payload_as_str().map(str::to_owned);
                    LAST.set((message, panic.location().map(ToString::to_string)));
                }
                earlier(panic);
            }));
        });
    }
}

/// Fails the job for this thread's panic: one that has been caught, or else one that is unwinding.
pub(crate) fn raise(rank: &Rank, caught: Option<&Payload>) {
    let (noted, site) = LAST.take();
    let message = caught.and_then(message_of).or(noted.as_deref());
    let mut report = match message {
        Some(message) => rank.report(format_args!("panicked: {message}")),
        None => rank.report("panicked"),
    };
    report.site = site;
    let error = Error::Aborted(report);
    if rank.engine().failure.is_none() {
        rank.supervisor.report_panic(&error);
        rank.fail(error);
    }
}

fn message_of(payload: &Payload) -> Option<&str> {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or(payload.downcast_ref::<&str>().copied())
}
