//! A running job: relaying between the agents, the coordinator and the console, until it ends.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use superstep_runtime::Error;
use superstep_runtime::raw::ProfileWriter;
use superstep_runtime::raw::control::{Action, Coordinator, Recipient};
use tokio::time::Instant;

use crate::console::Input;
use crate::ending::Ending;
use crate::fleet::Fleet;
use crate::launch::Emitted;
use crate::login::{Event, Route, advice};
use crate::signals::{self, Wish};
use crate::startup::{Context, until};
use crate::wire::{Forwarded, FromAgent, OUTPUT_WINDOW, Output, Stream, ToAgent};

/// After a failure, how long ranks get to end by themselves, and then how long after SIGTERM.
const FAILURE_GRACE: Duration = Duration::from_millis(250);

/// How long ranks get to act on a signal that ends the job.
const SIGNAL_GRACE: Duration = Duration::from_secs(2);

/// How long the order to suspend gets to leave, before the launcher stops itself.
const SUSPEND_DELAY: Duration = Duration::from_millis(100);

pub(crate) struct Supervisor<'a, 'b> {
    context: &'a mut Context<'b>,
    fleet: Fleet,
    coordinator: Coordinator,
    host_of: &'a [usize],
    input: Option<Input>,
    profile: ProfileWriter,
    emitted: Emitted<'a>,
    /// For each host, output that is written and not yet credited.
    earned: Vec<usize>,
    /// Where the coordinator's clock starts.
    epoch: Instant,
    deadline: Option<Instant>,
    suspend_at: Option<Instant>,
    /// The first reason to end, and the rank that it blames.
    ending: Option<(Ending, Option<usize>)>,
    /// Orders that are due, once the job is ending.
    schedule: VecDeque<(Instant, ToAgent)>,
    stopped: bool,
    /// Ranks that have written to stderr, and those where it was the dynamic loader.
    heard: HashSet<usize>,
    unloadable: HashSet<usize>,
}

impl<'a, 'b> Supervisor<'a, 'b> {
    pub fn new(
        context: &'a mut Context<'b>,
        fleet: Fleet,
        coordinator: Coordinator,
        host_of: &'a [usize],
        input: Option<Input>,
        profile: ProfileWriter,
        emitted: Emitted<'a>,
    ) -> Self {
        Supervisor {
            earned: vec![0; fleet.members.len()],
            deadline: context.deadline(),
            context,
            fleet,
            coordinator,
            host_of,
            input,
            profile,
            emitted,
            epoch: Instant::now(),
            suspend_at: None,
            ending: None,
            schedule: VecDeque::new(),
            stopped: false,
            heard: HashSet::new(),
            unloadable: HashSet::new(),
        }
    }

    /// Returns when every host has finished or is lost.
    pub async fn run(mut self) -> Result<(), Ending> {
        while self.fleet.any_open() {
            let tick =
                self.epoch.checked_add(self.coordinator.deadline()).filter(|_| !self.stopped);
            let due = self.schedule.front().map(|due| due.0);
            tokio::select! {
                (host, event) = self.fleet.next() => self.on_event(host, event),
                written = self.context.console.written() => match written {
                    Ok(credit) => credit.into_iter().for_each(|(host, amount)| self.credit(host, amount)),
                    Err(ending) => self.end(ending, None, Duration::ZERO),
                },
                Some(piece) = async { self.input.as_mut()?.next().await } => match piece {
                    Ok(piece) => {
                        self.context.console.typed(&piece);
                        self.fleet.send(self.host_of[0], ToAgent::Input(piece));
                    }
                    Err(error) => self.end(Ending { status: 1, message: format!("cannot read stdin: {error}") }, None, Duration::ZERO),
                },
                wish = self.context.signals.next() => match wish {
                    Wish::End(_) if self.stopped && self.ending.is_some() => break,
                    wish => self.on_signal(wish),
                },
                () = until(tick) => self.coordinator.tick(self.now()),
                () = until(self.deadline), if !self.stopped => {
                    self.deadline = None;
                    self.coordinator.time_out(self.now(), self.context.options.timeout.unwrap_or_default());
                }
                () = until(due) => match self.schedule.pop_front() {
                    Some((_, ToAgent::Stop)) | None => self.stop(),
                    Some((_, order)) => self.fleet.send_all(&order),
                },
                () = until(self.suspend_at) => self.suspend(),
            }
            while let Some(action) = self.coordinator.poll() {
                self.act(action);
            }
            if self.coordinator.is_over() {
                self.stop();
            }
        }
        self.verdict().map_or(Ok(()), Err)
    }

    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn on_event(&mut self, host: usize, event: Event) {
        let is_here = |rank: usize| self.host_of.get(rank) == Some(&host);
        match event {
            Event::Message(FromAgent::Control(rank, up)) if is_here(rank) => {
                self.coordinator.receive(self.now(), rank, up)
            }
            Event::Message(FromAgent::Exited(rank, exit)) if is_here(rank) => {
                self.coordinator.exited(self.now(), rank, exit)
            }
            Event::Message(FromAgent::Output(outputs))
                if outputs.iter().all(|output| is_here(output.rank)) =>
            {
                outputs.iter().for_each(|output| self.overhear(output));
                self.context.console.show(host, outputs);
            }
            Event::Message(FromAgent::InputTaken) => self.input.iter().for_each(Input::taken),
            Event::Message(_) | Event::Closed => {}
            Event::Failed(cause) => self.lose(self.fleet.unstartable(host, &cause)),
            Event::Broken(cause) => self.lose(Ending::host(format!(
                "lost {}: {cause}",
                self.fleet.members[host].host.name
            ))),
        }
    }

