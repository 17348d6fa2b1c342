//! One job with one fault. It runs in a cluster's namespaces even on loopback, so that the fault
//! can hit nothing else, and whatever is left there is the job's.

use std::os::fd::OwnedFd;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::plan::{Fault, FaultPlan, Moment};
use super::workload::{self, INJECTED_FAULT, RANKS, STEPS};
use crate::harness::Cluster;
use crate::support::{Ended, Job, Launch, eventually, is_running};

const HOSTS: [&str; 4] = ["node1", "node2", "node3", "node4"];

pub struct FaultInjector {
    cluster: Cluster,
    program: [String; 6],
    /// From the command to the first step, on loopback and over ssh.
    start_up: [Duration; 2],
}

pub struct RunResult {
    /// The job ended with the right answer, and not with an error.
    pub survived: bool,
    /// From the fault until no process was left.
    pub time: Duration,
}

impl FaultInjector {
    pub fn new(program: [String; 6]) -> FaultInjector {
        let cluster = Cluster::up(HOSTS.len());
        let program = cluster.install_program(program);
        let mut injector = FaultInjector { cluster, program, start_up: Default::default() };
        // The first run fills the hosts' caches.
        for is_remote in [true, true, false] {
            let began = Instant::now();
            let mut job = injector.start(is_remote, false, "");
            job.stdout.expect("step 0\n", 1);
            injector.start_up[usize::from(is_remote)] = began.elapsed();
            assert_eq!(right_answers(&job.finish().ok()), RANKS);
        }
        injector
    }

    fn start(&self, is_remote: bool, is_tcp_only: bool, injected_fault: &str) -> Job {
        let mut command = self.cluster.bsprun(if is_remote { "node[2-4]:2" } else { "node1:6" });
        command.args(["--host-timeout", "4s", "-x", &format!("{INJECTED_FAULT}={injected_fault}")]);
        command.args(["--transport", if is_tcp_only { "tcp" } else { "auto" }]);
        command.args(&self.program).start()
    }

    /// Panics if the job hangs, gives a wrong answer, blames the wrong party or leaves a process.
    pub fn run(&self, plan: &FaultPlan) -> RunResult {
        let step = if let Moment::Step(step, _) = plan.moment { step } else { 0 };
        let injected_fault = match plan.fault {
            Fault::Panic => format!("panic {} {step} 0", plan.rank),
            Fault::DropFuture => {
                format!("drop {} {} {}", plan.rank, step.min(STEPS - 1), plan.choice % 4)
            }
            _ => String::new(),
        };
        let mut job = self.start(plan.is_remote, plan.is_tcp_only, &injected_fault);
        let inject = match plan.moment {
            _ if !injected_fault.is_empty() => {
                // The rank injects the fault itself. Rank 0 may never announce that step, so wait for
                // the one before.
                if step > 0 {
                    job.stdout.expect(&format!("step {}\n", step - 1), 1);
                }
                self.prepare_fault(plan, &job)
            }
            Moment::StartUp(part) => {
                sleep(self.start_up[usize::from(plan.is_remote)].mul_f64(part));
                self.prepare_fault(plan, &job)
            }
            Moment::Step(step, delay) => {
                // Finding the target takes longer than a step, so it is done well before.
                job.stdout.expect(&format!("step {}\n", step.min(1)), 1);
                let inject = self.prepare_fault(plan, &job);
                job.stdout.expect(&format!("step {step}\n"), 1);
                sleep(delay);
                inject
            }
        };
        inject();
        let injected_at = Instant::now();
        let ended = job.finish();
        let is_clear = || HOSTS.iter().all(|host| self.cluster.leftovers(host).is_empty());
        // Before its agent runs, a host has only a shell that waits for sshd to notice the cut.
        let has_agent = || !self.processes(plan, "cmdline", "--as-agent").is_empty();
        if plan.fault == Fault::Cut {
            eventually("the host that is cut off ends its ranks", || !has_agent());
        }
        let time = injected_at.elapsed();
        if plan.fault == Fault::Cut {
            self.cluster.testbed(["mend", &plan.host()]);
        }
        eventually("no process is left", is_clear);
        check_outcome(plan, &ended);
        RunResult { survived: ended.status == Some(0), time }
    }

