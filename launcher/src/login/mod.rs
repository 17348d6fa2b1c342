//! One host's login, from starting it to its end.

pub(crate) mod advice;
mod agent_image;
mod bootstrap;
mod method;
mod shell;
pub(crate) mod slurm;
mod throttle;

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::io;
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use humantime::format_duration;
use indicatif::ProgressBar;
use rustix::process::{Pid, Signal, kill_process_group};
use superstep_hostfiles::Host;
use tokio::io::{AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::mpsc::{Sender, UnboundedReceiver};
use tokio::time::timeout;

pub(crate) use self::agent_image::{AgentImage, AgentSource};
use self::bootstrap::{Bootstrap, LoginError};
pub(crate) use self::method::LoginMethod;
pub(crate) use self::shell::RemoteShell;
use self::shell::Route;
pub(crate) use self::throttle::Throttle;
use self::throttle::Turn;
use crate::channel::{self, ChannelReader, ReadError, SharedTimer};
use crate::detach;
use crate::wire::{FromAgent, ToAgent};

/// How much of a login's stderr is kept, from the end, to explain a failure.
const STDERR_TAIL: usize = 2048;

/// How long a login that is ending gets to exit before it is sent SIGTERM.
const EXIT_GRACE: Duration = Duration::from_millis(300);

/// A login that a busy server turns away is tried again after this long, then twice as long, and so on.
const FIRST_RETRY: Duration = Duration::from_millis(50);
const MOST_RETRIES: u32 = 7;

/// What happens on a host. All but `Message` are final.
pub(crate) enum LoginEvent {
    Message(FromAgent),
    /// The agent has finished, and its processes are gone.
    Closed,
    /// The agent could not do as it was told, and why.
    Failed(String),
    /// The login failed or was lost, and why.
    Broken(String),
}

/// What all of a job's logins share.
pub(crate) struct LoginShared {
    pub agent: AgentSource,
    pub host_timeout: Duration,
    pub throttle: Throttle,
    /// Counts the bytes copied to hosts.
    pub progress: ProgressBar,
    /// What those bytes have taken on the logins.
    pub sent: Cell<u64>,
}

pub(crate) struct Login {
    pub index: usize,
    pub host: Host,
    pub method: LoginMethod,
    pub shared: Rc<LoginShared>,
    pub silence: SharedTimer,
    pub events: Sender<(usize, LoginEvent)>,
}

/// A login's process. Dropping it ends the process, so that abandoning a login leaves nothing.
struct LoginProcess(Child);

impl Drop for LoginProcess {
    fn drop(&mut self) {
        // There is an id only until the process has been reaped, so it cannot be another's.
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process_group(leader, Signal::TERM);
            let _ = kill_process_group(leader, Signal::CONT);
        }
    }
}

/// Why a connection ended before the agent was done.
enum ConnectionError {
    Login(LoginError),
    Channel(ReadError),
}

impl Login {
    pub async fn run(self, requests: UnboundedReceiver<ToAgent>) {
        let last = self.connect(requests).await.unwrap_or_else(LoginEvent::Broken);
        let _ = self.events.send((self.index, last)).await;
    }

    async fn connect(&self, requests: UnboundedReceiver<ToAgent>) -> Result<LoginEvent, String> {
        let mut requests = Some(requests);
        let (mut retries, mut knows_remote_command) = (0, true);
        loop {
            let mut turn = Some(self.shared.throttle.turn().await);
            let route = match &self.method {
                LoginMethod::Shell(shell) => {
                    let route = timeout(self.shared.host_timeout, shell.route(&self.host));
                    route.await.unwrap_or_default()
                }
                _ => Route::default(),
            };
            let process = self.spawn(&route, knows_remote_command).await.map_err(
                |error| match self.method {
                    LoginMethod::Direct => format!("cannot start an agent: {error}"),
                    _ => format!(
                        "cannot run {}: {error}\nInstall it, or name a remote shell with --rsh.",
                        self.method.name()
                    ),
                },
            )?;
            let (error, stderr) = match self.attempt(process, &mut turn, &mut requests).await {
                Ok(event) => return Ok(event),
                Err(failure) => failure,
            };
            let is_refused = matches!(error, ConnectionError::Login(LoginError::Refused));
            if is_refused && knows_remote_command && advice::lacks_remote_command(&stderr) {
                knows_remote_command = false;
            } else if is_refused && retries < MOST_RETRIES && advice::is_turned_away(&stderr) {
                self.shared.throttle.back_off();
                drop(turn);
                tokio::time::sleep(FIRST_RETRY * 2u32.pow(retries)).await;
                retries += 1;
            } else {
                return Err(self.explain(error, &route, &stderr));
            }
        }
    }

