//! Logging in, through a remote shell that stays on this machine.

use std::fs;

use rustix::process::Signal;

use crate::fake_hosts::FakeHosts;
use crate::support::{Launch, bsprun, eventually, program, write_executable};

#[test]
fn a_host_gets_one_login_however_many_ranks_it_has() {
    let ring = program(async |bsp| {
        let inbox = bsp.register(vec![0usize]);
        bsp.put(bsp.next(), inbox, 0, &[bsp.rank()]);
        bsp.sync().await?;
        println!("{} on {} from {}", bsp.rank(), bsp.host_name(), bsp[inbox][0]);
        Ok(())
    });
    let hosts = FakeHosts::new();
    let ended = hosts.bsprun("ash:2,elm,ash").args(ring).finish().ok();
    assert_eq!(
        ended.sorted_lines(),
        ["0 on ash from 3", "1 on ash from 0", "2 on elm from 1", "3 on ash from 2"]
    );
    assert_eq!(hosts.logins().len(), 2);
}

#[test]
fn the_shell_gets_the_users_options_first_and_host_key_checking_is_left_on() {
    let hosts = FakeHosts::new();
    let shell = format!("{} -o 'ConnectTimeout=77'", hosts.path("rsh").display());
    hosts.bsprun("me@ash port=2222").args(["--rsh", &shell, "true"]).finish().ok();
    assert_eq!(
        hosts.logins(),
        [
            "ash -o ConnectTimeout=77 -T -o BatchMode=yes -o ConnectTimeout=10 -o ControlMaster=no -o RemoteCommand=none -l me -p 2222"
        ]
    );
}

#[test]
fn logins_run_in_parallel_but_not_all_at_once() {
    let hosts = FakeHosts::new();
    hosts.on_login("exec sleep 300");
    let mut job = hosts.bsprun("h[1-40]").args(["--host-timeout", "10m", "true"]).start();
    eventually("32 logins have begun", || {
        hosts.path("logins").exists() && hosts.logins().len() >= 32
    });
    job.signal(Signal::USR1);
    job.stderr.expect("waiting for h1, h2, h3, h4 and 36 more", 1);
    assert_eq!(hosts.logins().len(), 32);
    job.signal(Signal::INT);
    job.finish().expect(130, &[]);
}

#[test]
fn a_banner_without_a_last_newline_does_no_harm() {
    let hosts = FakeHosts::new();
    hosts.on_login(r"printf 'Welcome\r\n\377 to the cluster'; echo quota low >&2");
    assert_eq!(hosts.bsprun("ash").args(["echo", "ran"]).finish().ok().stdout, "ran\n");
}

#[test]
fn only_chosen_variables_travel() {
    let hosts = FakeHosts::new();
    let mut command = hosts.bsprun("ash");
    command
        .envs([("BSP_A", "1"), ("RUST_B", "2"), ("NAMED", "3"), ("PRIVATE", "4")])
        .args(["-x", "NAMED", "-x", "GIVEN=5"]);
    assert_eq!(
        command.script("echo $BSP_A,$RUST_B,$NAMED,$PRIVATE,$GIVEN").finish().ok().stdout,
        "1,2,3,,5\n"
    );
}

#[test]
fn an_oxford_key_becomes_a_variable_on_its_host() {
    let hosts = FakeHosts::new();
    fs::write(hosts.path(".bsptcphosts"), "host(ash) nice(5); host(elm);").unwrap();
    let mut command = bsprun();
    command.env("HOME", hosts.path("")).args(["--interface", "lo", "--rsh"]).arg(hosts.path("rsh"));
    assert_eq!(
        command.script("echo $HOST:$BSPTCP_NICE").finish().ok().sorted_lines(),
        ["ash:5", "elm:"]
    );
}

