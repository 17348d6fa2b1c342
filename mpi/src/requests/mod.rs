//! Requests. They stay in their table while a thread waits, so that another can cancel them. Nothing
//! that blocks, serves the links or calls the program runs under the table's lock.

pub mod completion;
pub mod generalized;
pub mod persistent;
pub mod statuses;

use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker};

use slab::Slab;
use superstep_c::job::lock;
use superstep_runtime::Comm;
use superstep_runtime::raw::{self, block_on};

use self::generalized::Generalized;
use self::persistent::Operation;
use crate::abi::{MPI_Request, Status};
use crate::arguments::Statuses;
use crate::communicators::Communicator;
use crate::failure::{Failure, Result};
use crate::handles::{Handle, Ref, kind};
use crate::point_to_point::transfer::Transfer;

pub struct Request {
    /// `None` while a persistent request is inactive.
    activity: Option<Activity>,
    /// Its handler gets the errors.
    comm: Option<Ref<Communicator>>,
    persistent: Option<Arc<Operation>>,
}

kind!(Request, REQUEST_NULL, "request", ERR_REQUEST);

pub enum Activity {
    Transfer(Transfer),
    /// A send, and the receive whose outcome counts.
    Exchange(Box<(Transfer, Activity)>),
    Spawned(superstep_runtime::Request<Result>),
    Generalized(Box<Generalized>),
    Ended(Outcome),
}

/// How a request has ended.
#[derive(Clone)]
pub struct Outcome {
    pub status: Status,
    pub failure: Option<Failure>,
}

impl From<Status> for Outcome {
    #[inline]
    fn from(status: Status) -> Outcome {
        Outcome { status, failure: None }
    }
}

impl From<Result> for Outcome {
    fn from(result: Result) -> Outcome {
        Outcome { status: Status::EMPTY, failure: result.err() }
    }
}

impl Outcome {
    #[inline]
    pub fn result(self) -> Result {
        self.failure.map_or(Ok(()), Err)
    }

    #[inline]
    pub fn report(self, status: Statuses) -> Result {
        status.set(self.status);
        self.result()
    }
}

impl Activity {
    /// Whether it has ended, without serving the links. If it has not, `waker` is woken when it does.
    #[inline]
    fn has_ended(&mut self, waker: Option<&Waker>) -> bool {
        let outcome = match self {
            Activity::Ended(_) => return true,
            Activity::Generalized(request) => return request.has_ended(waker),
            Activity::Transfer(transfer) => transfer.check(waker),
            Activity::Exchange(both) => match (both.0.check(waker), both.1.check(waker)) {
                (Some(failed @ Outcome { failure: Some(_), .. }), _) => Some(failed),
                (sent, received) => sent.and(received),
            },
            Activity::Spawned(work) => raw::check_spawned(work, waker).map(Outcome::from),
        };
        outcome.map(|outcome| *self = Activity::Ended(outcome)).is_some()
    }

    /// The same with the outcome, for one that is not in the table.
    pub fn check(&mut self, waker: Option<&Waker>) -> Option<Outcome> {
        self.has_ended(waker);
        if let Activity::Ended(outcome) = self { Some(outcome.clone()) } else { None }
    }

    fn cancel(&mut self) {
        match self {
            Activity::Transfer(transfer) => transfer.cancel(),
            Activity::Exchange(both) => both.1.cancel(),
            Activity::Spawned(_) | Activity::Generalized(_) | Activity::Ended(_) => {}
        }
    }

    /// Lets it go on with nobody to learn how it ends.
    fn detach(self) {
        match self {
            Activity::Transfer(transfer) => transfer.detach(),
            Activity::Exchange(both) => {
                both.0.detach();
                both.1.detach();
            }
            Activity::Spawned(_) | Activity::Generalized(_) | Activity::Ended(_) => {}
        }
    }
}

/// Serves the links until `check` gives something. It must pass the waker to what it finds pending.
#[inline]
pub fn wait_until<T>(team: &Comm, mut check: impl FnMut(Option<&Waker>) -> Option<T>) -> T {
    check(None).unwrap_or_else(|| {
        block_on(team, poll_fn(|cx| check(Some(cx.waker())).map_or(Poll::Pending, Poll::Ready)))
    })
}

struct Requests(Slab<Request>);

#[inline]
fn table() -> MutexGuard<'static, Requests> {
    static TABLE: Mutex<Requests> = Mutex::new(Requests(Slab::new()));
    lock(&TABLE)
}

impl Requests {
    #[inline]
    fn get(&mut self, handle: MPI_Request) -> Result<&mut Request> {
        self.0.get_mut(handle.index()).ok_or_else(|| handle.invalid())
    }

    #[inline]
    fn insert(&mut self, request: Request) -> Result<MPI_Request> {
        Handle::at(self.0.insert(request))
    }
}

#[inline]
pub fn add(comm: Option<Ref<Communicator>>, activity: Activity) -> Result<MPI_Request> {
    table().insert(Request { activity: Some(activity), comm, persistent: None })
}

/// A request for `work`, which goes on while the program computes.
pub fn spawn(
    comm: Ref<Communicator>,
    work: impl Future<Output = Result> + Send + 'static,
) -> Result<MPI_Request> {
    let activity = Activity::Spawned(comm.team.spawn(work));
    add(Some(comm), activity)
}
