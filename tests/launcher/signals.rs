//! Signals to the launcher and to its agents.

use std::process::Command;

use rustix::process::Signal;

use crate::fake_hosts::FakeHosts;
use crate::support::{
    BSPRUN, Launch, PROCESS_TREE, assert_gone, bsprun, eventually, is_running, isolated, parent_of,
    process_trees, program, send, status_of,
};

fn here_and_elsewhere(hosts: &FakeHosts) -> Command {
    hosts.bsprun("localhost,ash")
}

#[test]
fn a_signal_ends_every_process_on_every_host() {
    let hosts = FakeHosts::new();
    for (signal, status, name) in
        [(Signal::INT, 130, "SIGINT"), (Signal::TERM, 143, "SIGTERM"), (Signal::KILL, 0, "")]
    {
        let mut job = here_and_elsewhere(&hosts).script(PROCESS_TREE).start();
        let pids = process_trees(&mut job, 2);
        job.signal(signal);
        if signal == Signal::KILL {
            eventually("all processes are gone", || !pids.iter().copied().any(is_running));
        } else {
            job.finish().expect(status, &[name]);
            assert_gone(&pids);
        }
    }
}

#[test]
fn ranks_get_the_first_ctrl_c_and_are_killed_by_the_second() {
    let script = "trap 'echo saving' INT; echo $$ up; while :; do sleep 300 & wait; done";
    let mut job = bsprun().args(["-n", "2"]).script(script).start();
    let pids: Vec<u32> =
        job.stdout.expect("up\n", 2).split_whitespace().flat_map(str::parse).collect();
    job.signal(Signal::INT);
    job.stdout.expect("saving\n", 2);
    job.signal(Signal::INT);
    job.finish().expect(130, &[]);
    assert_gone(&pids);
}

#[test]
fn ranks_that_ignore_sigterm_are_killed() {
    let mut job =
        bsprun().args(["-n", "2"]).script(&format!("trap '' TERM; {PROCESS_TREE}")).start();
    let pids = process_trees(&mut job, 2);
    job.signal(Signal::TERM);
    job.finish().expect(143, &[]);
    assert_gone(&pids);
}

#[test]
fn killing_an_agent_or_its_watchdog_ends_the_job_and_leaves_nothing() {
    let hosts = FakeHosts::new();
    for is_watchdog in [false, true] {
        let mut job = hosts.bsprun("ash").script(PROCESS_TREE).start();
        let pids = process_trees(&mut job, 1);
        let agent = parent_of(pids[0]);
        send(if is_watchdog { parent_of(agent) } else { agent }, Signal::KILL);
        job.finish().expect(125, &["lost ash"]);
        eventually("all processes are gone", || !pids.iter().copied().any(is_running));
    }
}

#[test]
fn a_silent_agent_is_given_up_after_the_host_timeout() {
    let hosts = FakeHosts::new();
    let mut job = hosts.bsprun("ash").args(["--host-timeout", "2s"]).script(PROCESS_TREE).start();
    let pids = process_trees(&mut job, 1);
    send(parent_of(pids[0]), Signal::STOP);
    job.finish().expect(125, &["lost ash", "silent for 2s"]);
    eventually("all processes are gone", || !pids.iter().copied().any(is_running));
}

#[test]
fn ctrl_z_suspends_the_whole_job_for_as_long_as_the_user_likes() {
    let waiter = program(async |bsp| {
        bsp.sync().await?;
        println!("{} up", std::process::id());
        std::io::stdin().read_line(&mut String::new())?;
        bsp.sync().await
    });
    let hosts = FakeHosts::new();
    let mut job = here_and_elsewhere(&hosts).args(["--host-timeout", "2s"]).args(waiter).start();
    let text = job.stdout.expect("up\n", 2);
    let mut pids: Vec<u32> =
        text.lines().flat_map(|line| line.strip_suffix(" up")?.parse().ok()).collect();
    pids.push(job.id());
    job.signal(Signal::TSTP);
    eventually("all have stopped", || {
        pids.iter().all(|&pid| status_of(pid, "State").unwrap().starts_with('T'))
    });
    std::thread::sleep(std::time::Duration::from_secs(3));
    job.signal(Signal::CONT);
    job.finish().ok();
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let mut job = isolated("nohup").args([BSPRUN, "-n", "1"]).script("echo up; cat").start();
    job.stdout.expect("up\n", 1);
    job.signal(Signal::HUP);
    job.write(b"still here\n");
    assert_eq!(job.finish().ok().stdout, "up\nstill here\n");
}

#[test]
fn a_signal_that_was_ignored_at_the_start_stays_so() {
    let mut command = isolated("sh");
    let line = r#"trap '' INT QUIT TERM USR2; exec "$0" -n 1 sh -c 'echo up; cat'"#;
    let mut job = command.args(["-c", line, BSPRUN]).start();
    job.stdout.expect("up\n", 1);
    for signal in [Signal::INT, Signal::QUIT, Signal::TERM, Signal::USR2] {
        job.signal(signal);
    }
    job.write(b"still here\n");
    job.stdout.expect("still here\n", 1);
    job.finish().ok();
}

#[test]
fn a_rank_has_the_whole_grace_though_another_has_died() {
    let saver = program(async |bsp| {
        let kind = tokio::signal::unix::SignalKind::terminate();
        let signals = (bsp.rank() == 0).then(|| tokio::signal::unix::signal(kind)).transpose()?;
        println!("up");
        match signals {
            Some(mut signals) => signals.recv().await,
            None => std::future::pending().await,
        };
        std::thread::sleep(std::time::Duration::from_secs(3));
        println!("saved");
        Ok(())
    });
    let mut job = bsprun().args(["-n", "2", "--grace", "5m"]).args(saver).start();
    job.stdout.expect("up\n", 2);
    job.signal(Signal::TERM);
    assert_eq!(job.finish().expect(143, &["SIGTERM"]).lines(), ["up", "up", "saved"]);
}

#[test]
fn sigusr1_prints_the_status_and_the_job_goes_on() {
    let waiter = program(async |bsp| {
        println!("up");
        std::io::stdin().read_line(&mut String::new())?;
        bsp.sync().await
    });
    let mut job = bsprun().args(["-n", "3"]).args(waiter).start();
    job.stdout.expect("up\n", 3);
    job.signal(Signal::USR1);
    job.stderr.expect("superstep 0: computing", 1);
    job.finish().ok();
}

#[test]
fn sigusr2_goes_to_the_ranks() {
    let mut job = bsprun()
        .args(["-n", "2"])
        .script("trap 'echo got it; exit' USR2; echo up; sleep 300 & wait; exit 0")
        .start();
    job.stdout.expect("up\n", 2);
    job.signal(Signal::USR2);
    job.stdout.expect("got it\n", 2);
}
