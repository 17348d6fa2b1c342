//! What must come of the whole programs in `c/life_cycle.c`.

use rustix::process::Signal;

use crate::rules::program;
use crate::support::{Ended, Launch};
use crate::toolchain::{bsprun, launch};

fn run(name: &str) -> Ended {
    launch(3, program(), &[name])
}

fn answer(input: &str) -> Ended {
    let mut job = bsprun(3).arg(program()).arg("interactive").start();
    job.write(input.as_bytes());
    job.finish()
}

#[test]
fn process_zero_prompts_reads_and_begins_with_fewer() {
    let mut job = bsprun(4).arg(program()).arg("interactive").start();
    assert_eq!(job.stdout.expect("? ", 1), "How many of 4? ");
    job.write(b"2\n");
    let output = job.finish().success();
    let mut lines: Vec<_> = output["How many of 4? ".len()..].trim().lines().collect();
    lines.sort();
    assert_eq!(lines, ["0 of 2", "1 of 2", "after the end: 2"]);
}

#[test]
fn maxprocs_is_capped_at_those_launched_and_must_be_positive() {
    let output = answer("99\n").success();
    assert!(output.contains("2 of 3\n") && output.contains("after the end: 3\n"), "{output}");
    assert_eq!(answer("1\n").success(), "How many of 3? 0 of 1\nafter the end: 1\n");
    answer("0\n").failure(1, &["rank 0", "bsp_begin", "maxprocs is 0"]);
    answer("-2\n").failure(1, &["rank 0", "bsp_begin", "maxprocs is -2"]);
}

#[test]
fn the_others_end_quietly_when_process_zero_exits_before_it_begins() {
    assert_eq!(run("process_zero_returns_before_it_begins").success(), "nothing to do\n");
    assert_eq!(run("process_zero_exits_without_any_call").success(), "");
    let outcome = answer("many\n");
    assert_eq!((outcome.status, outcome.stdout.trim()), (Some(7), "How many of 3?"));
    assert!(outcome.stderr.lines().all(|line| line.contains("rank 0")), "{outcome:#?}");
}

#[test]
fn nprocs_needs_no_begin() {
    assert_eq!(run("nprocs_without_a_begin").success(), "3 launched\n".repeat(3));
}

#[test]
fn only_process_zero_goes_on_and_the_job_takes_its_status() {
    let outcome = run("the_others_flush_their_streams_and_stop_at_the_end");
    let expected = ["buffered on 0", "buffered on 1", "buffered on 2", "only 0 goes on"];
    assert_eq!((outcome.status, outcome.sorted_lines()), (Some(5), expected.into()));
}

#[test]
fn the_status_names_the_primitive() {
    let mut job = bsprun(3).arg(program()).arg("one_never_comes_to_the_sync").start();
    job.stdout.expect("begun", 3);
    // The others may not have come to the sync yet.
    for asked in 1.. {
        job.signal(Signal::USR1);
        let status = job.stderr.expect("stragglers first", asked);
        assert!(!status.contains(".rs:") && asked < 5000, "{status}");
        if status.contains("in bsp_sync") {
            break;
        }
    }
}

#[test]
fn the_end_delivers_nothing() {
    assert_eq!(run("the_end_delivers_nothing").success(), "0 1\n");
}

#[test]
fn time_starts_at_the_begin() {
    run("time_starts_at_the_begin").success();
}

#[test]
fn abort_is_legal_at_any_time_and_prints_its_message_once() {
    for (name, message) in [
        ("abort_before_the_begin", "no input file data.txt"),
        ("abort_after_the_end", "too late by 1.5"),
        ("abort_needs_no_sync", "pivot 17 is -0.50"),
    ] {
        let outcome = run(name);
        outcome.failure(1, &["rank ", "bsp_abort", message]);
        assert_eq!(outcome.stderr.matches(message).count(), 1, "{outcome:#?}");
    }
    run("abort_without_any_other_call").failure(1, &["rank ", "bsp_abort", "usage: sieve N"]);
}

#[test]
fn calls_outside_the_parallel_part_abort() {
    for (name, primitive, cause) in [
        ("sync_before_the_begin", "bsp_sync", "before bsp_begin"),
        ("put_before_the_begin", "bsp_put", "before bsp_begin"),
        ("end_before_the_begin", "bsp_end", "before bsp_begin"),
        ("send_after_the_end", "bsp_send", "after bsp_end"),
        ("begin_after_the_end", "bsp_begin", "only once"),
        ("init_without_a_function", "bsp_init", "spmd is NULL"),
        ("spmd_that_never_begins", "bsp_init", "without calling bsp_begin"),
    ] {
        let outcome = run(name);
        outcome.failure(1, &["rank ", primitive, cause]);
        assert_eq!(outcome.stderr.matches(cause).count(), 1, "{outcome:#?}");
    }
}

#[test]
fn an_exit_before_the_end_keeps_its_status() {
    run("exit_with_a_status_before_the_end").failure(3, &["rank 1", "bsp_end"]);
}

#[test]
fn lines_printed_before_an_abort_elsewhere_arrive() {
    let outcome = run("output_survives_an_abort_elsewhere");
    outcome.failure(1, &["rank 1", "stop"]);
    assert_eq!(outcome.sorted_lines(), [0, 1, 2].map(|pid| format!("process {pid} was here")));
}

#[test]
fn a_crash_after_init_hints_at_globals_once() {
    let outcome = run("globals_are_not_shared");
    outcome.failure(128 + 11, &["SIGSEGV"]);
    assert_eq!(outcome.stderr.matches("global variables").count(), 1, "{outcome:#?}");
}

#[test]
fn so_do_the_errors_that_process_zero_finds() {
    run("a_global_decides_the_syncs").failure(1, &["bsp_sync", "bsp_end", "global variables"]);
    run("a_global_decides_a_size").failure(1, &["out of bounds", "global variables"]);
    assert!(!run("exit_with_a_status_before_the_end").stderr.contains("global variables"));
}