#[test]
fn a_missing_working_directory_gives_one_warning_and_the_home() {
    let hosts = FakeHosts::new();
    let ended =
        hosts.bsprun("ash:2,elm").arg("pwd").finish().expect(0, &["warning", "work on ash, elm"]);
    assert_eq!(ended.stderr.lines().count(), 1);
    assert_eq!(
        ended.sorted_lines(),
        ["ash", "ash", "elm"].map(|host| hosts.path(host).display().to_string())
    );

    let ended = hosts.bsprun("ash").current_dir("/usr").arg("pwd").finish().ok();
    assert_eq!((&*ended.stdout, &*ended.stderr), ("/usr\n", ""));
}

#[test]
fn a_failed_login_names_the_host_and_no_rank_starts() {
    let hosts = FakeHosts::new();
    hosts.on_login(
        r#"[ "$host" = ash ] || { echo 'Host key verification failed.' >&2; exit 255; }"#,
    );
    let ended = hosts.bsprun("ash,elm").args(["echo", "ran"]).finish();
    assert_eq!(
        ended
            .expect(125, &["cannot start on elm", "Host key verification failed.", "`ssh elm`"])
            .stdout,
        ""
    );
}

#[test]
fn a_login_that_hangs_or_prints_endlessly_is_given_up() {
    let hosts = FakeHosts::new();
    hosts.on_login("exec sleep 300");
    hosts
        .bsprun("ash")
        .args(["--host-timeout", "100ms", "true"])
        .finish()
        .expect(125, &["ash", "no progress"]);
    hosts.bsprun("ash").args(["--timeout", "100ms", "true"]).finish().expect(124, &["--timeout"]);
    hosts.on_login("exec yes 'the message of the day, which goes on and on'");
    hosts.bsprun("ash").arg("true").finish().expect(125, &["ash", "more than 1 MiB"]);
}

#[test]
fn a_missing_remote_shell_is_named() {
    FakeHosts::new()
        .bsprun("ash")
        .args(["--rsh", "/no/such/ssh", "true"])
        .finish()
        .expect(125, &["ash", "cannot run ssh", "--rsh"]);
}

#[test]
fn an_agent_that_the_host_cannot_run_or_understand_is_explained() {
    let hosts = FakeHosts::new();
    let run = || hosts.bsprun("ash").args(["--agent", "agent", "true"]).finish();
    write_executable(&hosts.work_file("agent"), crate::staging::for_another_processor());
    run().expect(
        125,
        &["ash", "runs Linux", "cannot run the agent", "static build", "--agent FILE"],
    );
    write_executable(&hosts.work_file("agent"), "#!/bin/sh\necho superstep-agent 0.0.1 protocol 0");
    run().expect(125, &["ash", "0.0.1 protocol 0", env!("CARGO_PKG_VERSION")]);
}

#[test]
fn load_asks_every_host_and_uses_as_many_as_it_needs() {
    let hosts = FakeHosts::new();
    let ended =
        hosts.bsprun("ash,elm,oak").args(["-load", "-n", "2"]).script("echo $HOST").finish().ok();
    assert_eq!(hosts.logins().len(), 3);
    assert!(matches!(ended.lines()[..], [first, second] if first != second), "{}", ended.stdout);
}

#[test]
fn check_goes_on_past_a_bad_host_and_runs_nothing() {
    let hosts = FakeHosts::new();
    let rows = |text: &str| {
        Vec::from_iter(
            text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")),
        )
    };
    let good = rows(&hosts.bsprun("ash,elm,oak").arg("--check").finish().ok().stdout);
    assert!(
        good.len() == 4
            && good[1..].iter().all(|row| row.contains("ok (rsh)") && row.ends_with("2 of 2")),
        "{good:?}"
    );

    hosts.on_login(
        r#"[ "$host" != elm ] || { echo 'me@elm: Permission denied (password).' >&2; exit 255; }"#,
    );
    let ended = hosts
        .bsprun("ash,elm,oak")
        .args(["--check", "touch", "ran"])
        .finish()
        .expect(125, &["1 problem"]);
    let bad = rows(&ended.stdout);
    assert!(bad[1].ends_with("1 of 1") && bad[2] == "elm FAILED - - - - -", "{bad:?}");
    assert!(ended.stdout.contains("ssh-copy-id elm") && !hosts.path("ash/ran").exists());
}
