//! The algorithms for shared memory, where their slots are short, shared or misused.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use superstep::prelude::*;
use superstep::testing::Processes;
use superstep::{Error, Result};
use superstep_collectives::raw::tuning::{Case, Operation, choice_for};

use crate::support::own_memory;

fn job(ranks: usize) -> Processes {
    Processes::new(ranks).setting("BSP_TRANSPORT", "auto")
}

fn words(seed: usize, length: usize) -> Vec<u64> {
    (0..length).map(|index| (seed * 1_000_003 + index) as u64).collect()
}

/// Checks an allreduce on `team`, with values that differ with `seed`.
async fn sum(team: &Comm, seed: usize, length: usize) -> Result<()> {
    let mut data = words(seed + team.rank(), length);
    team.using("shared").allreduce(&mut data, Sum).await?;
    let (p, first) = (team.size(), seed * team.size() + team.size() * (team.size() - 1) / 2);
    assert!(
        data.iter().enumerate().all(|(index, &sum)| sum == (first * 1_000_003 + p * index) as u64)
    );
    Ok(())
}

#[test]
fn they_are_the_default_on_one_host_and_are_refused_over_tcp() {
    for ranks in [2, 5] {
        let chosen = job(ranks).run(async |bsp| {
            let mut names = Vec::new();
            for operation in Operation::ALL {
                for bytes in [80, 1 << 20] {
                    names.push(
                        choice_for(bsp, &Case::new(operation, bytes), None).await?.to_string(),
                    );
                }
            }
            Ok(names)
        });
        let names = chosen.unwrap().remove(0);
        assert!(
            names.iter().all(|name| name.starts_with("shared") || name.starts_with("pull")),
            "{names:?}"
        );
    }
    let tcp = Processes::new(2).setting("BSP_TRANSPORT", "tcp");
    let error = tcp.run(async |bsp| bsp.using("shared").barrier().await).unwrap_err();
    assert!(error.to_string().contains("share memory"), "{error}");
}

