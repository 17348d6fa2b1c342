//! One host's login, from starting it to its end.

pub(crate) mod advice;
mod bootstrap;
mod route;

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use humantime::format_duration;
use indicatif::ProgressBar;
use rustix::process::{Pid, Signal, kill_process_group};
use superstep_hostfiles::Host;
use tokio::io::{AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{Sender, UnboundedReceiver};
use tokio::time::timeout;

pub(crate) use self::bootstrap::AgentSource;
use self::bootstrap::{Bootstrap, Stumble};
pub(crate) use self::route::Route;
use crate::channel::{self, Break, Incoming};
use crate::wire::{FromAgent, ToAgent};

/// How much of a login's stderr is kept, from the end, to explain a failure.
const EVIDENCE: usize = 2048;

/// How long a login that is ending gets before it is made to.
const PARTING: Duration = Duration::from_millis(300);

/// What happens on a host. All but `Message` are final.
pub(crate) enum Event {
    Message(FromAgent),
    /// The agent has finished, and its processes are gone.
    Closed,
    /// The agent could not do as it was told, and why.
    Failed(String),
    /// The login failed or was lost, and why.
    Broken(String),
}

/// What all of a job's logins share.
pub(crate) struct Terms {
    pub agent: AgentSource,
    pub host_timeout: Duration,
    /// Bounds the logins that are under way.
    pub turns: Semaphore,
    /// Counts the bytes copied to hosts.
    pub progress: ProgressBar,
}

pub(crate) struct Login {
    pub index: usize,
    pub host: Host,
    pub route: Route,
    pub terms: Rc<Terms>,
    pub events: Sender<(usize, Event)>,
}

/// A login's process. Dropping it ends the process, so that abandoning a login leaves nothing.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        // There is an id only until the process has been reaped, so it cannot be another's.
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process_group(leader, Signal::TERM);
            let _ = kill_process_group(leader, Signal::CONT);
        }
    }
}

/// Why a conversation ended before the agent was done.
enum Fault {
    Login(Stumble),
    Channel(Break),
}

impl Login {
    pub async fn run(self, orders: UnboundedReceiver<ToAgent>) {
        let last = self.attend(orders).await.unwrap_or_else(Event::Broken);
        let _ = self.events.send((self.index, last)).await;
    }

    async fn attend(&self, orders: UnboundedReceiver<ToAgent>) -> Result<Event, String> {
        let turn = self.terms.turns.acquire().await;
        let command = self.route.command(&self.host, self.terms.host_timeout);
        let mut process =
            Process(command.and_then(|mut command| command.spawn()).map_err(|error| {
                match self.route {
                    Route::Direct => format!("cannot start an agent: {error}"),
                    _ => format!(
                        "cannot run {}: {error}\nInstall it, or name a remote shell with --rsh.",
                        self.route.name()
                    ),
                }
            })?);
        let child = &mut process.0;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("a route pipes all three");
        };
        let evidence = RefCell::new(Vec::new());
        let mut gather = std::pin::pin!(gather(stderr, &evidence));
        let conversation = async {
            let mut stdout = BufReader::new(stdout);
            self.bootstrap(&mut stdout, &mut stdin).await.map_err(Fault::Login)?;
            drop(turn);
            self.relay(stdout, stdin, orders).await
        };
        let outcome = tokio::select! {
            outcome = conversation => outcome,
            never = &mut gather => match never {},
        };
        if !matches!(outcome, Err(Fault::Channel(Break::Silent))) {
            tokio::select! {
                biased;
                never = &mut gather => match never {},
                _ = timeout(PARTING, child.wait()) => {}
            }
        }
        outcome.map_err(|fault| self.explain(fault, &String::from_utf8_lossy(&evidence.borrow())))
    }

    async fn bootstrap(
        &self,
        reader: &mut BufReader<ChildStdout>,
        writer: &mut ChildStdin,
    ) -> Result<(), Stumble> {
        let mut bootstrap = Bootstrap { reader, writer, host_timeout: self.terms.host_timeout };
        match self.route {
            Route::Direct => bootstrap.greet().await,
            _ => bootstrap.install(&self.terms.agent, &self.terms.progress).await,
        }
    }

    async fn relay(
        &self,
        stdout: BufReader<ChildStdout>,
        stdin: ChildStdin,
        orders: UnboundedReceiver<ToAgent>,
    ) -> Result<Event, Fault> {
        let mut incoming = Incoming::new(stdout, self.terms.host_timeout);
        let receive = async {
            loop {
                match incoming.next().await.map_err(Fault::Channel)? {
                    FromAgent::Done => return Ok(Event::Closed),
                    FromAgent::Failed(cause) => return Ok(Event::Failed(cause)),
                    message => drop(self.events.send((self.index, Event::Message(message))).await),
                }
            }
        };
        let mut receive = std::pin::pin!(receive);
        tokio::select! {
            outcome = &mut receive => outcome,
            sent = channel::transmit(stdin, orders, self.terms.host_timeout) => match sent {
                Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(Fault::Channel(Break::Garbled(error))),
                // The agent's last words may still be on their way.
                _ => receive.await,
            },
        }
    }

    fn explain(&self, fault: Fault, stderr: &str) -> String {
        let cause = match fault {
            Fault::Login(_) if self.route == Route::Direct => "the agent did not start".to_owned(),
            Fault::Login(stumble) => return advice::explain(&stumble, &self.host.name, stderr),
            Fault::Channel(Break::Silent) => {
                format!(
                    "it has been silent for {} (--host-timeout)",
                    format_duration(self.terms.host_timeout)
                )
            }
            Fault::Channel(Break::Closed) => "the connection to its agent ended".to_owned(),
            Fault::Channel(Break::Garbled(error)) => {
                format!("the connection to its agent is unusable: {error}")
            }
        };
        advice::with_evidence(&cause, stderr, "")
    }
}

/// Keeps the end of what the login writes to stderr.
async fn gather(mut stderr: ChildStderr, evidence: &RefCell<Vec<u8>>) -> Infallible {
    let mut buffer = [0; EVIDENCE];
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        let mut evidence = evidence.borrow_mut();
        evidence.extend(&buffer[..length]);
        let excess = evidence.len().saturating_sub(EVIDENCE);
        evidence.drain(..excess);
    }
    std::future::pending().await
}
