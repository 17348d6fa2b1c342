//! Generalized requests, which the program ends itself.

use std::cell::Cell;
use std::task::Waker;

use super::{Activity, Outcome, add, table};
use crate::abi::{
    self, MPI_Grequest_cancel_function, MPI_Grequest_free_function, MPI_Grequest_query_function,
    MPI_Request, Status,
};
use crate::arguments::Address;
use crate::failure::{Failure, Result, fail};

pub struct Generalized {
    pub(super) callbacks: Callbacks,
    pub(super) is_complete: bool,
    /// The program has freed it, but has yet to complete it.
    pub(super) is_freed: bool,
    waker: Option<Waker>,
}

#[derive(Clone, Copy)]
pub(super) struct Callbacks {
    query: Option<MPI_Grequest_query_function>,
    free: Option<MPI_Grequest_free_function>,
    cancel: Option<MPI_Grequest_cancel_function>,
    extra: Address,
}

impl Callbacks {
    pub(super) fn query(self) -> Outcome {
        let mut status = Status::EMPTY;
        // SAFETY: it is the program's own function.
        let code = self.query.map_or(0, |query| unsafe { query(self.extra, &mut status) });
        Outcome { status, failure: Failure::check_callback(code, "query_fn").err() }
    }

    pub(super) fn free(self) -> Result {
        // SAFETY: it is the program's own function.
        Failure::check_callback(self.free.map_or(0, |free| unsafe { free(self.extra) }), "free_fn")
    }

    pub(super) fn cancel(self, is_complete: bool) -> Result {
        // SAFETY: it is the program's own function.
        let code =
            self.cancel.map_or(0, |cancel| unsafe { cancel(self.extra, is_complete.into()) });
        Failure::check_callback(code, "cancel_fn")
    }
}

impl Generalized {
    pub(super) fn has_ended(&mut self, waker: Option<&Waker>) -> bool {
        self.waker = waker.cloned();
        self.is_complete
    }

    pub(super) fn finish(&self) -> Outcome {
        let Outcome { status, failure } = self.callbacks.query();
        Outcome { status, failure: self.callbacks.free().err().or(failure) }
    }
}

pub fn grequest_start(
    query: Option<MPI_Grequest_query_function>,
    free: Option<MPI_Grequest_free_function>,
    cancel: Option<MPI_Grequest_cancel_function>,
    extra: Address,
    handle: &Cell<MPI_Request>,
) -> Result {
    let callbacks = Callbacks { query, free, cancel, extra };
    let request = Generalized { callbacks, is_complete: false, is_freed: false, waker: None };
    handle.set(add(abi::COMM_WORLD.get()?, Activity::Generalized(Box::new(request)))?);
    Ok(())
}

pub fn grequest_complete(handle: MPI_Request) -> Result {
    let mut table = table();
    let Some(Activity::Generalized(request)) = &mut table.get(handle)?.activity else {
        return Err(fail!(ERR_REQUEST, "the request is not a generalized one"));
    };
    request.is_complete = true;
    if let Some(waker) = request.waker.take() {
        waker.wake();
    }
    if !request.is_freed {
        return Ok(());
    }
    let callbacks = request.callbacks;
    table.0.remove(handle.index());
    drop(table);
    callbacks.free()
}