/// There are more calls than slots, and more bytes than the arena, and each rank polls them in an
/// order of its own.
#[test]
fn any_number_of_calls_may_be_under_way_in_any_order() {
    for mode in ["spin", "sleep"] {
        let outcome = job(3).setting("BSP_WAIT", mode).run(async |bsp| {
            let teams = Vec::from_iter((0..150).map(|_| bsp.duplicate()));
            let call = |(seed, team)| sum(team, seed, [1, 3000, 40_000][seed % 10 / 4]);
            let mut calls = Vec::from_iter(teams.iter().enumerate().map(call));
            calls.rotate_left(50 * bsp.rank());
            try_join_all(calls).await?;

            // On one team, the later call ends before the earlier is polled.
            let (mut first, mut second) = (words(bsp.rank(), 9), words(bsp.rank(), 300_000));
            let (earlier, later) = (bsp.bcast(0, &mut first), bsp.bcast(2, &mut second));
            later.await?;
            earlier.await?;
            assert!(first == words(0, 9) && second == words(2, 300_000));
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
fn a_root_may_run_far_ahead_of_its_readers() {
    let outcome = job(3).run(async |bsp| {
        for (calls, length) in [(500, 2), (40, 5000), (2, 500_000)] {
            if bsp.rank() == 2 {
                std::thread::sleep(Duration::from_millis(30));
            }
            for call in 0..calls {
                let mut data = words(if bsp.rank() == 0 { call } else { 0 }, length);
                bsp.bcast(0, &mut data).await?;
                assert!(data == words(call, length));
            }
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_rank_that_is_paced_in_code_keeps_to_its_rate() {
    let seconds = job(3).run(async |bsp| {
        if bsp.rank() == 1 {
            let mut pacing = bsp.pacing();
            (pacing.packet_size, pacing.send_latency) = (10_000, Duration::from_millis(1));
            bsp.set_pacing(pacing);
        }
        let start = bsp.time();
        sum(bsp, 0, 62_500).await?;
        Ok(bsp.time() - start)
    });
    assert!(seconds.unwrap()[1] > 0.95 * 0.1);
}

/// Their publications go as messages, for which neither has credit until the other reads.
#[test]
fn paced_ranks_that_have_no_credit_do_not_wait_for_each_other() {
    let outcome = job(2).run(async |bsp| {
        let mut pacing = bsp.pacing();
        (pacing.packet_size, pacing.send_latency) = (1 << 20, Duration::from_micros(100));
        bsp.set_pacing(pacing);
        bsp.send(bsp.next(), 0, &vec![0u8; 2 << 20]).await?;
        sum(bsp, 0, 100_000).await?;
        bsp.recv(bsp.next(), 0).await.map(drop)
    });
    outcome.unwrap();
}

/// Without the capability, not even root may read the memory of a process that is not dumpable.
fn forbid_reading() {
    let mut capabilities = capabilities(None).unwrap();
    capabilities.effective.remove(CapabilitySet::SYS_PTRACE);
    set_capabilities(None, capabilities).unwrap();
    set_dumpable_behavior(DumpableBehavior::NotDumpable).unwrap();
}

#[test]
fn pulling_is_right_where_ranks_may_not_read_one_another_or_no_longer_may() {
    const BLOCK: usize = 40_000;
    for ranks in [2, 3, 4] {
        let outcome = job(ranks).run(async |bsp| {
            let (rank, p) = (bsp.rank(), bsp.size());
            for call in 0..20 {
                if call == [10, 0][p % 2] {
                    forbid_reading();
                }
                let (input, mut output) = (words(call + rank, p * BLOCK), vec![0; p * BLOCK]);
                bsp.using("pull").alltoall(&input, &mut output).await?;
                for (from, block) in output.chunks(BLOCK).enumerate() {
                    assert!(block == &words(call + from, p * BLOCK)[rank * BLOCK..][..BLOCK]);
                }
            }
            let mut processes = vec![0; p];
            bsp.allgather(&[std::process::id()], &mut processes).await?;
            assert!(std::fs::File::open(format!("/proc/{}/mem", processes[bsp.next()])).is_err());
            bsp.barrier().await
        });
        outcome.unwrap();
    }
}

/// Rank 1 drops enough calls to leave every slot of rank 0 unread.
#[test]
fn dropped_calls_give_their_slots_back() {
    let outcome = job(2).run(async |bsp| {
        let teams = Vec::from_iter((0..400).map(|_| bsp.duplicate()));
        let mut data = [0u8; 500];
        for team in &teams {
            team.barrier().await?;
        }
        if bsp.rank() == 1 {
            assert!(teams.iter().all(|team| team.bcast(0, &mut data).now_or_never().is_none()));
        }
        bsp.barrier().await?;
        if bsp.rank() == 0 {
            for team in &teams[..200] {
                team.bcast(0, &mut data).await?;
            }
        }
        bsp.barrier().await?;
        let before = own_memory("RssShmem");
        for _ in 0..1000 {
            bsp.bcast(0, &mut data).await?;
            bsp.barrier().await?;
        }
        // Without slots, those calls would have gone through a ring, and touched all its pages.
        assert!(own_memory("RssShmem") < before + 100_000);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn ten_thousand_teams_leak_no_shared_memory() {
    let outcome = job(3).run(async |bsp| {
        for seed in 0..10_000 {
            sum(&bsp.duplicate(), seed, [1, 20][seed % 2]).await?;
        }
        // Had slots leaked, calls would have gone through the rings, and filled their pages.
        Ok(own_memory("RssShmem"))
    });
    let bytes = outcome.unwrap();
    assert!(bytes.iter().all(|&bytes| bytes < 1 << 20), "{bytes:?}");
}

/// Both ranks take themselves for the root, so neither waits or reads.
#[test]
fn a_mismatch_in_which_nobody_reads_is_caught() {
    for has_later_call in [false, true] {
        let outcome = job(2).run(async |bsp| {
            let team = bsp.duplicate();
            team.bcast(bsp.rank(), &mut [0u8]).await?;
            if has_later_call {
                team.barrier().await?;
                unreachable!("a call after a mismatch has ended");
            }
            Ok(())
        });
        let Err(Error::Mismatch(report)) = outcome else { panic!("{outcome:?}") };
        assert!(
            ["with root 0", "with root 1"].iter().all(|root| report.cause.contains(root)),
            "{report}"
        );
    }
}

#[test]
fn a_mismatch_is_caught_many_calls_later() {
    let outcome = job(2).run(async |bsp| {
        let team = bsp.duplicate();
        if bsp.rank() == 0 {
            team.bcast(0, &mut [0u8]).await?;
        }
        for _ in 0..1000 {
            bsp.barrier().await?;
        }
        if bsp.rank() == 1 {
            team.bcast(0, &mut [0u8; 2]).await?;
        }
        bsp.barrier().await
    });
    let Err(Error::Mismatch(report)) = outcome else { panic!("{outcome:?}") };
    assert!(["of 1 × u8", "of 2 × u8"].iter().all(|call| report.cause.contains(call)), "{report}");
}

/// A thread that might yet act keeps the job from being taken for deadlocked.
#[test]
fn a_mismatch_is_caught_though_no_deadlock_can_be_proved() {
    let outcome = job(3).run(async |bsp| {
        std::thread::spawn(|| std::thread::sleep(Duration::from_secs(600)));
        bsp.allreduce(&mut vec![0u64; 1 + bsp.rank() / 2], Sum).await
    });
    let Err(Error::Mismatch(report)) = outcome else { panic!("{outcome:?}") };
    assert!(
        ["of 1 × u64", "of 2 × u64"].iter().all(|call| report.cause.contains(call)),
        "{report}"
    );
}

#[test]
fn a_deadlock_report_names_the_reader_that_a_root_waits_for() {
    let outcome = job(2).run(async |bsp| match bsp.rank() {
        0 => bsp.bcast(0, &mut vec![0u8; 9 << 20]).await,
        _ => bsp.recv(0, 7).await.map(drop),
    });
    let Err(Error::Deadlock(report)) = outcome else { panic!("{outcome:?}") };
    assert!(
        report.cause.contains("in bcast at") && report.cause.contains("for rank 1 to receive"),
        "{report}"
    );
}

/// Every rank uses all of its arena, and more than a ring holds to every other rank.
#[test]
#[ignore = "starts 512 processes, and moves 5 GB"]
fn each_of_512_ranks_uses_at_most_4_mb() {
    const RANKS: usize = 512;
    let sizes = job(RANKS).timeout(Duration::from_secs(600)).run(async |bsp| {
        let (own, block) = (bsp.rank() as u32, 1600);
        let (input, mut output) = (vec![own; RANKS * block], vec![0; RANKS * block]);
        for algorithm in ["pairwise", "shared"] {
            bsp.using(algorithm).alltoall(&input, &mut output).await?;
            assert!(
                output
                    .chunks(block)
                    .zip(0..)
                    .all(|(block, from)| block.iter().all(|&word| word == from))
            );
            output.fill(0);
        }
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let ranges = maps.lines().filter(|line| line.contains("/memfd:superstep "));
        let address = |text| usize::from_str_radix(text, 16).unwrap();
        let ranges = ranges.map(|line| line.split(' ').next().unwrap().split_once('-').unwrap());
        Ok(ranges.map(|(start, end)| address(end) - address(start)).sum::<usize>())
    });
    assert!(sizes.unwrap().iter().all(|size| (1..=RANKS * 4_000_000).contains(size)));
}
