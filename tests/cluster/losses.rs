//! Losing a rank, a host, the data network or the launcher.

use rustix::process::Signal;

use crate::harness::Cluster;
use crate::support::{
    Job, Launch, PROCESS_TREE, assert_gone, endless, eventually, process_trees, program,
};

const HOSTS: [&str; 4] = ["node1", "node2", "node3", "node4"];

fn running(program: [String; 6]) -> (Cluster, Job) {
    let cluster = Cluster::up(HOSTS.len());
    let mut job = cluster
        .bsprun("node[2-4]")
        .args(["--host-timeout", "4s"])
        .args(cluster.install_program(program))
        .start();
    job.stdout.expect("is up\n", 3);
    (cluster, job)
}

fn wait_until_clear(cluster: &Cluster) {
    eventually("no process is left on any host", || {
        HOSTS.iter().all(|host| cluster.leftovers(host).is_empty())
    });
}

#[test]
#[ignore = "needs root and sshd"]
fn a_killed_rank_is_named_with_its_host_and_signal() {
    let job = program(async |bsp| {
        if bsp.rank() == 1 {
            println!("victim {}", std::process::id());
        }
        endless(bsp).await
    });
    let (cluster, mut job) = running(job);
    let victim = job
        .stdout
        .expect("victim", 1)
        .lines()
        .find_map(|line| line.strip_prefix("victim ")?.parse().ok());
    crate::support::send(victim.unwrap(), Signal::KILL);
    let ended = job.finish().expect(137, &["rank 1 on node3", "SIGKILL"]);
    assert_eq!(ended.stderr.lines().count(), 1, "{}", ended.stderr);
    wait_until_clear(&cluster);
}

#[test]
#[ignore = "needs root and sshd"]
fn a_host_that_is_cut_off_is_named_and_ends_its_own_ranks() {
    let (cluster, job) = running(program(async |bsp| endless(bsp).await));
    cluster.testbed(["cut", "node3"]);
    job.finish().expect(125, &["lost node3", "silent for 4s"]);
    wait_until_clear(&cluster);
}

#[test]
#[ignore = "needs root, sshd and nftables"]
fn a_cut_in_the_data_network_alone_names_the_hosts() {
    let (cluster, job) = running(program(async |bsp| endless(bsp).await));
    cluster.drop_incoming("node3", "ip saddr 10.77.0.2");
    let ended = job.finish().expect(125, &["node2", "node3"]);
    assert!(!ended.stderr.contains("node4"), "{}", ended.stderr);
    wait_until_clear(&cluster);
}

#[test]
#[ignore = "needs root and sshd"]
fn ending_the_launcher_in_any_way_leaves_nothing_on_any_host() {
    let cluster = Cluster::up(HOSTS.len());
    for signals in
        [&[Signal::INT][..], &[Signal::INT, Signal::INT], &[Signal::TERM], &[Signal::KILL]]
    {
        let mut job = cluster.bsprun("node[1-4]").script(PROCESS_TREE).start();
        let pids = process_trees(&mut job, HOSTS.len());
        for &signal in signals {
            job.signal(signal);
        }
        assert_ne!(job.finish().status, Some(0));
        wait_until_clear(&cluster);
        assert_gone(&pids);
    }
}
