//! OpenSSH as sites set it up: gateways, shared masters and `RemoteCommand`.

use std::fs;

use crate::harness::Cluster;
use crate::support::{Launch, eventually};

fn configure(cluster: &Cluster, config: &str) {
    let path = cluster.home("node1").join(".ssh/config");
    fs::write(&path, format!("{}{config}\n", fs::read_to_string(&path).unwrap())).unwrap();
}

#[test]
#[ignore = "needs root and sshd"]
fn more_hosts_than_a_gateway_admits_at_once_all_start() {
    let cluster = Cluster::up(18);
    cluster.sh("node2", "echo 'MaxStartups 3' >>sshd.conf; kill -HUP $(cat /run/sshd.pid)");
    eventually("the gateway is back", || {
        cluster.command("node1", "ssh").args(["node2", "true"]).finish().status == Some(0)
    });
    configure(&cluster, "Host node* !node2\nProxyJump %r@node2:22");
    assert_eq!(cluster.bsprun("node[3-18]").arg("hostname").finish().ok().lines().len(), 16);
    let log = fs::read_to_string(cluster.home("node2").with_file_name("sshd.log")).unwrap();
    assert!(log.contains("MaxStartups"), "the gateway turned nobody away");
}

#[test]
#[ignore = "needs root and sshd"]
fn a_master_is_used_and_no_login_becomes_one() {
    let cluster = Cluster::up(4);
    configure(
        &cluster,
        "ControlMaster auto\nControlPath /tmp/master-%C\nHost node4\nProxyJump node2,node3",
    );
    let mut job = cluster.bsprun("node2,node4").script("hostname; cat").start();
    job.stdout.expect("node4\n", 1);
    assert_eq!(cluster.sh("node1", "ls /tmp").stdout, "");
    job.finish().ok();

    let mut session = cluster.command("node1", "ssh").args(["node4", "echo up; cat"]).start();
    session.stdout.expect("up\n", 1);
    let logins = cluster.logins("node4");
    cluster.bsprun("node4").arg("true").finish().ok();
    session.write(b"alive\n");
    assert_eq!((session.finish().ok().lines()[1], cluster.logins("node4")), ("alive", logins));
}

#[test]
#[ignore = "needs root and sshd"]
fn a_remote_command_is_overridden_and_a_jump_may_be_a_flag() {
    let cluster = Cluster::up(3);
    configure(&cluster, "Host node3\nRemoteCommand tmux attach\nRequestTTY yes");
    let ended = cluster.bsprun("node3").args(["--rsh", "ssh -J node2", "hostname"]).finish().ok();
    assert_eq!((&*ended.stdout, cluster.logins("node2")), ("node3\n", 1));
}

#[test]
#[ignore = "needs root and sshd"]
fn the_error_names_the_gateway_if_it_is_to_blame_and_nothing_prompts() {
    let cluster = Cluster::up(3);
    configure(
        &cluster,
        "Host gate\nHostName node2\nHostKeyAlias stranger\nHost node3\nProxyJump gate\nHost node9\nProxyJump node2",
    );
    cluster.sh("node1", r"printf '#!/bin/sh\ntouch asked; echo yes\n' >ask; chmod +x ask");
    let run = |host: &str| {
        let line =
            format!("SSH_ASKPASS=./ask SSH_ASKPASS_REQUIRE=force bsprun --hosts {host} true");
        cluster
            .command("node1", "script")
            .args(["-qec", &line, "/dev/null"])
            .finish()
            .expect(125, &[])
            .stdout
    };
    let text = run("node3");
    assert!(text.contains("its gateway gate failed") && text.contains("`ssh gate` once"), "{text}");
    assert!(!cluster.home("node1").join("asked").exists());
    let text = run("node9");
    assert!(text.contains("gateway can reach it") && !text.contains("its gateway"), "{text}");
}
