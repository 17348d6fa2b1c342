//! What a wrong program is told.

use crate::programs::{Prefix, assert_passed, bsprun, cases, launch};
use crate::support::{Ended, Launch};

fn run(case: &str) -> Ended {
    launch(2, cases(), case)
}

/// `call`, at the line of `faults.c` whose comment is `mark`.
fn at(call: &str, mark: &str) -> String {
    let comment = format!("/* {mark} */");
    let line = include_str!("c/faults.c").lines().position(|line| line.contains(&comment)).unwrap();
    format!("{call} at faults.c:{}", line + 1)
}

#[test]
fn bad_arguments_give_their_classes() {
    assert_passed(2, run("returned"));
    assert_passed(3, launch(3, cases(), "lenient"));
}

#[test]
fn a_deadlock_names_the_ranks_the_calls_and_their_lines() {
    let waits = "rank 0 waits for rank 1 (tag 7); rank 1 waits for rank 0 (tag 7)";
    let ended =
        run("both_receive").expect(1, &["deadlock", &at("MPI_Recv", "both_receive"), waits]);
    assert!(
        !ended.stderr.contains("superstep") && !ended.stderr.contains("buffered"),
        "{}",
        ended.stderr
    );
    run("wait_in_vain").expect(1, &["deadlock", &at("MPI_Irecv", "in_vain")]);
}

#[test]
fn a_deadlock_of_sends_says_how_much_is_buffered() {
    let why = "The send of 8388608 bytes by rank 0 cannot be buffered: in this job a rank keeps about 2 MiB";
    run("both_send_too_much").expect(1, &[&at("MPI_Send", "both_send"), why]);
}

#[test]
fn collectives_that_differ_are_both_named() {
    let bcast = at("rank 0 called MPI_Bcast of 12 bytes with root 0", "the_bcast");
    let allreduce = at("rank 1 called MPI_Allreduce of 3 × MPI_INT", "the_allreduce");
    run("different_collectives").failure(1, &[&bcast, &allreduce]);
    run("different_types").failure(1, &["3 × MPI_INT", "3 × MPI_FLOAT"]);
}

#[test]
fn a_fatal_error_is_one_line_with_its_class() {
    let sizes = "the message from rank 0 with tag 5 has 40 bytes, but the buffer holds 16";
    for (case, status, parts) in [
        (
            "truncation",
            1,
            &["rank 1 on", &at("MPI_Recv", "too_short"), "MPI_ERR_TRUNCATE", sizes][..],
        ),
        ("bad_rank", 1, &[&at("MPI_Send", "bad_rank"), "MPI_ERR_RANK", "the ranks are 0 to 1"]),
        ("no_finalize", 1, &["rank 1 on", "exited with status 0 without calling MPI_Finalize"]),
        ("aborts", 42, &["rank 1 on", "MPI_Abort at faults.c", "error code 42"]),
        ("aborts_with_zero", 0, &["rank 1 on", "error code 0"]),
        ("before_init", 1, &["MPI_Barrier at main.c", "before MPI_Init"]),
    ] {
        let ended = run(case);
        ended.failure(status, parts);
        assert_eq!(ended.stderr.lines().count(), 1, "{}", ended.stderr);
    }
    run("after_finalize").failure(1, &["MPI_Barrier at main.c", "after MPI_Finalize"]);
}

#[test]
fn without_debugging_information_a_report_names_the_function() {
    let prefix = Prefix::new();
    let program = prefix.build("plain", "mpicc @main.c @faults.c");
    launch(2, program, "bad_rank").failure(1, &["MPI_Send at bad_rank+0x"]);
}

#[test]
fn a_profile_shows_the_calls_and_takes_a_fence_for_a_superstep() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_passed(
        2,
        bsprun(2).arg("--profile").arg(file.path()).arg(cases()).arg("standard").finish(),
    );
    let trace: serde_json::Value = serde_json::from_reader(std::io::BufReader::new(file)).unwrap();
    let category = |name: &str| {
        let event =
            trace["traceEvents"].as_array().unwrap().iter().find(|event| event["name"] == name);
        event.unwrap_or_else(|| panic!("no {name}"))["cat"].as_str().unwrap()
    };
    assert_eq!(
        ["MPI_Win_fence", "MPI_Allreduce", "MPI_Ibcast", "MPI_Send", "MPI_Recv", "MPI_Waitall"]
            .map(category),
        ["superstep", "collective", "collective", "wait", "wait", "wait"]
    );
}

#[test]
fn an_error_handler_may_throw() {
    let prefix = Prefix::new();
    let program = prefix.build("throwing", "mpicxx @throwing.cpp");
    assert_eq!(launch(2, program, "").success(), "caught\ncaught\n");
}
