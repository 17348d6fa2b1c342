//! The launcher's connections to the agents of all of a job's hosts.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::rc::Rc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use superstep_hostfiles::Host;
use tokio::sync::mpsc::{Receiver, Sender, UnboundedSender, channel, unbounded_channel};
use tokio::task::JoinHandle;

use crate::channel::{SharedTimer, shared_timer};
use crate::exit_reason::ExitReason;
use crate::hosts::Hosts;
use crate::login::{AgentSource, Login, LoginEvent, LoginMethod, LoginShared, Throttle};
use crate::staging::Catalog;
use crate::staging::parcel::ParcelSource;
use crate::wire::{CHUNK_SIZE, FromAgent, HostInfo, Parcel, ToAgent};

/// A copy that is over sooner than this shows no progress bar.
const LONG_COPY: Duration = Duration::from_millis(500);

pub(crate) struct AgentPool {
    pub agents: Vec<AgentHandle>,
    /// For each login ever begun, its index in `agents`, or `None` if its host has been dropped.
    index_of_login: Vec<Option<usize>>,
    shared: Rc<LoginShared>,
    catalog: Rc<Catalog>,
    events: Receiver<(usize, LoginEvent)>,
    sender: Sender<(usize, LoginEvent)>,
    began: Instant,
}

pub(crate) struct AgentHandle {
    pub host: Host,
    pub method: LoginMethod,
    pub host_info: Option<HostInfo>,
    /// Whether more events will come.
    pub is_open: bool,
    pub silence: SharedTimer,
    /// The files that the job's arguments name, and that this host lacks.
    pub absent: Vec<OsString>,
    /// The parcel that it is taking, and whether it has asked for any of it over its login.
    parcel: Option<(Rc<ParcelSource>, bool)>,
    login: usize,
    requests: UnboundedSender<ToAgent>,
    task: JoinHandle<()>,
}

impl Drop for AgentHandle {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl AgentPool {
    pub fn new(agent: AgentSource, catalog: Catalog, host_timeout: Duration) -> AgentPool {
        let style = ProgressStyle::with_template(
            "bsprun: copying to the hosts {wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}",
        );
        let progress = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden());
        progress.set_style(style.expect("the template is well formed"));
        let shared = Rc::new(LoginShared {
            agent,
            host_timeout,
            throttle: Throttle::new(),
            progress,
            sent: 0.into(),
        });
        let (sender, events) = channel(64);
        AgentPool {
            agents: Vec::new(),
            index_of_login: Vec::new(),
            shared,
            catalog: Rc::new(catalog),
            events,
            sender,
            began: Instant::now(),
        }
    }

    /// Makes `wanted` the pool's hosts, in that order: logs in to the new ones and drops the others.
    pub fn set_hosts(&mut self, wanted: &[Host], hosts: &Hosts) {
        let mut present: HashMap<String, AgentHandle> =
            self.agents.drain(..).map(|agent| (agent.host.name.clone(), agent)).collect();
        self.index_of_login.fill(None);
        for host in wanted {
            let agent = present
                .remove(&host.name)
                .unwrap_or_else(|| self.log_in(host, hosts.login_method(host)));
            self.index_of_login[agent.login] = Some(self.agents.len());
            self.agents.push(agent);
        }
    }

    fn log_in(&mut self, host: &Host, method: LoginMethod) -> AgentHandle {
        let (requests, queue) = unbounded_channel();
        let index = self.index_of_login.len();
        self.index_of_login.push(None);
        let shared = self.shared.clone();
        let events = self.sender.clone();
        let silence = shared_timer(shared.host_timeout);
        let login = Login {
            index,
            host: host.clone(),
            method: method.clone(),
            shared,
            silence: silence.clone(),
            events,
        };
        let task = tokio::task::spawn_local(login.run(queue));
        AgentHandle {
            host: host.clone(),
            method,
            host_info: None,
            is_open: true,
            silence,
            absent: Vec::new(),
            parcel: None,
            login: index,
            requests,
            task,
        }
    }

    pub fn catalog(&self) -> Rc<Catalog> {
        self.catalog.clone()
    }

    /// Has an agent take a parcel, whose chunks it may then ask for.
    pub fn send_parcel(&mut self, agent: usize, parcel: Parcel, source: Rc<ParcelSource>) {
        self.agents[agent].parcel = Some((source, false));
        self.send(agent, ToAgent::Receive(parcel));
    }

    /// Queues a request, even for a host that has yet to answer.
    pub fn send(&self, agent: usize, request: ToAgent) {
        // If the login has ended, its last event says why.
        let _ = self.agents[agent].requests.send(request);
    }

    pub fn send_all(&self, request: &ToAgent) {
        for agent in 0..self.agents.len() {
            self.send(agent, request.clone());
        }
    }

    /// Those from which more events will come.
    pub fn open_agents(&self) -> Vec<usize> {
        (0..self.agents.len()).filter(|&agent| self.agents[agent].is_open).collect()
    }

    /// Ends all logins without waiting for their agents.
    pub fn abandon(&mut self) {
        for agent in &mut self.agents {
            agent.task.abort();
            agent.is_open = false;
        }
    }

    /// The index of an agent, and its next event. Requests for chunks are answered here. Cancel safe.
    pub async fn next(&mut self) -> (usize, LoginEvent) {
        loop {
            let (login, event) = self.events.recv().await.expect("the pool holds a sender");
            let Some(index) =
                self.index_of_login[login].filter(|&index| self.agents[index].is_open)
            else {
                continue;
            };
            let event = match event {
                LoginEvent::Message(FromAgent::SendChunk(number)) => {
                    match self.serve(index, number) {
                        Ok(()) => continue,
                        Err(error) => LoginEvent::Failed(error.to_string()),
                    }
                }
                event => event,
            };
            let agent = &mut self.agents[index];
            match &event {
                LoginEvent::Message(FromAgent::Hello(host_info)) => {
                    agent.host_info = Some(host_info.clone())
                }
                LoginEvent::Message(_) => {}
                _ => agent.is_open = false,
            }
            return (index, event);
        }
    }

    fn serve(&mut self, agent: usize, number: u64) -> io::Result<()> {
        let parcel = self.agents[agent].parcel.as_mut();
        let (source, has_begun) = parcel.ok_or(io::ErrorKind::InvalidInput)?;
        let (chunk, left) = (source.chunk(number, &self.catalog)?, source.bytes_from(number));
        if !std::mem::replace(has_begun, true) {
            self.shared.progress.inc_length(left);
        }
        self.shared.progress.inc(left.min(CHUNK_SIZE));
        self.shared.sent.update(|sent| sent + chunk.len() as u64 - 1);
        self.send(agent, ToAgent::Chunk(chunk));
        Ok(())
    }

    /// Shows a progress bar on a terminal once copying has gone on for a while. Call it now and then.
    pub fn show_progress(&self) {
        let progress = &self.shared.progress;
        let is_copying = progress.length().is_some_and(|length| progress.position() < length);
        if is_copying
            && progress.is_hidden()
            && self.began.elapsed() > LONG_COPY
            && io::stderr().is_terminal()
        {
            progress.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    /// Removes the progress bar, and returns how many bytes of files have gone over the logins.
    pub fn end_progress(&self) -> u64 {
        self.shared.progress.finish_and_clear();
        self.shared.sent.get()
    }

    /// The exit reason for a host that failed before its ranks started.
    pub fn start_failure(&self, agent: usize, cause: &str) -> ExitReason {
        ExitReason::host(format!("cannot start on {}: {cause}", self.agents[agent].host.name))
    }
}