    fn overhear(&mut self, output: &Output) {
        if output.stream == Stream::Err
            && self.heard.insert(output.rank)
            && advice::is_loader_complaint(&String::from_utf8_lossy(&output.bytes))
        {
            self.unloadable.insert(output.rank);
        }
    }

    fn lose(&mut self, ending: Ending) {
        let error = Error::Lost(superstep_runtime::Report::new(&ending.message));
        self.coordinator.fail(error, ending.status);
        self.end(ending, None, FAILURE_GRACE);
    }

    fn credit(&mut self, host: usize, amount: usize) {
        self.earned[host] += amount;
        if self.earned[host] >= OUTPUT_WINDOW / 4 {
            self.fleet.send(host, ToAgent::Credit(std::mem::take(&mut self.earned[host])));
        }
    }

    fn on_signal(&mut self, wish: Wish) {
        match wish {
            Wish::End(_) if self.ending.is_some() => self.stop(),
            Wish::End(signal) => {
                self.fleet.send_all(&ToAgent::Signal(signal));
                self.ending = Some((signal.ending(), None));
                self.schedule.push_back((Instant::now() + SIGNAL_GRACE, ToAgent::Stop));
            }
            Wish::Forward(signal) => self.fleet.send_all(&ToAgent::Signal(signal)),
            Wish::Status => self.coordinator.request_status(self.now()),
            Wish::Suspend => {
                self.fleet.send_all(&ToAgent::Suspend);
                self.suspend_at = Some(Instant::now() + SUSPEND_DELAY);
            }
        }
    }

    fn suspend(&mut self) {
        signals::suspend();
        self.suspend_at = None;
        self.fleet.send_all(&ToAgent::Resume);
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Send(Recipient::Rank(rank), down) => {
                self.fleet.send(self.host_of[rank], ToAgent::Control(Recipient::Rank(rank), down))
            }
            Action::Send(Recipient::All, down) => {
                self.fleet.send_all(&ToAgent::Control(Recipient::All, down))
            }
            Action::Failed { error, status } => {
                let ending = Ending { status, message: error.to_string() };
                self.end(ending, error.report().rank, FAILURE_GRACE);
                self.context.console.hush(&error);
            }
            Action::Status(text) => self.context.console.say(text),
            Action::Warning(text) => self.context.console.say(format!("warning: {text}")),
            Action::Emit { rank, topic, data } => {
                if let Err(text) = self.profile.accept(&topic, &data) {
                    self.act(Action::Warning(text));
                }
                (self.emitted)(rank, &topic, &data)
            }
        }
    }

    /// Ends the job for this reason, unless there is one already: SIGTERM after `grace`, then SIGKILL.
    fn end(&mut self, ending: Ending, culprit: Option<usize>, grace: Duration) {
        if self.ending.is_none() {
            self.ending = Some((ending, culprit));
            let term = Instant::now() + grace;
            self.schedule = [
                (term, ToAgent::Signal(Forwarded::Terminate)),
                (term + FAILURE_GRACE, ToAgent::Stop),
            ]
            .into();
        }
    }

    fn stop(&mut self) {
        if !std::mem::replace(&mut self.stopped, true) {
            self.fleet.send_all(&ToAgent::Stop);
        }
    }

    fn verdict(self) -> Option<Ending> {
        let (ending, culprit) = self.ending?;
        let unloadable =
            culprit.filter(|rank| self.unloadable.contains(rank)).map(|rank| self.host_of[rank]);
        Some(match unloadable.filter(|&host| self.fleet.members[host].route != Route::Direct) {
            Some(host) => self.fleet.unstartable(
                host,
                &format!(
                    "it lacks a library that the program needs, or has too old a version\n{}",
                    advice::REBUILD_PROGRAM
                ),
            ),
            None => ending,
        })
    }
}
