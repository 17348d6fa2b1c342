//! Ranks that have no file descriptor to spare, or have closed their standard streams.

use std::fs::File;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use superstep::{Bsp, Result};

use crate::support::{Ended, Launch, all_to_all, bsprun, program, program_of};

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
    let mut job = bsprun()
        .args(["-n", "2", "--transport", "tcp", "--host-timeout", host_timeout])
        .args(job)
        .start();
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

#[test]
fn run_keeps_tokio_and_the_links_off_closed_standard_streams() {
    let job = program_of(|| {
        for stream in 0..3 {
            // SAFETY: nothing owns the standard streams, and Rust ignores writes to closed ones.
            #[allow(unsafe_code)]
            unsafe {
                rustix::io::close(stream)
            };
        }
        superstep::run(async |bsp| {
            all_to_all(bsp).await?;
            for stream in 0..3 {
                // A placeholder, which may be there for a moment, leads to the root folder.
                if let Ok(file) = std::fs::read_link(format!("/proc/self/fd/{stream}")) {
                    assert_eq!(file.to_str(), Some("/"), "descriptor {stream}");
                }
            }
            Ok(())
        })
    });
    for transport in ["auto", "tcp"] {
        bsprun().args(["-n", "4", "--transport", transport]).args(&job).finish().ok();
    }
}
