//! Ranks that `bsprun` did not start: alone, under another launcher, or at a rendezvous.

use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};

use rustix::process::Signal;

use crate::mock;
use crate::rendezvous::{SECRET, free_address, rank};
use crate::support::{Launch, all_to_all, bsprun, endless, isolated, program, program_of, send};

#[test]
fn tasks_of_srun_or_mpirun_stop_and_print_the_line_to_use() {
    let ppf = env!("CARGO_BIN_EXE_ppf");
    let run = |variables: &[(&str, &str)]| {
        isolated(ppf).args(["2", "8", "1"]).envs(variables.iter().copied()).finish()
    };
    for (variable, launcher) in [
        ("SLURM_STEP_NUM_TASKS", "srun"),
        ("OMPI_COMM_WORLD_SIZE", "mpirun"),
        ("PMI_SIZE", "mpirun"),
    ] {
        let words = [launcher, "`bsprun -npes 4 ", "ppf", " 2 8 1`"];
        assert_eq!(run(&[(variable, "4")]).expect(1, &words).stdout, "");
        run(&[(variable, "1")]).ok();
    }
    // A batch script, and the one shell of `srun --pty`.
    run(&[("SLURM_NTASKS", "4")]).ok();
    run(&[("SLURM_STEP_NUM_TASKS", "4"), ("SLURM_PTY_PORT", "1")]).ok();
    // A step that is started from that shell.
    let step = [("SLURM_STEP_NUM_TASKS", "4"), ("SLURM_PTY_PORT", "1"), ("SLURM_PROCID", "1")];
    run(&step).expect(1, &["4 tasks of srun"]);
}

#[test]
fn another_protocol_is_refused_at_the_handshake_with_both_versions() {
    let job = program(async |bsp| bsp.sync().await);
    for variable in ["BSP_AGENT", "BSP_RENDEZVOUS"] {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        let rank = rank(&job, 1, 2, address).env(variable, address.to_string()).start();
        let mut stream = listener.accept().unwrap().0;
        let ours = format!("protocol {} ", mock::answer(&mut stream, SECRET, 999));
        rank.finish().expect(1, &["rank 1", &ours, "protocol 999 "]);
        assert_eq!(stream.read(&mut [0]).unwrap(), 0, "the rank went on after the handshake");
    }
}

#[test]
fn bad_variables_are_named() {
    let job = program(async |bsp| bsp.sync().await);
    for (name, value) in [
        ("BSP_RANK", "2"),
        ("BSP_RANK", "-1"),
        ("BSP_SIZE", "0"),
        ("BSP_SIZE", "99999999999"),
        ("BSP_SECRET", ""),
        ("BSP_RENDEZVOUS", "127.0.0.1"),
        ("BSP_HOST_TIMEOUT", "soon"),
        ("BSP_JOIN_TIMEOUT", "-3"),
    ] {
        rank(&job, 0, 2, free_address()).env(name, value).finish().expect(1, &[name]);
    }
}

#[test]
fn a_rank_with_another_secret_is_told_so_and_the_job_goes_on() {
    let (job, at) = (program(async |bsp| all_to_all(bsp).await), free_address());
    let first = rank(&job, 0, 2, at).start();
    let mut impostor = rank(&job, 1, 2, at);
    impostor.env("BSP_SECRET", "a guess").env("BSP_JOIN_TIMEOUT", "0.3");
    // Rank 0 may not be listening yet.
    assert!((0..100).any(|_| impostor.finish().stderr.contains("another job's secret")));
    rank(&job, 1, 2, at).finish().ok();
    first.finish().ok();
}

#[test]
fn ranks_that_never_come_or_disagree_on_the_size_are_named() {
    let job = program(async |bsp| bsp.sync().await);
    let mut alone = rank(&job, 0, 3, free_address());
    alone.env("BSP_JOIN_TIMEOUT", "0.5").finish().expect(1, &["1-2 did not join within 500ms"]);

    let at = free_address();
    let (first, _second) = (rank(&job, 0, 2, at).start(), rank(&job, 1, 3, at).start());
    first.finish().expect(1, &["rank 1", "its BSP_SIZE is 3, but the job has 2 ranks"]);
}

#[test]
fn without_a_launcher_every_rank_names_the_one_that_was_lost() {
    let job = program(async |bsp| endless(bsp).await);
    for victim in [0, 2] {
        let at = free_address();
        let mut ranks: Vec<_> = (0..3).map(|number| rank(&job, number, 3, at).start()).collect();
        for rank in &mut ranks {
            rank.stdout.expect("is up", 1);
        }
        let lost = ranks.remove(victim);
        lost.signal(Signal::KILL);
        for survivor in ranks {
            survivor.finish().expect(1, &[&format!("rank {victim} ")]);
        }
    }
}

#[test]
fn a_rank_that_is_stopped_between_connecting_and_joining_is_named() {
    let job = program_of(|| {
        let variable = |name| std::env::var(name).unwrap();
        let mut stream = std::net::TcpStream::connect(variable("BSP_AGENT"))?;
        crate::mock::call(&mut stream, &variable("BSP_SECRET"), 0);
        send(std::process::id(), Signal::STOP);
        loop {
            std::thread::park();
        }
    });
    let ended = bsprun().args(["-n", "1", "--host-timeout", "3s"]).args(job).finish();
    ended.failure(125, &["rank 0", "stopped by a signal"]);
}
