//! Waiting for requests, testing, cancelling and freeing them.

use std::cell::Cell;
use std::ffi::c_int;
use std::task::Waker;

use superstep_runtime::raw;

use super::generalized::Generalized;
use super::{Activity, Outcome, Request, Requests, background, table, wait_until};
use crate::abi::{self, MPI_Request, Status};
use crate::arguments::{Array, Statuses, natural};
use crate::communicators::world_team;
use crate::errors::codes;
use crate::failure::{Cause, Failure, Result, ensure};

type Handles<'a> = &'a [Cell<MPI_Request>];

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It is null, or persistent and not started.
    Inactive,
    Pending,
    Ended,
}

/// A request that has left the table. A generalized one has yet to be asked for its outcome.
enum Retired {
    Plain(Outcome),
    Generalized(Box<Generalized>),
}

impl Retired {
    #[inline]
    fn outcome(self) -> Outcome {
        match self {
            Retired::Plain(outcome) => outcome,
            Retired::Generalized(request) => request.finish(),
        }
    }
}

impl Requests {
    #[inline(always)]
    fn state(&mut self, handle: MPI_Request, waker: Option<&Waker>) -> Result<State> {
        if handle == abi::ENDED_REQUEST {
            return Ok(State::Ended);
        } else if handle == abi::REQUEST_NULL {
            return Ok(State::Inactive);
        }
        let Request { activity, comm, .. } = self.get(handle)?;
        let has_ended = activity.as_mut().map(|activity| activity.has_ended(comm, waker));
        Ok(has_ended.map_or(
            State::Inactive,
            |has_ended| if has_ended { State::Ended } else { State::Pending },
        ))
    }

    /// Frees a request that is not pending, or makes a persistent one inactive.
    #[inline(always)]
    fn retire(&mut self, handle: &Cell<MPI_Request>) -> Retired {
        let index = handle.get().index();
        let Some(request) = self.0.get_mut(index) else {
            handle.set(abi::REQUEST_NULL);
            return Retired::Plain(Status::EMPTY.into());
        };
        let retired = match request.activity.take() {
            Some(Activity::Generalized(request)) => Retired::Generalized(request),
            Some(Activity::Ended(Outcome { status, failure })) => {
                let failure = failure.map(|failure| failure.on(&request.comm));
                Retired::Plain(Outcome { status, failure })
            }
            _ => Retired::Plain(Status::EMPTY.into()),
        };
        if request.persistent.is_none() {
            self.0.remove(index);
            handle.set(abi::REQUEST_NULL);
            if self.0.is_empty() {
                background::end_round();
            }
        }
        retired
    }

    /// The indices of up to `most` that have ended. `Some(None)` if all are inactive.
    fn find_ended(
        &mut self,
        handles: Handles<'_>,
        most: usize,
        waker: Option<&Waker>,
    ) -> Result<Option<Option<Vec<usize>>>> {
        let (mut ended, mut is_any_pending) = (Vec::new(), false);
        for (index, handle) in handles.iter().enumerate() {
            match self.state(handle.get(), waker)? {
                State::Inactive => {}
                State::Pending => is_any_pending = true,
                State::Ended => ended.push(index),
            }
            if ended.len() == most {
                break;
            }
        }
        if ended.is_empty() {
            return Ok((!is_any_pending).then_some(None));
        }
        // Otherwise the others would count as waited for while the program computes.
        if waker.is_some() {
            for handle in handles {
                self.state(handle.get(), None)?;
            }
        }
        Ok(Some(Some(ended)))
    }
}

