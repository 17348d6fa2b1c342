//! A rank's side of the simulation: joining, taking turns and leaving.

use std::future::poll_fn;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, Weak};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::getpid;
use rustix::thread::gettid;

use super::arena::Arena;
use super::clock::LocalTime;
use super::confinement::Confinement;
use super::endpoint::{Endpoint, Mailbox};
pub(crate) use super::messages::VARIABLE;
use super::messages::{self, Action, ToRank, ToSimulator, VERSION};
use crate::common::{BoxFuture, lock, setup};
use crate::diagnose::status::Status;
use crate::executor::rank::Rank;
use crate::executor::supervisor::Supervisor;
use crate::executor::turns::Turns;
use crate::job::PANIC_STATUS;
use crate::job::member::environment::{AGENT, variable};
use crate::job::member::process::print_error;
use crate::job::protocol::Preferences;
use crate::transport::links::Links;
use crate::{Error, Report, Result, sys};

/// How long a rank that waits holds up the simulation for its other threads, which may never sleep.
const THREAD_PATIENCE: Duration = Duration::from_secs(1);

/// This process, as a simulated rank.
pub(crate) struct Process {
    pub(super) socket: Arc<UnixStream>,
    version: u64,
    arena: Option<i32>,
    pub(super) rank: OnceLock<Weak<Rank>>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) has_turn: bool,
    /// What the simulator has not been told yet.
    pub(super) actions: Vec<Action>,
    pub(super) time: LocalTime,
    pub(super) mailbox: Mailbox,
    host_name: Option<String>,
    is_surveyed: bool,
    is_leaving: bool,
    /// Since when only other threads have kept the turn from ending.
    held_since: Option<Instant>,
    simulator_core: Option<usize>,
    confinement: Option<Confinement>,
    pub(super) outcome: Option<Result<()>>,
    leaver: Option<Waker>,
}

/// `None` unless a simulator has started this process, or a wrapper of it. A program that a rank has
/// started has the variable too, but not the socket.
pub(crate) fn process() -> Option<&'static Arc<Process>> {
    static PROCESS: LazyLock<Option<Arc<Process>>> = LazyLock::new(|| {
        let text = variable(VARIABLE).filter(|_| variable(AGENT).is_none())?;
        let mut numbers = text.split_whitespace().map_while(|word| word.parse::<u64>().ok());
        let (version, socket, inode) = (numbers.next()?, numbers.next()? as i32, numbers.next()?);
        Some(Arc::new(Process {
            socket: Arc::new(sys::inherited(socket, Some(inode))?.into()),
            version,
            arena: numbers.next().map(|descriptor| descriptor as i32),
            rank: OnceLock::new(),
            state: Mutex::default(),
        }))
    });
    PROCESS.as_ref()
}

impl Process {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// The state is locked, so that messages do not mingle. If the simulator has gone, the next
    /// receive says so.
    pub(super) fn send(&self, _: &State, message: &ToSimulator) {
        let _ = messages::send(sys::WithoutSigpipe(&self.socket), message);
    }

    pub(super) fn receive(&self) -> ToRank {
        messages::receive(&*self.socket).unwrap_or_else(|_| {
            ToRank::End(Err(Error::Lost(Report::new("the simulator has gone"))))
        })
    }

    /// `None` if there will be no job.
    pub(crate) fn join(
        self: &Arc<Self>,
        number: usize,
        preferences: Preferences,
    ) -> Result<Option<Arc<Rank>>> {
        if self.version != VERSION {
            return Err(setup("bsprun is of another release of Superstep than this program"));
        } else if self.rank.get().is_some() {
            return Err(setup("a rank joins its job only once"));
        }
        fcntl_setfd(&self.socket, FdFlags::CLOEXEC).map_err(setup)?;
        let mut state = self.state();
        self.send(&state, &ToSimulator::Join(preferences));
        let (roster, measures_compute) = match self.receive() {
            ToRank::Start { roster, measures_compute } => (Arc::new(roster), measures_compute),
            ToRank::End(Err(error)) => {
                return state.outcome.insert(Err(error)).clone().map(|()| None);
            }
            _ => return Ok(None),
        };
        let map = |descriptor| {
            let file =
                sys::inherited(descriptor, None).ok_or_else(|| setup("it has been closed"))?;
            Arena::map(std::os::fd::AsFd::as_fd(&file)).map_err(setup)
        };
        state.mailbox.arena = self.arena.map(map).transpose()?;
        (state.has_turn, state.host_name) = (true, Some(roster.host(number).name.clone()));
        state.time.begin(measures_compute);
        drop(state);
        let links = Links::over(Endpoint(self.clone()), number, roster.size());
        let rank = Rank::taking_turns(roster, links, self.clone())?;
        self.rank.get_or_init(|| Arc::downgrade(&rank));
        Ok(Some(rank))
    }

