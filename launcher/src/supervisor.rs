//! A running job: relaying between the agents, the coordinator and the console, until it ends.

use std::collections::HashSet;
use std::time::Duration;

use superstep_runtime::Error;
use superstep_runtime::raw::ProfileWriter;
use superstep_runtime::raw::control::{Action, Coordinator, Recipient, ToRank};
use tokio::time::Instant;

use crate::agent_pool::AgentPool;
use crate::console::Input;
use crate::ending::{Ending, FAILURE_GRACE};
use crate::exit_reason::ExitReason;
use crate::launch::EmitHandler;
use crate::login::{LoginEvent, LoginMethod, advice};
use crate::signals::{self, SignalAction};
use crate::startup::{Launcher, until};
use crate::wire::{Forwarded, FromAgent, OUTPUT_WINDOW, Output, Stream, ToAgent};

/// Slurm signals a batch script and its steps alike. The launcher waits this long to hear of that,
/// so that no rank gets the signal twice.
const SLURM_DELAY: Duration = Duration::from_millis(200);

/// How long the launcher waits for its `Suspend` requests to be sent, before it stops itself.
const SUSPEND_DELAY: Duration = Duration::from_millis(100);

pub(crate) struct Supervisor<'a, 'b> {
    launcher: &'a mut Launcher<'b>,
    pool: &'a mut AgentPool,
    coordinator: Coordinator,
    host_of: &'a [usize],
    input: Option<Input>,
    profile: ProfileWriter,
    on_emit: EmitHandler<'a>,
    /// For each host, output that is written and not yet credited.
    credit_owed: Vec<usize>,
    /// Where the coordinator's clock starts.
    epoch: Instant,
    deadline: Option<Instant>,
    suspend_at: Option<Instant>,
    ending: Ending,
    stopped: bool,
    /// The hosts that have yet to end their ranks.
    running: HashSet<usize>,
    /// What agents have warned of. Each is said once.
    warnings: HashSet<String>,
    /// Ranks that have written to stderr.
    wrote_stderr: HashSet<usize>,
    /// Ranks whose first write to stderr was an error of the dynamic loader.
    loader_errors: HashSet<usize>,
    /// Ranks that have written that Python lacks a module.
    import_errors: HashSet<usize>,
}

impl<'a, 'b> Supervisor<'a, 'b> {
    pub fn new(
        launcher: &'a mut Launcher<'b>,
        pool: &'a mut AgentPool,
        mut coordinator: Coordinator,
        host_of: &'a [usize],
        input: Option<Input>,
        profile: ProfileWriter,
        on_emit: EmitHandler<'a>,
    ) -> Self {
        if let Some(host) = pool.agents.iter().position(|agent| agent.method == LoginMethod::Direct)
        {
            coordinator.set_own_host(host);
        }
        Supervisor {
            credit_owed: vec![0; pool.agents.len()],
            deadline: launcher.deadline,
            ending: Ending::new(launcher.options.grace),
            running: pool.open_agents().into_iter().collect(),
            warnings: HashSet::new(),
            launcher,
            pool,
            coordinator,
            host_of,
            input,
            profile,
            on_emit,
            epoch: Instant::now(),
            suspend_at: None,
            stopped: false,
            wrote_stderr: HashSet::new(),
            loader_errors: HashSet::new(),
            import_errors: HashSet::new(),
        }
    }

