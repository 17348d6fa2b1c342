//! Error handlers.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Mutex;

use superstep_c::job::{exit_with, lock};

use super::codes;
use crate::abi::{self, MPI_Comm, MPI_Errhandler, MPI_Handler_function, MPI_Win};
use crate::arguments::null;
use crate::environment;
use crate::failure::{Cause, Failure, Result, end_job, ensure};
use crate::handles::{Object, Ref, Shared, kind, table};

pub enum Handler {
    Fatal,
    Return,
    ForComms(MPI_Handler_function),
    ForWindows(MPI_Handler_function),
}

kind!(Handler, ERRHANDLER_NULL, "error handler", ERR_ARG);

static PREDEFINED: [Object<Handler>; 4] = [
    Object::predefined(abi::ERRORS_ARE_FATAL, Handler::Fatal),
    Object::predefined(abi::ERRORS_ABORT, Handler::Fatal),
    Object::predefined(abi::ERRORS_RETURN, Handler::Return),
    Object::predefined(abi::ERRORS_THROW_EXCEPTIONS, Handler::Return),
];

impl Shared for Handler {
    table!(Handler);

    fn predefined(handle: MPI_Errhandler) -> Option<&'static Object<Handler>> {
        PREDEFINED.iter().find(|handler| handler.handle == handle)
    }
}

/// The handler of a communicator or a window. As in MPICH, one that has never been set, here or on a
/// parent, leaves errors to the handler of `MPI_COMM_WORLD`.
#[derive(Default)]
pub struct HandlerCell(Mutex<Option<Ref<Handler>>>);

impl Clone for HandlerCell {
    fn clone(&self) -> HandlerCell {
        HandlerCell(Mutex::new(self.get()))
    }
}

impl HandlerCell {
    fn get(&self) -> Option<Ref<Handler>> {
        lock(&self.0).clone()
    }

    fn hand_out(&self) -> MPI_Errhandler {
        self.get().map_or(abi::ERRORS_ARE_FATAL, |handler| handler.hand_out())
    }
}

/// The object that a call is made on.
#[derive(Clone, Copy)]
pub enum Scope {
    Comm(MPI_Comm),
    Window(MPI_Win),
    Process,
}

impl From<MPI_Comm> for Scope {
    fn from(comm: MPI_Comm) -> Scope {
        Scope::Comm(comm)
    }
}

impl From<MPI_Win> for Scope {
    fn from(win: MPI_Win) -> Scope {
        Scope::Window(win)
    }
}

impl Scope {
    /// Whether an error here would end the job.
    pub fn is_fatal(self) -> bool {
        let found = self.handler().or_else(|| Scope::Process.handler());
        found.is_none_or(|(handler, _)| matches!(*handler, Handler::Fatal))
    }

    /// The handler, and the handle that it is given.
    fn handler(self) -> Option<(Ref<Handler>, c_int)> {
        match self {
            Scope::Comm(comm) => Some((comm.get().ok()?.handler.get()?, comm.0)),
            Scope::Window(win) => Some((win.get().ok()?.handler.get()?, win.0)),
            // MPI 3 gives such errors to the world, and MPI 4 to the process itself.
            Scope::Process => [abi::COMM_WORLD, abi::COMM_SELF]
                .into_iter()
                .filter_map(|comm| Scope::Comm(comm).handler())
                .find(|(handler, _)| !matches!(**handler, Handler::Fatal)),
        }
    }
}

/// The code that `call` returns for `failure`, if it returns.
#[cold]
pub fn raise(call: &str, scope: Scope, failure: Failure) -> c_int {
    let (mut code, text, comm) = match *failure.0 {
        Cause::Call { code, text, comm } => (code, text, comm),
        Cause::Job(error) => exit_with(&error, 1),
    };
    let scope = comm.as_ref().map_or(scope, |comm| comm.handle().into());
    let found = scope.handler().or_else(|| Scope::Process.handler());
    let Some((handler, mut handle)) = found.filter(|_| environment::is_running()) else {
        end_job(call, codes::describe(code, &text))
    };
    codes::remember(code, call, &text);
    match *handler {
        Handler::Fatal => end_job(call, codes::describe(code, &text)),
        Handler::Return => {}
        // SAFETY: it is the program's own function.
        Handler::ForComms(function) | Handler::ForWindows(function) => unsafe {
            function(&mut handle, &mut code);
        },
    }
    code
}

fn create(handler: Option<Handler>, out: &Cell<MPI_Errhandler>) -> Result {
    out.set(Ref::new(handler.ok_or_else(|| null("function"))?)?.hand_out());
    Ok(())
}

pub fn comm_create_errhandler(
    function: Option<MPI_Handler_function>,
    out: &Cell<MPI_Errhandler>,
) -> Result {
    create(function.map(Handler::ForComms), out)
}

pub fn win_create_errhandler(
    function: Option<MPI_Handler_function>,
    out: &Cell<MPI_Errhandler>,
) -> Result {
    create(function.map(Handler::ForWindows), out)
}

pub fn comm_set_errhandler(comm: MPI_Comm, handler: MPI_Errhandler) -> Result {
    let handler = handler.get()?;
    ensure!(!matches!(*handler, Handler::ForWindows(_)), ERR_ARG, "the handler is for windows");
    *lock(&comm.get()?.handler.0) = Some(handler);
    Ok(())
}

pub fn win_set_errhandler(win: MPI_Win, handler: MPI_Errhandler) -> Result {
    let handler = handler.get()?;
    ensure!(!matches!(*handler, Handler::ForComms(_)), ERR_ARG, "the handler is for communicators");
    *lock(&win.get()?.handler.0) = Some(handler);
    Ok(())
}

pub fn comm_get_errhandler(comm: MPI_Comm, handler: &Cell<MPI_Errhandler>) -> Result {
    handler.set(comm.get()?.handler.hand_out());
    Ok(())
}

pub fn win_get_errhandler(win: MPI_Win, handler: &Cell<MPI_Errhandler>) -> Result {
    handler.set(win.get()?.handler.hand_out());
    Ok(())
}

fn call_handler(call: &str, scope: Scope, code: c_int) -> Result {
    let text = codes::text_of(code).unwrap_or_default();
    let text = format_args!("the program raised it: {}", String::from_utf8_lossy(&text));
    raise(call, scope, Failure::new(code, text));
    Ok(())
}

pub fn comm_call_errhandler(comm: MPI_Comm, code: c_int) -> Result {
    call_handler("MPI_Comm_call_errhandler", comm.get()?.handle().into(), code)
}

pub fn win_call_errhandler(win: MPI_Win, code: c_int) -> Result {
    call_handler("MPI_Win_call_errhandler", win.get()?.handle().into(), code)
}

/// A predefined handler may be freed too, since `MPI_Comm_get_errhandler` may have given it.
pub fn errhandler_free(handler: &Cell<MPI_Errhandler>) -> Result {
    if Handler::predefined(handler.get()).is_none() {
        handler.get().release()?;
    }
    handler.set(abi::ERRHANDLER_NULL);
    Ok(())
}

pub use {
    comm_create_errhandler as errhandler_create, comm_get_errhandler as errhandler_get,
    comm_set_errhandler as errhandler_set,
};
