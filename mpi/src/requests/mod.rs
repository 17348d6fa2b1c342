//! Requests. They stay in their table while a thread waits, so that another can cancel them. Nothing
//! that blocks, serves the links or calls the program runs under the table's lock.

pub mod background;
pub mod completion;
pub mod generalized;
pub mod persistent;
pub mod statuses;

use std::cell::UnsafeCell;
use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker};

use slab::Slab;
use superstep_c::job::{has_many_callers, lock};
use superstep_runtime::Comm;
use superstep_runtime::raw::{self, Ticket, block_on};

use self::generalized::Generalized;
use self::persistent::Operation;
use crate::abi::{MPI_Request, Status};
use crate::arguments::Statuses;
use crate::communicators::Communicator;
use crate::failure::{Failure, Result};
use crate::handles::{Handle, Ref, kind};
use crate::point_to_point::transfer::{Receiver, Transfer, outcome};

pub struct Request {
    /// `None` while a persistent request is inactive.
    activity: Option<Activity>,
    /// Its handler gets the errors.
    comm: Ref<Communicator>,
    persistent: Option<Arc<Operation>>,
}

kind!(Request, REQUEST_NULL, "request", ERR_REQUEST);

pub enum Activity {
    /// A send or a receive of one run of bytes, with the length of a receive's.
    Plain(Ticket, usize),
    Transfer(Box<Transfer>),
    /// A send, and the receive whose outcome counts.
    Exchange(Box<[Activity; 2]>),
    Spawned(Box<superstep_runtime::Request<Result>>),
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

/// Each method is given the communicator on which the activity began.
impl Activity {
    /// Whether it has ended, without serving the links. If it has not, `waker` is woken when it does.
    #[inline(always)]
    fn has_ended(&mut self, comm: &Communicator, waker: Option<&Waker>) -> bool {
        match *self {
            Activity::Ended(_) => true,
            Activity::Plain(ref ticket, room) => {
                let Some(ended) = ticket.check(&comm.team, room, waker) else { return false };
                *self = Activity::Ended(outcome(
                    ended,
                    Receiver { first_peer: comm.remote.start, room },
                ));
                true
            }
            _ => self.has_other_ended(comm, waker),
        }
    }

    fn has_other_ended(&mut self, comm: &Communicator, waker: Option<&Waker>) -> bool {
        let outcome = match self {
            Activity::Ended(_) | Activity::Plain(..) => return self.has_ended(comm, waker),
            Activity::Generalized(request) => return request.has_ended(waker),
            Activity::Transfer(transfer) => transfer.check(waker),
            Activity::Exchange(both) => match both.each_mut().map(|one| one.check(comm, waker)) {
                [Some(failed @ Outcome { failure: Some(_), .. }), _] => Some(failed),
                [sent, received] => sent.and(received),
            },
            Activity::Spawned(work) => raw::check_spawned(work, waker).map(Outcome::from),
        };
        outcome.map(|outcome| *self = Activity::Ended(outcome)).is_some()
    }

    fn check(&mut self, comm: &Communicator, waker: Option<&Waker>) -> Option<Outcome> {
        self.has_ended(comm, waker);
        if let Activity::Ended(outcome) = self { Some(outcome.clone()) } else { None }
    }

    /// For one that is not in the table.
    pub fn wait(mut self, comm: &Communicator) -> Outcome {
        wait_until(&comm.team, |waker| self.check(comm, waker))
    }

    fn cancel(&mut self, comm: &Communicator) {
        match self {
            Activity::Plain(ticket, _) => ticket.cancel(&comm.team),
            Activity::Transfer(transfer) => transfer.cancel(),
            Activity::Exchange(both) => both[1].cancel(comm),
            Activity::Spawned(_) | Activity::Generalized(_) | Activity::Ended(_) => {}
        }
    }

    /// Lets it go on with nobody to learn how it ends.
    fn detach(self, comm: &Communicator) {
        match self {
            Activity::Plain(ticket, _) => ticket.detach(&comm.team),
            Activity::Transfer(transfer) => transfer.detach(),
            Activity::Exchange(both) => {
                for one in *both {
                    one.detach(comm);
                }
            }
            Activity::Spawned(_) | Activity::Generalized(_) | Activity::Ended(_) => {}
        }
    }
}

impl From<Transfer> for Activity {
    fn from(transfer: Transfer) -> Activity {
        Activity::Transfer(Box::new(transfer))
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

/// The table, for as long as this lives.
struct Locked {
    _guard: Option<MutexGuard<'static, ()>>,
}

struct Table(UnsafeCell<Requests>);

// SAFETY: only a `Locked` reaches it.
unsafe impl Sync for Table {}

static TABLE: Table = Table(UnsafeCell::new(Requests(Slab::new())));

/// The lock would take a third of a short receive's time, so it is taken only if it is needed.
#[inline(always)]
fn table() -> Locked {
    static LOCK: Mutex<()> = Mutex::new(());
    Locked { _guard: has_many_callers().then(|| lock(&LOCK)) }
}

impl Deref for Locked {
    type Target = Requests;

    #[inline(always)]
    fn deref(&self) -> &Requests {
        // SAFETY: this holds the lock, or the program has promised to make one call at a time.
        unsafe { &*TABLE.0.get() }
    }
}

impl DerefMut for Locked {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Requests {
        // SAFETY: as above, and no thread has two of these.
        unsafe { &mut *TABLE.0.get() }
    }
}

impl Requests {
    #[inline]
    fn get(&mut self, handle: MPI_Request) -> Result<&mut Request> {
        self.0.get_mut(handle.index()).ok_or_else(|| handle.invalid())
    }

    #[inline(always)]
    fn insert(&mut self, request: Request) -> Result<MPI_Request> {
        Handle::at(self.0.insert(request))
    }
}

#[inline(always)]
pub fn add(comm: Ref<Communicator>, activity: Activity) -> Result<MPI_Request> {
    table().insert(Request { activity: Some(activity), comm, persistent: None })
}

/// A request for `work`, which goes on while the program computes.
pub fn spawn(
    comm: Ref<Communicator>,
    work: impl Future<Output = Result> + Send + 'static,
) -> Result<MPI_Request> {
    let activity = Activity::Spawned(Box::new(comm.team.spawn(work)));
    add(comm, activity)
}
