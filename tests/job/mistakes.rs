//! What a Rust program's author is told of the usual mistakes.

use std::time::Duration;

use anyhow::Context;
use superstep::prelude::*;
use superstep::testing::{processes, simulated};

use crate::support::{Ended, Launch, bsprun, program, program_of};

fn launch(flags: &str, program: [String; 6]) -> Ended {
    bsprun().args(flags.split(' ')).args(program).env("RUST_BACKTRACE", "1").finish()
}

fn cause(ranks: usize, program: impl AsyncFn(&mut Bsp) -> superstep::Result<()>) -> String {
    simulated(ranks, program).unwrap_err().report().cause.clone()
}

#[test]
fn another_type_and_a_message_that_nobody_receives_get_one_warning_each() {
    let program = program(async |bsp| {
        for _ in 0..3 {
            bsp.send(bsp.next(), 0, &[1i64]).await?;
            bsp.recv_into(bsp.previous(), 0, &mut [0f64]).await?;
        }
        bsp.send(bsp.next(), 9, &[1u16, 2]).await
    });
    for flags in ["-n 3", "-n 3 --transport tcp", "-n 3 -platform ring:3,1Gbps,1us"] {
        let ended = launch(flags, program.clone()).expect(0, &[]);
        let lines = Vec::from_iter(ended.stderr.lines());
        assert!(lines.len() == 2 && lines[0].starts_with("bsprun: warning: rank "), "{lines:?}");
        assert!(lines[0].ends_with("sent i64, which is received as f64"), "{lines:?}");
        assert!(lines[1].ends_with("with tag 9 (4 bytes)"), "{lines:?}");
    }
}

#[test]
fn bytes_and_arrays_go_with_any_type_but_to_vec_is_checked() {
    let program = program(async |bsp| {
        bsp.send(0, 0, &[[1i64; 2]]).await?;
        bsp.recv_into(0, 0, &mut [0f64; 2]).await?;
        bsp.send(0, 0, &[1usize]).await?;
        bsp.recv(0, 0).await?.to_vec::<u8>()?;
        bsp.post(0, 0, vec![1u32]).await?;
        bsp.recv(0, 0).await?.to_vec::<f32>().map(drop)
    });
    launch("-n 1", program)
        .expect(0, &["to_vec at tests/job/mistakes.rs", "u32, which is received as f32"]);
}

#[test]
fn a_deadlock_beside_idle_threads_ends_the_job_on_request() {
    let program = program(async |bsp| {
        rayon::join(|| (), || ());
        bsp.recv(bsp.next(), 0).await.map(drop)
    });
    launch("-n 2 --deadlock abort", program).expect(1, &["bsprun: deadlock", "in recv at"]);
}

#[test]
fn only_the_first_of_several_panics_is_shown_with_its_backtrace() {
    let program = program(async |bsp| {
        bsp.sync().await?;
        panic!("boom on {}", bsp.rank())
    });
    let stderr = launch("-n 4", program).expect(101, &["Some details are omitted"]).stderr;
    assert_eq!(stderr.matches("stack backtrace:").count(), 1, "{stderr}");
}

#[test]
fn a_programs_own_errors_end_the_job_and_come_back_whole() {
    let program = program_of(|| {
        let outcome = superstep::try_run(async |bsp| {
            ["1", "two"][bsp.rank()].parse::<u8>().context("reading the input")?;
            anyhow::Ok(bsp.sync().await?)
        });
        println!("own: {}", outcome.unwrap_err().is::<std::num::ParseIntError>());
        Ok(())
    });
    let ended =
        launch("-n 2", program).expect(1, &["rank 1 on", "reading the input", "invalid digit"]);
    assert!(ended.stdout.contains("own: true"), "{}", ended.stdout);
}

#[test]
fn a_program_that_returns_early_is_said_to() {
    let text = cause(2, async |bsp| if bsp.rank() == 0 { bsp.sync().await } else { Ok(()) });
    assert!(text.contains("rank 1's program returned") && !text.contains("start.rs"), "{text}");
    let text = cause(2, async |bsp| match bsp.rank() {
        0 => bsp.recv(1, 0).await.map(drop),
        _ => Ok(()),
    });
    assert!(text.contains("rank 1 on host1, superstep 0, after the program returned"), "{text}");
}

#[test]
fn lengths_are_counted_in_elements() {
    let text = cause(1, async |bsp| {
        let area = bsp.register(vec![0f64; 4]);
        bsp.put(0, area, 3, &[1.0, 2.0]);
        bsp.sync().await
    });
    assert_eq!(text, "elements 3..5 are out of bounds: the area has 4 elements on rank 0");
    let text = cause(1, async |bsp| {
        bsp.send(0, 0, &[1f64; 3]).await?;
        bsp.recv_into(0, 0, &mut [0f64; 5]).await
    });
    assert_eq!(text, "rank 0 sent 3 elements where 5 were expected");
}

#[test]
fn a_deadlock_report_has_the_message_that_waits_and_the_true_number_of_calls() {
    let wrong_tag = processes(2, async |bsp| {
        bsp.send(bsp.next(), 3, &[0u64]).await?;
        bsp.recv(bsp.next(), 4).await.map(drop)
    });
    let text = wrong_tag.unwrap_err().to_string();
    assert!(
        text.contains("rank 1 has not received a message from rank 0 with tag 3 (8 bytes)"),
        "{text}"
    );
    let text = cause(1, async |bsp| {
        let receive = |tag| {
            let team = bsp.comm().clone();
            bsp.spawn(async move { team.recv(0, tag).await })
        };
        Vec::from_iter((0..1000).map(receive)).remove(0).await.map(drop)
    });
    assert!(text.ends_with("6, 7, and 992 more), in 1000 pending calls"), "{text}");
}

#[test]
#[should_panic(expected = "boom")]
fn a_ranks_panic_reaches_should_panic() {
    processes(2, async |bsp| if bsp.rank() == 0 { Ok(()) } else { panic!("boom") }).unwrap();
}

async fn use_tokio(bsp: &mut Bsp) -> superstep::Result<usize> {
    tokio::time::sleep(Duration::from_millis(2)).await;
    tokio::task::yield_now().await;
    let one = tokio::spawn(async { 1 }).await.unwrap();
    bsp.allreduce_value(one, Sum).await
}

#[tokio::test]
async fn jobs_run_within_a_tokio_test() {
    assert_eq!(processes(2, use_tokio), Ok(vec![2; 2]));
    assert_eq!(simulated(200, use_tokio), Ok(vec![200; 200]));
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_run_within_a_tokio_test_of_several_threads() {
    assert_eq!(processes(2, use_tokio), Ok(vec![2; 2]));
    assert_eq!(simulated(2, use_tokio), Ok(vec![2; 2]));
}
