//! Inside a Slurm allocation.

use std::fs;

use rustix::process::Signal;

use crate::harness::Cluster;
use crate::support::{
    Launch, PROCESS_TREE, eventually, is_running, noise, parent_of, process_trees, send,
};

/// A Slurm cluster that forbids ssh.
fn slurm_cluster() -> Cluster {
    let cluster = Cluster::up(4);
    cluster.testbed(["slurm"]);
    cluster.everywhere("rm .ssh/authorized_keys");
    cluster
}

#[test]
#[ignore = "needs root, sshd and Slurm"]
fn an_allocation_gives_the_hosts_and_their_slots() {
    let cluster = slurm_cluster();
    let ended = cluster.sh("node1", "salloc -Q -w 'node[2-4]' -n 9 bsprun --tag-output hostname");
    let by_slurm = cluster
        .sh("node1", "salloc -Q -w 'node[2-4]' -n 9 srun sh -c 'echo [$SLURM_PROCID] $(hostname)'");
    assert_eq!((ended.sorted_lines(), &*ended.stderr), (by_slurm.sorted_lines(), ""));
    assert_eq!(ended.lines().len(), 9);
}

#[test]
#[ignore = "needs root, sshd and Slurm"]
fn the_batch_script_of_the_manual_runs() {
    let cluster = slurm_cluster();
    cluster.install(env!("CARGO_BIN_EXE_ppf"));
    let manual = include_str!("../../docs/cluster.md");
    let script = manual
        .split("```sh\n")
        .find(|block| block.contains("#SBATCH"))
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    fs::write(cluster.home("node1").join("job.sh"), script).unwrap();
    cluster.sh("node1", "sbatch --wait --output=log job.sh || { cat log >&2; false; }");
    let log = fs::read_to_string(cluster.home("node1").join("log")).unwrap();
    assert!(log.contains("16 ranks") && !log.contains("srun"), "{log}");
}

#[test]
#[ignore = "needs root, sshd and Slurm"]
fn bytes_and_statuses_pass_through_srun() {
    let (cluster, input) = (slurm_cluster(), noise(3_000_000));
    let mut command = cluster.command("node1", "salloc");
    let mut job = command.args(["-Q", "-w", "node2", "bsprun"]).script("cat; exit 7").start();
    job.write(&input);
    assert!(job.finish().expect(7, &["rank 0 on node2"]).bytes == input);
}

#[test]
#[ignore = "needs root, sshd and Slurm"]
fn killing_the_launcher_leaves_no_detached_child() {
    let cluster = slurm_cluster();
    let mut command = cluster.command("node1", "salloc");
    command.args([
        "-Q",
        "-w",
        "node[2-3]",
        "sh",
        "-c",
        r#"bsprun sh -c "$0" & echo "launcher=$!"; wait; cat"#,
        PROCESS_TREE,
    ]);
    let mut job = command.start();
    let pids = process_trees(&mut job, 2);
    let text = job.stdout.expect("launcher=", 1);
    let launcher =
        text.lines().find_map(|line| line.strip_prefix("launcher=")?.parse().ok()).unwrap();
    let shell = parent_of(launcher);
    send(launcher, Signal::KILL);
    eventually("all processes are gone", || !pids.iter().copied().any(is_running));
    assert!(is_running(shell), "the allocation ended, so Slurm may have done the clearing up");
}