    /// Finds the target, unless the job ends first, and returns a closure that injects the fault.
    fn prepare_fault(&self, plan: &FaultPlan, job: &Job) -> Box<dyn FnOnce() + '_> {
        let (host, rank) = (plan.host(), format!("BSP_RANK={}", plan.rank));
        let wait_for = |file, word: &str| {
            until_found(job, || self.processes(plan, file, word).first().copied())
        };
        let signal = |pid: Option<u32>, signal| -> Box<dyn FnOnce()> {
            let handle = pid.and_then(open_pidfd);
            Box::new(move || {
                if let Some(handle) = handle {
                    let _ = pidfd_send_signal(handle, signal);
                }
            })
        };
        match plan.fault {
            Fault::KillRank => signal(wait_for("environ", &rank), Signal::KILL),
            Fault::StopRank => signal(wait_for("environ", &rank), Signal::STOP),
            Fault::KillAgent => signal(
                wait_for("cmdline", ["--as-agent", "--as-keeper"][plan.choice % 2]),
                Signal::KILL,
            ),
            Fault::KillLauncher => signal(Some(job.id()), Signal::KILL),
            Fault::Reset => {
                let rank = wait_for("environ", &rank).map(|pid| format!("pid={pid},"));
                let connection = until_found(job, || {
                    let table = self.cluster.sh(&host, "ss -tnpH state established").stdout;
                    let is_its = |row: &&str| {
                        rank.iter().any(|pid| row.contains(pid)) || row.contains("\"sshd\"")
                    };
                    let rows: Vec<_> = table.lines().filter(is_its).collect();
                    let row = rows.get(plan.choice % rows.len().max(1))?;
                    let row: Vec<_> = row.split_whitespace().collect();
                    Some(format!("ss -K src {} dst {} || true", row[2], row[3]))
                });
                Box::new(move || {
                    if let Some(reset) = connection {
                        self.cluster.sh(&host, &reset);
                    }
                })
            }
            Fault::Cut => Box::new(move || drop(self.cluster.testbed(["cut", &host]))),
            Fault::Panic | Fault::DropFuture => Box::new(|| {}),
        }
    }

    /// The processes on the target's host that have `word` in a file of theirs under `/proc`.
    fn processes(&self, plan: &FaultPlan, file: &str, word: &str) -> Vec<u32> {
        let has_word = |pid: &u32| {
            let words = std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
            words.split(|&byte| byte == 0).any(|own| own == word.as_bytes())
        };
        self.cluster.pids(&plan.host()).into_iter().filter(has_word).collect()
    }
}

fn until_found<T>(job: &Job, look: impl Fn() -> Option<T>) -> Option<T> {
    for _ in 0..10_000 {
        let found = look();
        if !is_running(job.id()) {
            break;
        }
        if found.is_some() {
            return found;
        }
    }
    None
}

/// A pidfd. Unlike a process id, it cannot be reused for another process.
fn open_pidfd(pid: u32) -> Option<OwnedFd> {
    pidfd_open(Pid::from_raw(pid as i32)?, PidfdFlags::empty()).ok()
}

/// How many ranks printed their answer. None may be wrong, however the job ended.
fn right_answers(ended: &Ended) -> usize {
    static RIGHT: std::sync::LazyLock<Vec<String>> = std::sync::LazyLock::new(workload::answers);
    let answers: Vec<_> = ended.stdout.lines().filter(|line| line.starts_with("answer ")).collect();
    for line in &answers {
        assert!(RIGHT.iter().any(|right| right == line), "wrong {line}");
    }
    answers.len()
}

fn check_outcome(plan: &FaultPlan, ended: &Ended) {
    let (answers, stderr) = (right_answers(ended), &ended.stderr);
    let Some(status) = ended.status else { return assert_eq!(plan.fault, Fault::KillLauncher) };
    if status == 0 {
        assert_ne!(plan.fault, Fault::Panic);
        return assert_eq!(answers, RANKS, "the job succeeded without all its output");
    }
    let message =
        &stderr[stderr.rfind("bsprun: ").unwrap_or_else(|| panic!("status {status}: {stderr}"))..];
    let (host, rank) = (plan.host(), format!("rank {} on {}", plan.rank, plan.host()));
    let blames_rank =
        |cause| message.starts_with(&format!("bsprun: {rank}")) && message.contains(cause);
    let blames_host =
        status == 125 && HOSTS.iter().all(|&any| message.contains(any) == (any == host));
    let is_right = match plan.fault {
        Fault::KillRank => status == 137 && blames_rank("SIGKILL"),
        Fault::StopRank => status == 125 && blames_rank("stopped"),
        Fault::Panic => status == 101 && blames_rank("on purpose"),
        // The receiver of a dropped send may be the first to notice.
        Fault::DropFuture => {
            let is_named_by_peer = message.contains(&format!("rank {} dropped", plan.rank));
            status == 1 && (blames_rank("dropped") || is_named_by_peer) && plan.choice % 4 != 2
        }
        Fault::KillAgent => blames_host,
        // Either end of a connection may be the first to miss it.
        Fault::Reset => message.contains(&rank) || blames_host,
        Fault::Cut => status == 125 && message.contains(&host),
        Fault::KillLauncher => false,
    };
    assert!(is_right, "status {status}: {stderr}");
}