    /// Takes the next turn, if the simulator has given it.
    pub(super) fn look_for_turn(&self, state: &mut State) {
        let mut socket = [PollFd::new(&self.socket, PollFlags::IN)];
        let is_expected = !state.has_turn && !state.is_surveyed && state.outcome.is_none();
        if !is_expected || rustix::event::poll(&mut socket, Some(&Timespec::default())) != Ok(1) {
            return;
        }
        let message = self.receive();
        state.confinement = None;
        match message {
            ToRank::Turn(turn) => {
                (state.has_turn, state.simulator_core) = (true, turn.core);
                state.mailbox.deliver(turn.arrived, turn.departed);
                state.time.advance(turn.now, &turn.alarms);
            }
            ToRank::End(outcome) => {
                state.outcome = Some(outcome);
                state.time.ring_all();
                state.leaver.take().into_iter().for_each(Waker::wake);
            }
            _ => state.is_surveyed = true,
        }
        // The thread that watches the socket may have missed the message, and must end the turn.
        self.wake_drivers();
    }

    /// Has a driver that sleeps in another task see whether the turn should end.
    pub(super) fn wake_drivers(&self) {
        self.rank.get().and_then(Weak::upgrade).inspect(|rank| rank.progress_in_background());
    }

    pub(crate) fn host_name(&self) -> Option<String> {
        self.state().host_name.clone()
    }

    pub(crate) fn set_crash_hint(&self, hint: &str) {
        self.send(&self.state(), &ToSimulator::CrashHint(hint.to_owned()));
    }

    /// Fails the job, unless it has failed already.
    pub(crate) fn fail(&self, error: &Error, status: u8) {
        let state = self.state();
        if self.version != VERSION {
            print_error(error);
        } else if !matches!(state.outcome, Some(Err(_))) {
            self.send(&state, &ToSimulator::Failed(error.clone(), status));
        }
    }
}

impl Turns for Process {
    fn end(&self, rank: &Rank) -> bool {
        // A rank that waits for something real, such as a file, keeps its turn: that takes no
        // simulated time. A face blocks only for the runtime.
        let has_requests = rank.engine().pending_count() > 0 || rank.tasks.any_unfinished();
        let mut state = self.state();
        if let Some(Err(error)) = state.outcome.clone().filter(|_| !rank.has_failed()) {
            drop(state);
            rank.fail(error);
            return false;
        } else if state.is_surveyed {
            let has_finished = state.is_leaving;
            drop(state);
            let status = Box::new(Status { has_finished, ..rank.full_status(&rank.engine()) });
            let mut state = self.state();
            if std::mem::take(&mut state.is_surveyed) {
                self.send(&state, &ToSimulator::Status(status));
            }
            return true;
        }
        let is_waiting =
            has_requests || rank.face.get().is_some() || state.is_leaving || state.time.has_alarm();
        if !state.has_turn || !is_waiting {
            return true;
        }
        let is_alone =
            || gettid() == getpid() && sys::thread_count() == Some(1 + sys::own_threads());
        let has_threads = !((rank.face().has_one_caller)() || is_alone());
        if has_threads
            && state.held_since.get_or_insert_with(Instant::now).elapsed() < THREAD_PATIENCE
            && sys::does_another_thread_run()
        {
            drop(state);
            std::thread::yield_now();
            return false;
        }
        state.charge_processor_time();
        state.mailbox.free_read_blocks();
        (state.has_turn, state.held_since) = (false, None);
        state.confinement = state.simulator_core.filter(|_| !has_threads).and_then(Confinement::to);
        let actions = std::mem::take(&mut state.actions);
        self.send(&state, &ToSimulator::Waiting { actions, has_threads });
        true
    }

    fn begin_leaving(&self) {
        self.state().is_leaving = true;
        self.wake_drivers();
    }
}

impl Supervisor for Process {
    fn report(&self, error: &Error) {
        self.fail(error, 1);
    }

    fn report_panic(&self, error: &Error) {
        self.fail(error, PANIC_STATUS);
    }

    fn link_lost(&self, peer: usize, cause: &str) {
        self.report(&Error::Lost(Report::new(format!("the link to rank {peer} failed: {cause}"))));
    }

    fn emit(&self, topic: &str, data: Vec<u8>) {
        let state = self.state();
        if !matches!(state.outcome, Some(Err(_))) {
            self.send(&state, &ToSimulator::Emit(topic.to_owned(), data.into()));
        }
    }

    fn leave(&self) -> BoxFuture<Result<()>> {
        self.state().actions.push(Action::Finish);
        self.wake_drivers();
        Box::pin(poll_fn(|cx| {
            let mut state = process().expect("this is that process").state();
            state.leaver = Some(cx.waker().clone());
            state.outcome.clone().map_or(Poll::Pending, Poll::Ready)
        }))
    }
}