    /// Returns when every host has finished or is lost.
    pub async fn run(mut self) -> Result<(), ExitReason> {
        while !self.running.is_empty() {
            let tick =
                self.epoch.checked_add(self.coordinator.deadline()).filter(|_| !self.stopped);
            tokio::select! {
                (host, event) = self.pool.next() => self.on_event(host, event),
                written = self.launcher.console.written() => match written {
                    Ok(Some((host, amount))) => self.credit(host, amount),
                    Ok(None) => {}
                    Err(reason) => self.ending.fail(reason, None, Duration::ZERO),
                },
                Some(chunk) = async { self.input.as_mut()?.next().await } => match chunk {
                    Ok(chunk) => {
                        self.launcher.console.typed(&chunk);
                        let reader = self.input.as_ref().map_or(0, |input| input.reader);
                        self.pool.send(self.host_of[reader], ToAgent::Input(chunk));
                    }
                    Err(error) => self.ending.fail(ExitReason { status: 1, message: format!("cannot read stdin: {error}") }, None, Duration::ZERO),
                },
                action = self.launcher.signals.next() => match action {
                    SignalAction::End(Forwarded::Terminate) if self.ending.expects_slurms_signal() => {}
                    SignalAction::End(_) if self.stopped && self.ending.reason.is_some() => {
                        self.pool.abandon();
                        break;
                    }
                    action => self.on_signal(action),
                },
                () = until(tick) => self.tick(),
                () = until(self.deadline), if !self.stopped => {
                    self.deadline = None;
                    if self.ending.by_slurm.is_some() {
                        self.stop();
                    }
                    self.coordinator.time_out(self.now(), self.launcher.options.timeout.unwrap_or_default());
                }
                () = until(self.ending.next_due()) => match self.ending.take_due() {
                    Some(ToAgent::Stop) | None => self.stop(),
                    Some(request) => self.pool.send_all(&request),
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
        self.exit_reason().map_or(Ok(()), Err)
    }

    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn tick(&mut self) {
        self.coordinator.tick(self.now());
        for (host, agent) in self.pool.agents.iter().enumerate() {
            self.coordinator.update_timer(host, &mut agent.silence.borrow_mut());
        }
    }

    fn on_event(&mut self, host: usize, event: LoginEvent) {
        let is_here = |rank: usize| self.host_of.get(rank) == Some(&host);
        if !self.pool.agents[host].is_open
            || matches!(event, LoginEvent::Message(FromAgent::Stopped))
        {
            self.running.remove(&host);
        }
        match event {
            LoginEvent::Message(FromAgent::Control(rank, up)) if is_here(rank) => {
                self.coordinator.receive(self.now(), rank, up)
            }
            LoginEvent::Message(FromAgent::Exited(rank, exit)) if is_here(rank) => {
                self.coordinator.exited(self.now(), rank, exit)
            }
            LoginEvent::Message(FromAgent::Output(outputs))
                if outputs.iter().all(|output| is_here(output.rank)) =>
            {
                for output in &outputs {
                    self.detect_missing_parts(output);
                }
                self.launcher.console.show(host, outputs);
            }
            LoginEvent::Message(FromAgent::InputTaken) => {
                if let Some(input) = &self.input {
                    input.taken();
                }
            }
            LoginEvent::Message(FromAgent::Signalled(Forwarded::Terminate)) if !self.stopped => {
                self.ending.on_slurm_termination()
            }
            LoginEvent::Message(FromAgent::Warning(text)) => {
                if self.warnings.insert(text.clone()) {
                    let name = &self.pool.agents[host].host.name;
                    self.launcher.console.say(format!("warning: on {name}, {text}"));
                }
            }
            LoginEvent::Message(_) | LoginEvent::Closed => {}
            LoginEvent::Failed(cause) => {
                self.on_host_failure(self.pool.start_failure(host, &cause))
            }
            LoginEvent::Broken(cause) => self.on_host_failure(ExitReason::host(format!(
                "lost {}: {cause}",
                self.pool.agents[host].host.name
            ))),
        }
    }

    fn detect_missing_parts(&mut self, output: &Output) {
        if output.stream == Stream::Err
            && self.wrote_stderr.insert(output.rank)
            && advice::is_loader_error(&String::from_utf8_lossy(&output.bytes))
        {
            self.loader_errors.insert(output.rank);
        }
        if output.stream == Stream::Err && advice::is_import_error(&output.bytes) {
            self.import_errors.insert(output.rank);
        }
    }

    fn on_host_failure(&mut self, reason: ExitReason) {
        let error = Error::Lost(superstep_runtime::Report::new(&reason.message));
        self.coordinator.fail(error, reason.status);
        self.ending.fail(reason, None, FAILURE_GRACE);
    }

    fn credit(&mut self, host: usize, amount: usize) {
        self.credit_owed[host] += amount;
        if self.credit_owed[host] >= OUTPUT_WINDOW / 4 {
            self.pool.send(host, ToAgent::Credit(std::mem::take(&mut self.credit_owed[host])));
        }
    }

    fn on_signal(&mut self, action: SignalAction) {
        let in_steps = self.pool.agents.iter().any(|agent| agent.method == LoginMethod::Srun);
        match action {
            SignalAction::End(_) if self.ending.reason.is_some() => self.stop(),
            SignalAction::End(signal) => {
                self.pool.send_all(&ToAgent::Control(Recipient::All, ToRank::SIGNALLED));
                let may_be_slurms = in_steps && signal == Forwarded::Terminate;
                self.ending
                    .on_signal(signal, if may_be_slurms { SLURM_DELAY } else { Duration::ZERO });
            }
            SignalAction::Forward(signal) => self.pool.send_all(&ToAgent::Signal(signal)),
            SignalAction::Status => {
                self.coordinator.request_status(self.now());
                // This may be Slurm's warning to a batch script, which is meant for the ranks.
                if in_steps {
                    self.pool.send_all(&ToAgent::SignalIfCaught(Forwarded::User1));
                }
            }
            SignalAction::Suspend => {
                self.pool.send_all(&ToAgent::Suspend);
                self.suspend_at = Some(Instant::now() + SUSPEND_DELAY);
            }
        }
    }

    fn suspend(&mut self) {
        signals::suspend();
        self.suspend_at = None;
        self.pool.send_all(&ToAgent::Resume);
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Send(Recipient::Rank(rank), down) => {
                self.pool.send(self.host_of[rank], ToAgent::Control(Recipient::Rank(rank), down))
            }
            Action::Send(Recipient::All, down) => {
                self.pool.send_all(&ToAgent::Control(Recipient::All, down))
            }
            Action::Failed { error, status } => {
                let reason = ExitReason { status, message: error.to_string() };
                self.ending.fail(reason, error.report().rank, FAILURE_GRACE);
                self.launcher.console.suppress_repeats_of(&error);
            }
            Action::Status(text) => self.launcher.console.say(text),
            Action::Warning(text) => self.launcher.console.say(format!("warning: {text}")),
            Action::Note(text) => self.launcher.console.say_verbose(text),
            Action::Emit { rank, topic, data } => {
                if let Err(text) = self.profile.accept(&topic, &data) {
                    self.act(Action::Warning(text));
                }
                (self.on_emit)(rank, &topic, &data)
            }
        }
    }

    fn stop(&mut self) {
        if !self.stopped {
            self.stopped = true;
            self.pool.send_all(&ToAgent::Stop);
        }
    }

    fn exit_reason(self) -> Option<ExitReason> {
        let (mut reason, culprit) = self.ending.reason?;
        let Some(rank) = culprit else { return Some(reason) };
        // A simulated rank is not one of ours.
        let Some(&host) = self.host_of.get(rank) else { return Some(reason) };
        let agent = &self.pool.agents[host];
        if self.loader_errors.contains(&rank) && agent.method != LoginMethod::Direct {
            let cause = format!(
                "it lacks a library that the program needs, or has too old a version\n{}",
                advice::REBUILD_PROGRAM
            );
            return Some(self.pool.start_failure(host, &cause));
        }
        let lacks_module = self.import_errors.contains(&rank)
            || advice::is_import_error(reason.message.as_bytes());
        if lacks_module && agent.method != LoginMethod::Direct {
            reason.message += &advice::supply_python(&agent.host.name);
        }
        if !agent.absent.is_empty() {
            reason.message += &advice::stage_absent(&agent.host.name, &agent.absent);
        }
        Some(reason)
    }
}