    async fn spawn(&self, route: &Route, knows_remote_command: bool) -> io::Result<LoginProcess> {
        let host_timeout = self.shared.host_timeout;
        let mut command = match &self.method {
            LoginMethod::Direct => method::direct(host_timeout)?,
            LoginMethod::Shell(shell) => {
                shell.command(&self.host, route, host_timeout, knows_remote_command)
            }
            LoginMethod::Srun => slurm::srun(&self.host, host_timeout).await,
        };
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        detach::from_terminal(&mut command);
        command.spawn().map(LoginProcess)
    }

    /// Takes `turn` and `requests` once the agent is up. An error comes with the login's stderr.
    async fn attempt(
        &self,
        mut process: LoginProcess,
        turn: &mut Option<Turn<'_>>,
        requests: &mut Option<UnboundedReceiver<ToAgent>>,
    ) -> Result<LoginEvent, (ConnectionError, String)> {
        let child = &mut process.0;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("every login method pipes all three");
        };
        let stderr_tail = RefCell::new(Vec::new());
        let mut keep_tail = std::pin::pin!(keep_tail(stderr, &stderr_tail));
        let connection = async {
            let mut stdout = BufReader::new(stdout);
            self.bootstrap(&mut stdout, &mut stdin).await.map_err(ConnectionError::Login)?;
            *turn = None;
            let requests = requests.take().expect("no login is tried again after this");
            self.relay(stdout, stdin, requests).await
        };
        let outcome = tokio::select! {
            outcome = connection => outcome,
            never = &mut keep_tail => match never {},
        };
        if !matches!(outcome, Err(ConnectionError::Channel(ReadError::Silent))) {
            tokio::select! {
                biased;
                never = &mut keep_tail => match never {},
                _ = timeout(EXIT_GRACE, child.wait()) => {}
            }
        }
        outcome
            .map_err(|error| (error, String::from_utf8_lossy(&stderr_tail.borrow()).into_owned()))
    }

    async fn bootstrap(
        &self,
        reader: &mut BufReader<ChildStdout>,
        writer: &mut ChildStdin,
    ) -> Result<(), LoginError> {
        let mut bootstrap = Bootstrap { reader, writer, shared: &self.shared };
        match &self.method {
            LoginMethod::Direct => bootstrap.await_agent().await,
            LoginMethod::Shell(shell) => bootstrap.install(shell.is_plain).await,
            LoginMethod::Srun => bootstrap.install(false).await,
        }
    }

    async fn relay(
        &self,
        stdout: BufReader<ChildStdout>,
        stdin: ChildStdin,
        requests: UnboundedReceiver<ToAgent>,
    ) -> Result<LoginEvent, ConnectionError> {
        let mut incoming =
            ChannelReader::new(stdout, self.shared.host_timeout, self.silence.clone());
        let receive = async {
            loop {
                match incoming.next().await.map_err(ConnectionError::Channel)? {
                    FromAgent::Done => return Ok(LoginEvent::Closed),
                    FromAgent::Failed(cause) => return Ok(LoginEvent::Failed(cause)),
                    message => {
                        let _ = self.events.send((self.index, LoginEvent::Message(message))).await;
                    }
                }
            }
        };
        let mut receive = std::pin::pin!(receive);
        tokio::select! {
            outcome = &mut receive => outcome,
            sent = channel::transmit(stdin, requests, self.shared.host_timeout) => match sent {
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(ConnectionError::Channel(ReadError::Malformed(error))),
                // The agent's last messages may still be on their way.
                _ => receive.await,
            },
        }
    }

    fn explain(&self, error: ConnectionError, route: &Route, stderr: &str) -> String {
        let cause = match error {
            ConnectionError::Login(_) if self.method == LoginMethod::Direct => {
                "the agent did not start".to_owned()
            }
            ConnectionError::Login(error) => {
                return advice::explain(&error, &self.host.name, route, stderr);
            }
            ConnectionError::Channel(ReadError::Silent) => {
                format!(
                    "it has been silent for {} (--host-timeout)",
                    format_duration(self.shared.host_timeout)
                )
            }
            ConnectionError::Channel(ReadError::Closed) => {
                "the connection to its agent ended".to_owned()
            }
            ConnectionError::Channel(ReadError::Malformed(error)) => {
                format!("the connection to its agent is unusable: {error}")
            }
        };
        advice::with_stderr(&cause, stderr, "")
    }
}

/// Keeps the end of what the login writes to stderr.
async fn keep_tail(mut stderr: ChildStderr, stderr_tail: &RefCell<Vec<u8>>) -> Infallible {
    let mut buffer = [0; STDERR_TAIL];
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        let mut stderr_tail = stderr_tail.borrow_mut();
        stderr_tail.extend(&buffer[..length]);
        let excess = stderr_tail.len().saturating_sub(STDERR_TAIL);
        stderr_tail.drain(..excess);
    }
    std::future::pending().await
}
