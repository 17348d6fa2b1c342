//! Time for which a job is stopped counts towards no deadline.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use crate::mock;
use crate::rendezvous::{SECRET, free_address, rank};
use crate::support::{Job, Launch, all_to_all, bsprun, eventually, program};

/// Long enough for a process that has been resumed to act on a deadline that it takes for passed.
const MOMENT: Duration = Duration::from_millis(600);

fn wait_until_joining(rank: &Job) {
    eventually("the rank has a control thread", || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", rank.id())).unwrap().flatten();
        let mut names = threads.flat_map(|thread| std::fs::read(thread.path().join("comm")));
        names.any(|name| name == b"bsp-control\n")
    });
}

#[test]
fn a_dial_outlasts_a_stop_of_both_ranks() {
    let job = program(async |bsp| {
        println!("joined");
        if bsp.rank() == 1 {
            return bsp.recv(0, 0).await.map(drop);
        }
        std::io::stdin().read_line(&mut String::new())?;
        bsp.send(1, 0, &[1u8]).await
    });
    let at = free_address();
    let [mut caller, mut callee] =
        [0, 1].map(|number| rank(&job, number, 2, at).env("BSP_HOST_TIMEOUT", "5s").start());
    callee.stdout.expect("joined", 1);
    callee.signal(Signal::STOP);
    caller.write(b"\n");
    sleep(MOMENT);
    caller.signal(Signal::STOP);
    sleep(Duration::from_secs(6));
    caller.signal(Signal::CONT);
    sleep(MOMENT);
    callee.signal(Signal::CONT);
    caller.finish().ok();
    callee.finish().ok();
}

#[test]
fn the_join_limit_leaves_out_a_stop_of_whichever_rank_comes_first() {
    let job = program(async |bsp| bsp.sync().await);
    let jobs = [0, 1].map(|number| {
        let at = free_address();
        let early = rank(&job, number, 2, at).env("BSP_JOIN_TIMEOUT", "5s").start();
        wait_until_joining(&early);
        sleep(MOMENT / 2);
        early.signal(Signal::STOP);
        (early, rank(&job, 1 - number, 2, at))
    });
    sleep(Duration::from_secs(6));
    for (early, mut late) in jobs {
        early.signal(Signal::CONT);
        sleep(MOMENT);
        let late = late.start();
        early.finish().ok();
        late.finish().ok();
    }
}

#[test]
#[ignore = "takes a quarter of a minute"]
fn a_listener_keeps_a_handshake_through_a_stop() {
    let (job, at) = (program(async |bsp| bsp.sync().await), free_address());
    let listener = rank(&job, 0, 2, at).start();
    eventually("rank 0 listens", || TcpStream::connect(at).is_ok());
    let mut stream = TcpStream::connect(at).unwrap();
    let proof = mock::begin_call(&mut stream, SECRET, 1);
    listener.signal(Signal::STOP);
    sleep(Duration::from_secs(12));
    listener.signal(Signal::CONT);
    sleep(MOMENT);
    stream.write_all(&proof).unwrap();
    stream.read_exact(&mut [0]).expect("a heartbeat from the coordinator");
}

#[test]
#[ignore = "takes half a minute"]
fn ctrl_z_while_128_ranks_first_connect() {
    let job = program(async |bsp| {
        println!("joined");
        all_to_all(bsp).await
    });
    let mut job = bsprun().args(["-n", "128", "--transport", "tcp"]).args(job).start();
    job.stdout.expect("joined", 64);
    job.signal(Signal::TSTP);
    sleep(Duration::from_secs(12));
    job.signal(Signal::CONT);
    assert_eq!(job.finish().ok().stdout.matches("is up").count(), 128);
}
