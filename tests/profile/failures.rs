//! A job that fails keeps its profile.

use superstep::Error;
use superstep::prelude::*;

use crate::trace::{Trace, names};

#[test]
fn an_abort_leaves_every_step_and_the_calls_that_were_cut_short() {
    let trace = Trace::new();
    let program = async |bsp: &mut Bsp| {
        for _ in 0..50 {
            bsp.sync().await?;
        }
        if bsp.rank() == 0 {
            let call = bsp.barrier();
            bsp.send(1, 0, &[0u8]).await?;
            return call.await;
        }
        bsp.recv(0, 0).await?;
        Err(bsp.abort("no \"pivot\""))
    };
    assert!(matches!(trace.processes(2).run(program), Err(Error::Aborted(_))));
    assert_eq!([0, 1].map(|rank| trace.of(rank, "superstep").len()), [50, 50]);
    let calls = trace.of(0, "collective");
    assert!(names(&calls) == ["barrier"] && calls[0]["args"]["unfinished"] == true, "{calls:?}");
    let failures = [trace.of(0, "failure"), trace.of(1, "failure")].concat();
    assert_eq!(failures.len(), 1);
    assert!(failures[0]["args"]["error"].as_str().unwrap().ends_with("no \"pivot\""));
}

#[test]
fn a_killed_rank_keeps_most_of_its_steps_and_the_others_all() {
    let trace = Trace::new();
    let program = async |bsp: &mut Bsp| {
        for _ in 0..100 {
            bsp.sync().await?;
        }
        if bsp.rank() == 1 {
            bsp.recv(0, 0).await?;
            let _ = rustix::process::kill_process(
                rustix::process::getpid(),
                rustix::process::Signal::KILL,
            );
        }
        bsp.send(1, 0, &[0u8]).await?;
        bsp.recv(1, 0).await.map(drop)
    };
    assert!(matches!(trace.processes(2).run(program), Err(Error::Lost(_))));
    assert_eq!(trace.of(0, "superstep").len(), 100);
    assert!(trace.of(1, "superstep").len() >= 40);
}

#[test]
fn a_deadlock_shows_where_each_rank_stood() {
    let trace = Trace::new();
    let program = async |bsp: &mut Bsp| match bsp.rank() {
        0 => bsp.sync().await,
        _ => bsp.recv(0, 7).await.map(drop),
    };
    assert!(matches!(trace.simulated(2).run(program), Err(Error::Deadlock(_))));
    for last in [trace.of(0, "superstep"), trace.of(1, "wait")] {
        assert!(last.len() == 1 && last[0]["args"]["unfinished"] == true, "{last:?}");
    }
}
