//! `Bsp::join`, for a program that has a tokio runtime of its own.

use superstep::prelude::*;

use crate::harness::pass_round;
use crate::support::{Launch, bsprun, program_of};

fn within_tokio(body: impl Future<Output = superstep::Result<()>>) -> superstep::Result<()> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()?
        .block_on(body)
}

#[test]
fn tasks_on_other_threads_communicate() {
    let job = program_of(|| {
        within_tokio(async {
            let mut bsp = Bsp::join().await?;
            let team = bsp.duplicate();
            let task = tokio::spawn(async move {
                let mut sums = vec![team.rank() as u64; 100_000];
                team.allreduce(&mut sums, Sum).await.map(|()| sums[99_999])
            });
            println!("{} {}", pass_round(&mut bsp).await?, task.await.unwrap()?);
            bsp.finish().await
        })
    });
    let ended = bsprun().args(["-n", "3"]).args(&job).finish().ok();
    assert_eq!(ended.sorted_lines(), ["0 3", "1 3", "2 3"]);

    let simulated = bsprun().args(["-platform", "ring:3,1Gbps,1us"]).args(&job).finish();
    assert_eq!(simulated.ok().sorted_lines(), ["0 3", "1 3", "2 3"]);
}

#[test]
fn a_standstill_that_cannot_be_proved_a_deadlock_gets_a_warning() {
    let job =
        program_of(|| within_tokio(async { Bsp::join().await?.recv(None, 7).await.map(drop) }));
    let mut job = bsprun().args(["-n", "2"]).args(job).start();
    let warning = job.stderr.expect("(tag 7)", 1);
    assert!(warning.starts_with("bsprun: warning: every rank waits"), "{warning}");
}