/// A wait, or else a test, which serves the links once and may give `None`.
#[derive(Clone, Copy)]
enum Patience {
    Wait(&'static str),
    Test,
}

impl Patience {
    #[inline]
    fn until<T>(
        self,
        mut check: impl FnMut(&mut Requests, Option<&Waker>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let team = world_team()?;
        let mut check = |waker: Option<&Waker>| check(&mut table(), waker).transpose();
        background::returned();
        let found = match self {
            Patience::Wait(name) => {
                let _wait = raw::profile_wait(team, name);
                Some(wait_until(team, check))
            }
            Patience::Test => check(None).or_else(|| {
                raw::poll_links(team);
                check(None)
            }),
        };
        background::leaving();
        found.transpose()
    }

    /// In these, `flag` says whether it has found what it looks for.
    #[inline]
    fn one(self, handle: &Cell<MPI_Request>, status: Statuses, flag: &Cell<c_int>) -> Result {
        let retired = self.until(|table, waker| {
            Ok((table.state(handle.get(), waker)? != State::Pending).then(|| table.retire(handle)))
        })?;
        flag.set(retired.is_some().into());
        retired.map_or(Ok(()), |retired| retired.outcome().report(status))
    }

    fn any(
        self,
        handles: Handles<'_>,
        index: &Cell<c_int>,
        status: Statuses,
        flag: &Cell<c_int>,
    ) -> Result {
        let found = self.until(|table, waker| table.find_ended(handles, 1, waker))?;
        flag.set(found.is_some().into());
        index.set(abi::UNDEFINED);
        match found {
            Some(Some(ended)) => {
                index.set(ended[0] as c_int);
                let retired = table().retire(&handles[ended[0]]);
                return retired.outcome().report(status);
            }
            Some(None) => status.set_whole(0, Status::EMPTY),
            None => {}
        }
        Ok(())
    }

    fn all(self, handles: Handles<'_>, statuses: Statuses, flag: &Cell<c_int>) -> Result {
        let mut next = 0;
        let found = self.until(|table, waker| {
            while let Some(handle) = handles.get(next) {
                if table.state(handle.get(), waker)? == State::Pending {
                    return Ok(None);
                }
                next += 1;
            }
            Ok(Some(()))
        })?;
        flag.set(found.is_some().into());
        found.map_or(Ok(()), |()| retire_all(handles.iter(), statuses))
    }

    fn some(
        self,
        handles: Handles<'_>,
        count: &Cell<c_int>,
        indices: Array<c_int>,
        statuses: Statuses,
    ) -> Result {
        indices.cells(handles.len())?;
        let found = self.until(|table, waker| table.find_ended(handles, usize::MAX, waker))?;
        let Some(Some(ended)) = found else {
            count.set(if found.is_some() { abi::UNDEFINED } else { 0 });
            return Ok(());
        };
        count.set(ended.len() as c_int);
        indices.write(ended.iter().map(|&index| index as c_int))?;
        retire_all(ended.iter().map(|&index| &handles[index]), statuses)
    }
}

/// Each status gets its request's error, and the call fails with `MPI_ERR_IN_STATUS` if any has one.
fn retire_all<'a>(
    handles: impl Iterator<Item = &'a Cell<MPI_Request>>,
    statuses: Statuses,
) -> Result {
    let (mut locked, mut first_failure) = (None, None);
    for (index, handle) in handles.enumerate() {
        let retired = locked.get_or_insert_with(table).retire(handle);
        if let Retired::Generalized(_) = retired {
            locked = None;
        }
        let Outcome { mut status, failure } = retired.outcome();
        status.error = abi::SUCCESS;
        if let Some(mut failure) = failure {
            let Cause::Call { code, text, .. } = &mut *failure.0 else { return Err(failure) };
            status.error = std::mem::replace(code, abi::ERR_IN_STATUS);
            *text = format!("status {index} has {}", codes::describe(status.error, text));
            first_failure.get_or_insert(failure);
        }
        statuses.set_whole(index, status);
    }
    first_failure.map_or(Ok(()), Err::<(), Failure>)
}

fn listed(count: c_int, requests: &Array<MPI_Request>) -> Result<Handles<'_>> {
    requests.cells(natural(count, "the count", abi::ERR_COUNT)?)
}

pub fn wait(request: &Cell<MPI_Request>, status: Statuses) -> Result {
    Patience::Wait("MPI_Wait").one(request, status, &Cell::new(0))
}

