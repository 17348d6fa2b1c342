//! Ranks that have no file descriptor to spare.

use std::fs::File;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use superstep::{Bsp, Result};

use crate::support::{Ended, Launch, bsprun, program};

/// Rank 0 opens the link to rank 1, once `full` has only `spare` descriptors left.
async fn connect(bsp: &mut Bsp, full: usize, spare: usize, lasts: Duration) -> Result<()> {
    if bsp.rank() == full {
        setrlimit(Resource::Nofile, Rlimit { current: Some(100), maximum: Some(100) }).unwrap();
        let mut files: Vec<File> = std::iter::from_fn(|| File::open("/").ok()).collect();
        files.truncate(files.len() - spare);
        std::thread::spawn(move || {
            std::thread::sleep(lasts);
            drop(files);
        });
    }
    println!("ready");
    if bsp.rank() == 1 {
        return bsp.recv(0, 0).await.map(drop);
    }
    std::io::stdin().read_line(&mut String::new())?;
    bsp.send(1, 0, &[1u8]).await
}

fn run(job: [String; 6], host_timeout: &str) -> Ended {
    let mut job = bsprun().args(["-n", "2", "--host-timeout", host_timeout]).args(job).start();
    job.stdout.expect("ready", 2);
    job.finish()
}

#[track_caller]
fn assert_blames(ended: Ended, rank: usize) {
    let culprit = format!("bsprun: rank {rank} ");
    ended.failure(125, &[&culprit, "run out of file descriptors", "may have 100", "ulimit -n"]);
    assert!(!ended.stderr.contains("firewall"), "{}", ended.stderr);
}

#[test]
fn a_rank_that_cannot_dial_says_that_it_lacks_descriptors() {
    assert_blames(run(program(async |bsp| connect(bsp, 0, 0, Duration::MAX).await), "3s"), 0);
}

#[test]
fn a_rank_that_cannot_accept_says_that_it_lacks_descriptors() {
    assert_blames(run(program(async |bsp| connect(bsp, 1, 0, Duration::MAX).await), "3s"), 1);
}

#[test]
fn the_last_descriptor_is_enough_for_a_link() {
    run(program(async |bsp| connect(bsp, 1, 1, Duration::MAX).await), "10s").ok();
}

#[test]
fn a_shortage_that_passes_only_delays_the_job() {
    run(program(async |bsp| connect(bsp, 1, 0, Duration::from_secs(2)).await), "20s").ok();
}
