//! Inside a Slurm allocation.

use std::fs;

use rustix::process::Signal;

use crate::harness::Cluster;
use crate::support::{
    Launch, PROCESS_TREE, eventually, is_running, noise, parent_of, process_trees, send,
};

/// A Slurm cluster that forbids ssh.
fn slurm_cluster() -> Cluster {
    tracking_by("linuxproc")
}

/// With `linuxproc` Slurm signals all processes of a step, as with `cgroup`. With `pgid` it does not.
fn tracking_by(proctrack: &str) -> Cluster {
    let cluster = Cluster::up(4);
    cluster.testbed(["slurm", "4", proctrack]);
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

#[test]
#[ignore = "needs root, sshd and Slurm"]
fn the_ranks_have_all_that_the_job_has_on_their_node() {
    let cluster = slurm_cluster();
    let show = r#"[ $BSP_LOCAL_RANK = 0 ] || exit 0
        echo $BSP_LOCAL_SIZE ranks, per task $SLURM_CPUS_PER_TASK, GPUs $CUDA_VISIBLE_DEVICES, \
          $(scontrol show step $SLURM_JOB_ID.$SLURM_STEP_ID | grep TRES= | grep -oE '(cpu|mem)=[0-9]+')"#;
    fs::write(cluster.home("node1").join("job.sh"), "#!/bin/sh\nbsprun sh -c \"$1\"").unwrap();
    for (flags, expected) in [
        ("--ntasks-per-node=4 --cpus-per-task=1", "4 ranks, per task 1, GPUs , cpu=4 mem=400"),
        (
            "--ntasks-per-node=2 --cpus-per-task=2 --mem=700",
            "2 ranks, per task 2, GPUs , cpu=4 mem=700",
        ),
        ("--ntasks-per-node=2 --gpus=4", "2 ranks, per task , GPUs 0,1, cpu=2 mem=200"),
        (
            "--ntasks-per-node=2 --gpus-per-task=1 --mem-per-cpu=50",
            "2 ranks, per task , GPUs 0,1, cpu=2 mem=100",
        ),
        ("--gpus=4 --ntasks-per-gpu=1", "2 ranks, per task , GPUs 0,1, cpu=2 mem=200"),
        (
            "--ntasks-per-node=2 --gres=gpu:2 --cpus-per-gpu=2",
            "2 ranks, per task , GPUs 0,1, cpu=4 mem=400",
        ),
    ] {
        let submit = format!("sbatch -Q --wait --output=log -N 2 {flags} job.sh \"$0\"; cat log");
        let ended = cluster.command("node1", "sh").args(["-c", &submit, show]).finish();
        assert_eq!(ended.lines(), [expected; 2], "{flags}: {}", ended.stderr);
    }
}

#[test]
#[ignore = "needs root, sshd and Slurm"]
fn ranks_get_each_of_slurms_signals_once_and_its_time_to_save() {
    let rank = r#"for name in USR1 USR2; do trap "echo $name >>~/log" $name; done
        trap 'echo TERM >>~/log; saving=yes' TERM
        mkfifo ~/idle; echo up >>~/log; until [ $saving ]; do read -t 0.1 <>~/idle; done
        for _ in 1 2 3 4; do read -t 1 <>~/idle; done; echo saved >>~/log"#;
    for (proctrack, launch) in [("linuxproc", "bsprun"), ("pgid", "exec bsprun")] {
        let cluster = tracking_by(proctrack);
        let script = format!("#!/bin/sh\n{launch} bash -c \"$1\"");
        fs::write(cluster.home("node1").join("job.sh"), script).unwrap();
        cluster.command("node1", "sbatch").args(["-N", "2", "job.sh", rank]).finish().ok();
        let logs = ["node1", "node2"].map(|host| cluster.home(host).join("log"));
        let mut expected = String::new();
        let mut steps =
            vec![("true", "up"), ("scancel -s USR1 1", "USR1"), ("scancel -s USR2 1", "USR2")];
        if launch.starts_with("exec") {
            steps.push(("scancel --batch -s USR1 1", "USR1"));
        }
        for (command, line) in steps.into_iter().chain([("scancel 1", "TERM"), ("true", "saved")]) {
            cluster.sh("node1", command);
            expected += &format!("{line}\n");
            let texts = || logs.iter().map(|log| fs::read_to_string(log).unwrap_or_default());
            let what = format!("both ranks have logged {line} under {proctrack}");
            eventually(&what, || texts().all(|text| text.len() >= expected.len()));
            assert_eq!(Vec::from_iter(texts()), [&*expected; 2], "{proctrack}");
        }
        eventually("the job has left", || cluster.leftovers("node2").is_empty());
    }
}

#[test]
#[ignore = "needs root, sshd and Slurm"]
fn srun_in_an_interactive_step_is_refused_and_a_plain_run_is_not() {
    let cluster = slurm_cluster();
    cluster.install(env!("CARGO_BIN_EXE_ppf"));
    let mut job = cluster
        .command("node1", "script")
        .args(["-qec", "SHELL=/bin/sh salloc -Q -w node1 -n 4", "/dev/null"])
        .start();
    job.write(b"srun -n4 ppf 2 8 1; echo srun=$?; ppf 2 8 1; echo alone=$?; exit\n");
    let text = job.stdout.expect("alone=0", 1);
    assert!(
        text.contains("srun=1") && text.matches("one of 4 tasks of srun").count() == 4,
        "{text}"
    );
}
