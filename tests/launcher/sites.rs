//! Remote shells and schedulers, played by scripts.

use crate::fake_hosts::FakeHosts;
use crate::support::{Launch, bsprun, write_executable};

#[test]
fn a_shell_that_takes_no_options_gets_none() {
    let hosts = FakeHosts::new();
    for (name, flags) in [("pbs_tmrsh", &[][..]), ("other", &["--no-ssh-options"])] {
        let script = "#!/bin/sh\n[ $1 = ash ] || exit 9\nshift; exec env -i HOME=${0%/*} \"$@\"";
        write_executable(&hosts.path(name), script);
        let mut command = hosts.bsprun("ash");
        command.arg("--rsh").arg(hosts.path(name)).args(flags).args(["echo", "ran"]);
        assert_eq!(command.finish().ok().stdout, "ran\n");
    }
}

#[test]
fn logins_that_a_busy_server_turns_away_are_tried_again() {
    let hosts = FakeHosts::new();
    hosts.on_login(
        r#"mkdir "$root/busy" 2>/dev/null || {
            echo 'kex_exchange_identification: Connection closed by remote host' >&2; exit 255; }
        sleep 0.05; rmdir "$root/busy"; cd "$root""#,
    );
    assert_eq!(hosts.bsprun("h[1-6]").args(["--no-stage", "echo"]).finish().ok().stdout.len(), 6);
    assert!(hosts.logins().len() > 6);
}

#[test]
fn an_ssh_without_remote_command_is_not_given_that_option() {
    let hosts = FakeHosts::new();
    hosts.on_login(
        r#"case $options in *RemoteCommand*)
            echo 'command-line: line 0: Bad configuration option: remotecommand' >&2; exit 255;; esac"#,
    );
    hosts.bsprun("ash").args(["--no-stage", "true"]).finish().ok();
}

#[test]
fn a_host_without_gzip_gets_the_agent_all_the_same() {
    let hosts = FakeHosts::new();
    hosts.on_login(
        r#"mkdir bin; for tool in env sh uname id wc mkdir chmod mktemp head cat rm ln; do
            ln -s "$(command -v $tool)" bin; done; PATH=$PWD/bin"#,
    );
    assert_eq!(hosts.bsprun("ash").args(["echo", "ran"]).finish().ok().stdout, "ran\n");
}

#[test]
fn slurms_odd_cases_run_or_are_named() {
    let hosts = FakeHosts::new();
    let in_job = |nodes: &str| {
        let mut command = bsprun();
        command.env("PATH", hosts.path("work")).args(["--interface", "lo", "/bin/echo", "ran"]);
        command.envs([("SLURM_JOB_ID", "7"), ("SLURM_JOB_NODELIST", nodes)]);
        command
    };
    assert_eq!(in_job("ash").env("SLURM_TASKS_PER_NODE", "2").finish().success(), "ran\nran\n");
    in_job("ash")
        .env("SLURM_HET_SIZE", "2")
        .finish()
        .expect(0, &["heterogeneous", "first of its 2"]);
    in_job("ash,elm").finish().expect(125, &["cannot run srun"]);
    let old = "#!/bin/sh\necho \"srun: unrecognized option '--overlap'\" >&2; exit 255";
    write_executable(&hosts.work_file("srun"), old);
    in_job("ash").finish().expect(125, &["Slurm 20.11", "--rsh ssh"]);
}