pub fn test(request: &Cell<MPI_Request>, flag: &Cell<c_int>, status: Statuses) -> Result {
    Patience::Test.one(request, status, flag)
}

pub fn waitany(
    count: c_int,
    requests: Array<MPI_Request>,
    index: &Cell<c_int>,
    status: Statuses,
) -> Result {
    Patience::Wait("MPI_Waitany").any(listed(count, &requests)?, index, status, &Cell::new(0))
}

pub fn testany(
    count: c_int,
    requests: Array<MPI_Request>,
    index: &Cell<c_int>,
    flag: &Cell<c_int>,
    status: Statuses,
) -> Result {
    Patience::Test.any(listed(count, &requests)?, index, status, flag)
}

pub fn waitall(count: c_int, requests: Array<MPI_Request>, statuses: Statuses) -> Result {
    Patience::Wait("MPI_Waitall").all(listed(count, &requests)?, statuses, &Cell::new(0))
}

pub fn testall(
    count: c_int,
    requests: Array<MPI_Request>,
    flag: &Cell<c_int>,
    statuses: Statuses,
) -> Result {
    Patience::Test.all(listed(count, &requests)?, statuses, flag)
}

pub fn waitsome(
    count: c_int,
    requests: Array<MPI_Request>,
    ended: &Cell<c_int>,
    indices: Array<c_int>,
    statuses: Statuses,
) -> Result {
    Patience::Wait("MPI_Waitsome").some(listed(count, &requests)?, ended, indices, statuses)
}

pub fn testsome(
    count: c_int,
    requests: Array<MPI_Request>,
    ended: &Cell<c_int>,
    indices: Array<c_int>,
    statuses: Statuses,
) -> Result {
    Patience::Test.some(listed(count, &requests)?, ended, indices, statuses)
}

pub fn request_get_status(handle: MPI_Request, flag: &Cell<c_int>, status: Statuses) -> Result {
    let found = Patience::Test.until(|table, _| {
        if table.state(handle, None)? == State::Pending {
            return Ok(None);
        }
        Ok(Some(match table.get(handle).ok().and_then(|request| request.activity.as_ref()) {
            Some(Activity::Generalized(request)) => Err(request.callbacks),
            Some(Activity::Ended(outcome)) => Ok(outcome.clone()),
            _ => Ok(Status::EMPTY.into()),
        }))
    })?;
    flag.set(found.is_some().into());
    found.map_or(Ok(()), |found| found.unwrap_or_else(|callbacks| callbacks.query()).report(status))
}

pub fn cancel(handle: &Cell<MPI_Request>) -> Result {
    if handle.get() == abi::ENDED_REQUEST {
        return Ok(());
    }
    let mut table = table();
    let Request { activity, comm, .. } = table.get(handle.get())?;
    ensure!(activity.is_some(), ERR_REQUEST, "the persistent request is not active");
    match activity {
        Some(Activity::Generalized(request)) => {
            let (callbacks, is_complete) = (request.callbacks, request.is_complete);
            drop(table);
            return callbacks.cancel(is_complete);
        }
        Some(activity) => activity.cancel(comm),
        None => {}
    }
    Ok(())
}

pub fn request_free(handle: &Cell<MPI_Request>) -> Result {
    let request = handle.get();
    if request == abi::ENDED_REQUEST {
        handle.set(abi::REQUEST_NULL);
        return Ok(());
    }
    let mut table = table();
    let activity = &mut table.get(request)?.activity;
    handle.set(abi::REQUEST_NULL);
    // `MPI_Grequest_complete` has yet to be given the handle.
    if let Some(Activity::Generalized(request)) = activity
        && !request.is_complete
    {
        request.is_freed = true;
        return Ok(());
    }
    let freed = table.0.remove(request.index());
    drop(table);
    match freed.activity {
        Some(Activity::Generalized(request)) => return request.callbacks.free(),
        Some(activity) => activity.detach(&freed.comm),
        None => {}
    }
    Ok(())
}
