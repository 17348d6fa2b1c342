//! The logins to all of a job's hosts.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::rc::Rc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use superstep_hostfiles::Host;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{Receiver, Sender, UnboundedSender, channel, unbounded_channel};
use tokio::task::JoinHandle;

use crate::ending::Ending;
use crate::hosts::Hosts;
use crate::login::{AgentSource, Event, Login, Route, Terms};
use crate::luggage::Parcel;
use crate::wire::{FromAgent, Greeting, ToAgent};

/// Logins under way at a time. Key exchanges cost the launcher's machine CPU, and ssh-agent serves
/// one at a time.
const LOGINS_AT_ONCE: usize = 32;

/// A copy that is over sooner than this shows no progress bar.
const LONG_COPY: Duration = Duration::from_millis(500);

pub(crate) struct Fleet {
    pub members: Vec<Member>,
    /// For each login ever begun, its place in `members`, unless it has been dismissed.
    places: Vec<Option<usize>>,
    terms: Rc<Terms>,
    /// The files that agents may fetch.
    parcels: Vec<Parcel>,
    events: Receiver<(usize, Event)>,
    sender: Sender<(usize, Event)>,
    began: Instant,
}

pub(crate) struct Member {
    pub host: Host,
    pub route: Route,
    pub greeting: Option<Greeting>,
    /// Whether more events will come.
    pub is_open: bool,
    login: usize,
    orders: UnboundedSender<ToAgent>,
    task: JoinHandle<()>,
}

impl Drop for Member {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Fleet {
    pub fn new(agent: AgentSource, parcels: Vec<Parcel>, host_timeout: Duration) -> Fleet {
        let style = ProgressStyle::with_template(
            "bsprun: copying to the hosts {wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}",
        );
        let progress = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden());
        progress.set_style(style.expect("the template is well formed"));
        let terms =
            Rc::new(Terms { agent, host_timeout, turns: Semaphore::new(LOGINS_AT_ONCE), progress });
        let (sender, events) = channel(64);
        Fleet {
            members: Vec::new(),
            places: Vec::new(),
            terms,
            parcels,
            events,
            sender,
            began: Instant::now(),
        }
    }

    /// Makes `wanted` the members, in that order: logs in to the new ones and drops the others.
    pub fn muster(&mut self, wanted: &[Host], hosts: &Hosts) {
        let mut present: HashMap<String, Member> =
            self.members.drain(..).map(|member| (member.host.name.clone(), member)).collect();
        self.places.fill(None);
        for host in wanted {
            let member =
                present.remove(&host.name).unwrap_or_else(|| self.log_in(host, hosts.route(host)));
            self.places[member.login] = Some(self.members.len());
            self.members.push(member);
        }
    }

    fn log_in(&mut self, host: &Host, route: Route) -> Member {
        let (orders, queue) = unbounded_channel();
        let index = self.places.len();
        self.places.push(None);
        let (terms, events) = (self.terms.clone(), self.sender.clone());
        let login = Login { index, host: host.clone(), route: route.clone(), terms, events };
        let task = tokio::task::spawn_local(login.run(queue));
        Member {
            host: host.clone(),
            route,
            greeting: None,
            is_open: true,
            login: index,
            orders,
            task,
        }
    }

    pub fn parcels(&self) -> &[Parcel] {
        &self.parcels
    }

    /// Queues an order, even for a host that has yet to answer.
    pub fn send(&self, member: usize, order: ToAgent) {
        // If the login has ended, its last event says why.
        let _ = self.members[member].orders.send(order);
    }

    pub fn send_all(&self, order: &ToAgent) {
        (0..self.members.len()).for_each(|member| self.send(member, order.clone()));
    }

    pub fn any_open(&self) -> bool {
        self.members.iter().any(|member| member.is_open)
    }

    /// The next event, and its member. Requests for files are answered here. Cancel safe.
    pub async fn next(&mut self) -> (usize, Event) {
        loop {
            let (login, event) = self.events.recv().await.expect("the fleet holds a sender");
            let Some(index) = self.places[login].filter(|&index| self.members[index].is_open)
            else {
                continue;
            };
            let event = match event {
                Event::Message(FromAgent::Fetch { file, offset }) => {
                    match self.serve(index, file, offset) {
                        Ok(()) => continue,
                        Err(error) => Event::Failed(error.to_string()),
                    }
                }
                event => event,
            };
            let member = &mut self.members[index];
            match &event {
                Event::Message(FromAgent::Hello(greeting)) => {
                    member.greeting = Some(greeting.clone())
                }
                Event::Message(_) => {}
                _ => member.is_open = false,
            }
            return (index, event);
        }
    }

    fn serve(&self, member: usize, file: usize, offset: u64) -> io::Result<()> {
        let parcel = self.parcels.get(file).ok_or(io::ErrorKind::InvalidInput)?;
        let piece = parcel.piece(offset)?;
        if offset == 0 {
            self.terms.progress.inc_length(parcel.content.length);
        }
        self.terms.progress.inc(piece.len() as u64);
        self.send(member, ToAgent::Piece(piece));
        Ok(())
    }

    /// Shows a progress bar on a terminal once copying has gone on for a while. Call it now and then.
    pub fn show_progress(&self) {
        let progress = &self.terms.progress;
        let is_copying = progress.length().is_some_and(|length| progress.position() < length);
        if is_copying
            && progress.is_hidden()
            && self.began.elapsed() > LONG_COPY
            && io::stderr().is_terminal()
        {
            progress.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    /// Removes the progress bar, and returns how many bytes were copied.
    pub fn end_progress(&self) -> u64 {
        let copied = self.terms.progress.position();
        self.terms.progress.finish_and_clear();
        copied
    }

    /// The ending for a member that broke before its ranks started.
    pub fn unstartable(&self, member: usize, cause: &str) -> Ending {
        Ending::host(format!("cannot start on {}: {cause}", self.members[member].host.name))
    }
}
