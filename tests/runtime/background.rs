//! What can go wrong in a non-blocking call while the program does something else.

use std::time::Duration;

use superstep::prelude::*;
use superstep::testing::{processes, simulated};
use superstep::{Error, Result};

use crate::support::{Launch, bsprun, isolated, program};

fn compute_for_ever() -> Result<()> {
    loop {
        std::thread::park();
    }
}

#[track_caller]
fn assert_names_the_panic(outcome: Result<Vec<()>>, rank: usize, line: u32) {
    let Err(Error::Aborted(report)) = outcome else { panic!("{outcome:?}") };
    assert_eq!((report.rank, &*report.cause), (Some(rank), "panicked: bad operand"));
    assert!(report.site.as_ref().unwrap().starts_with(&format!("{}:{line}:", file!())), "{report}");
}

#[test]
fn an_operator_that_panics_ends_the_job_while_the_caller_computes() {
    let (operator, line) = (|_: u64, _: u64| -> u64 { panic!("bad operand") }, line!());
    let outcome = processes(2, async |bsp| {
        if bsp.rank() == 0 {
            std::thread::sleep(Duration::from_millis(100));
        }
        let _request = bsp.start_reduce(1, vec![1u64], operator);
        compute_for_ever()
    });
    assert_names_the_panic(outcome, 1, line);
}

#[test]
fn a_panic_is_blamed_and_not_the_send_that_it_drops() {
    let (fail, line) = (|| -> Result<()> { panic!("bad operand") }, line!());
    let job = async |bsp: &mut Bsp| {
        if bsp.rank() == 0 {
            let data = vec![0u8; 1];
            tokio::try_join!(biased; bsp.recv(1, 0), bsp.send(1, 1, &data))?;
            return Ok(());
        }
        let team = bsp.comm().clone();
        let request = bsp.spawn(async move {
            team.recv(0, 1).await?;
            tokio::try_join!(biased; team.send_rendezvous(0, 0, &[0u8]), async { fail() })
        });
        request.await.map(drop)
    };
    assert_names_the_panic(processes(2, job), 1, line);
    assert_names_the_panic(simulated(2, job), 1, line);
}

#[test]
fn a_spawned_future_that_panics_ends_the_process_with_or_without_a_launcher() {
    let job = program(async |bsp| {
        let team = bsp.comm().clone();
        let _request = bsp.spawn(async move {
            let received = team.recv(team.rank(), 0).await;
            assert!(received.is_err(), "bad message");
        });
        bsp.send(bsp.rank(), 0, &[0u8]).await?;
        compute_for_ever()
    });
    let words = ["rank 0 on ", "background.rs:", "panicked: bad message"];
    bsprun().args(["-n", "1"]).args(&job).finish().failure(101, &words);
    isolated(&job[0]).args(&job[1..]).env("BSP_RANK", "0").finish().failure(101, &words);
}

#[test]
fn an_operator_may_have_a_large_frame_and_take_long() {
    let job = program(async |bsp| {
        let operator = |left: u64, right: u64| {
            let frame = std::hint::black_box([1u8; 2_400_000]);
            std::thread::sleep(Duration::from_secs(7));
            left + right * u64::from(frame[left as usize])
        };
        // Rank 1's value comes while rank 0 computes, so the progress thread combines it.
        if bsp.rank() == 1 {
            bsp.recv(0, 0).await?;
        }
        let request = bsp.start_reduce(0, vec![20 + bsp.rank() as u64], operator);
        if bsp.rank() == 0 {
            bsp.send(1, 0, &[0u8]).await?;
            std::thread::sleep(Duration::from_secs(1));
        }
        println!("{}", request.await?[0]);
        Ok(())
    });
    let ended = bsprun().args(["-n", "2"]).args(job).finish().ok();
    assert_eq!((ended.sorted_lines(), &*ended.stderr), (vec!["21", "41"], ""));
}
