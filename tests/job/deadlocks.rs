//! Deadlocks are reported, and long waits are not.

use std::time::Duration;

use superstep::prelude::*;
use superstep::testing::{Processes, processes};
use superstep::{Error, Result, Signature};

/// Longer than the detector takes on a quiet machine.
const LONG: Duration = Duration::from_millis(2500);

/// The error's text, with the columns of this file's sites left out.
fn report<T: std::fmt::Debug>(outcome: Result<T>) -> String {
    let text = outcome.unwrap_err().to_string();
    let without_column = |word: &str| match word.split(':').collect::<Vec<_>>()[..] {
        [file!(), line, _] => format!("L{line}"),
        [file!(), line, _, ""] => format!("L{line}:"),
        _ => word.to_owned(),
    };
    text.split(' ').map(without_column).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_skipped_sync_is_reported_with_both_lines() {
    let line = line!();
    let outcome = processes(2, async |bsp| {
        bsp.sync().await?;
        match bsp.rank() {
            0 => bsp.recv(1, 7).await.map(drop),
            _ => bsp.sync().await,
        }
    });
    assert!(matches!(outcome, Err(Error::Deadlock(_))), "{outcome:?}");
    let (recv, sync) = (line + 4, line + 5);
    let expected = format!(
        "deadlock: every rank waits, and nothing is in flight
  rank 0 on localhost, superstep 1, in recv at L{recv}: rank 0 waits for rank 1 (tag 7)
  rank 1 on localhost, superstep 1, in sync at L{sync}: rank 1 waits for rank 0"
    );
    assert_eq!(report(outcome), expected);
}

#[test]
fn receives_that_nobody_sends_to_are_grouped() {
    let outcome = Processes::new(5)
        .hosts(&[0, 0, 0, 1, 1])
        .run(async |bsp| bsp.recv(None, None).await.map(drop));
    let report = report(outcome);
    assert!(report.contains("ranks 0-4 on host0, host1, superstep 0, in recv at L"), "{report}");
    assert!(report.ends_with(": ranks 0-4 wait for any rank"), "{report}");
}

#[test]
fn collectives_in_different_orders_on_two_teams() {
    let outcome = processes(2, async |bsp| {
        let (red, blue) = (bsp.duplicate(), bsp.duplicate());
        if bsp.rank() == 0 {
            red.barrier().await?;
            blue.allreduce(&mut [1u8], Sum).await
        } else {
            blue.allreduce(&mut [1u8], Sum).await?;
            red.barrier().await
        }
    });
    let report = report(outcome);
    assert!(report.contains("rank 0 on localhost, superstep 0, in barrier at L"), "{report}");
    assert!(report.contains("rank 1 on localhost, superstep 0, in allreduce at L"), "{report}");
}

#[test]
fn mismatched_collectives_in_which_all_ranks_only_wait() {
    let outcome = processes(2, async |bsp| {
        let call = bsp.begin(Signature::new("fetch").root(bsp.next()));
        let received = call.recv(bsp.next(), 0).await.map(drop);
        call.finish(received)
    });
    assert!(matches!(outcome, Err(Error::Mismatch(_))), "{outcome:?}");
    let report = report(outcome);
    assert!(report.contains("rank 0 called fetch with root 1 at L"), "{report}");
    assert!(report.contains("but rank 1 called fetch with root 0 at L"), "{report}");
}

#[test]
fn non_blocking_calls_and_unmatched_sends_deadlock_too() {
    let outcome = processes(3, async |bsp| {
        let comm = bsp.comm().clone();
        let receive = async move { comm.recv(2, 1).await.map(drop) };
        match bsp.rank() {
            0 => bsp.spawn(receive).await,
            1 => {
                drop(bsp.spawn(receive));
                Ok(())
            }
            _ => bsp.send_rendezvous(0, 2, &[1u8]).await,
        }
    });
    let report = report(outcome);
    assert!(report.contains("ranks 0-1 wait for rank 2 (tag 1)"), "{report}");
    assert!(report.contains("rank 2 waits for rank 0 to receive (tag 2)"), "{report}");
}

/// Each way of passing time is the only reason why its job is not deadlocked.
macro_rules! is_no_deadlock {
    ($($name:ident: |$bsp:ident| $delay:expr;)*) => {$(
        #[test]
        fn $name() {
            let outcome = processes(2, async |$bsp| {
                if $bsp.rank() == 0 {
                    $delay;
                }
                $bsp.sync().await
            });
            assert_eq!(outcome, Ok(vec![(); 2]));
        }
    )*};
}

is_no_deadlock! {
    a_rank_that_sleeps_is_not_deadlocked: |bsp| std::thread::sleep(LONG);
    a_rank_that_reads_is_not_deadlocked: |bsp| {
        let mut sleeper = std::process::Command::new("sleep");
        sleeper.arg(LONG.as_secs_f64().to_string()).output()?;
    };
    a_rank_that_waits_with_a_timeout_is_not_deadlocked: |bsp| {
        assert!(tokio::time::timeout(LONG, bsp.recv(1, 0)).await.is_err());
    };
    a_timeout_inside_a_request_is_no_deadlock: |bsp| {
        let (comm, timer) = (bsp.comm().clone(), tokio::time::sleep(LONG));
        let request = bsp.spawn(async move {
            tokio::select! {
                _ = comm.recv(1, 0) => false,
                () = timer => true,
            }
        });
        assert!(request.await);
    };
    a_rank_with_a_thread_that_will_send_is_not_deadlocked: |bsp| {
        let comm = bsp.comm().clone();
        std::thread::spawn(move || {
            std::thread::sleep(LONG);
            drop(comm.start_send(0, 0, vec![1u8]));
        });
        bsp.recv(0, 0).await?;
    };
    a_rank_with_a_task_that_will_send_is_not_deadlocked: |bsp| {
        let comm = bsp.comm().clone();
        tokio::spawn(async move {
            tokio::time::sleep(LONG).await;
            comm.send(0, 0, &[1u8]).await
        });
        bsp.recv(0, 0).await?;
    };
}

#[test]
fn the_opt_in_check_reports_syncs_at_different_lines() {
    let program = async |bsp: &mut Bsp| match bsp.rank() {
        0 => bsp.sync().await,
        _ => {
            bsp.label("the other line");
            bsp.sync().await
        }
    };
    let line = line!();
    assert_eq!(processes(2, program), Ok(vec![(); 2]));
    let report = report(Processes::new(2).setting("BSP_CHECK_SYNCS", "1").run(program));
    assert!(report.contains(&format!("rank 0 called sync at L{}", line - 6)), "{report}");
    assert!(report.contains(&format!("rank 1 called sync at L{}", line - 3)), "{report}");
}

#[test]
fn a_timeout_shows_stragglers_first() {
    let outcome = Processes::new(4).hosts(&[0, 0, 1, 1]).timeout(LONG).run(async |bsp| {
        bsp.sync().await?;
        while bsp.rank() == 2 {
            std::thread::park();
        }
        bsp.sync().await
    });
    let report = report(outcome);
    let lines: Vec<&str> = report.lines().collect();
    assert_eq!(
        lines[..2],
        ["the job ran past its time limit of 2s 500ms", "status, stragglers first:"]
    );
    assert!(lines[2].starts_with("  rank 2 on host1, superstep 1: computing for "), "{report}");
    assert!(
        lines[3].starts_with("  ranks 0-1, 3 on host0, host1, superstep 1: in sync at L"),
        "{report}"
    );
    assert_eq!(lines.len(), 4, "{report}");
}
