//! C programs on a simulated network, where each rank is a process that takes turns.

use std::fs;

use rustix::process::Signal;

use crate::programs::{Prefix, assert_passed, bsprun, cases, cases_by};
use crate::support::{Ended, Launch, eventually, is_running};

/// A megabyte takes a second, and a message crosses two links.
const SWITCH: &str = "switch:4,1MBps,1ms";

fn simulate(ranks: usize, case: &str) -> Ended {
    bsprun(ranks).args(["-platform", SWITCH]).arg(cases()).arg(case).finish()
}

#[test]
fn the_standard_holds_on_any_shape() {
    for platform in ["torus:3x2,1Gbps,1us", "fattree:2x2,1Gbps,1us"] {
        let ended = bsprun(5).args(["-platform", platform]).arg(cases()).arg("standard").finish();
        assert_passed(5, ended);
    }
}

#[test]
fn the_clock_follows_messages_sleeps_polls_and_cores() {
    assert_passed(5, simulate(5, "simulated"));
}

#[test]
fn threads_of_a_rank_communicate_at_once() {
    let mut command = bsprun(2);
    assert_passed(
        2,
        command.args(["-platform", SWITCH]).arg(cases()).args(["threads", "multiple"]).finish(),
    );
}

#[test]
fn processor_time_counts_if_it_is_asked_for() {
    let mut command = bsprun(2);
    command.args(["-platform", SWITCH, "--simulate-compute"]);
    assert_passed(2, command.arg(cases()).arg("measured").finish());
}

#[test]
fn failures_name_their_ranks_and_hosts() {
    simulate(2, "both_receive").expect(1, &["deadlock", "MPI_Recv", "faults.c", "host-1"]);
    simulate(3, "crashes").failure(139, &["rank 2 on host-2", "SIGSEGV"]);
    assert!(!simulate(3, "aborts_among_sleepers").expect(3, &["rank 1"]).stdout.contains("awake"));
    simulate(2, "no_finalize").failure(1, &["without calling MPI_Finalize"]);
    simulate(2, "different_collectives").failure(1, &["but rank"]);
}

#[test]
fn the_status_names_the_rank_that_runs_and_nothing_outlives_the_job() {
    for signal in [Signal::TERM, Signal::KILL] {
        let mut job = bsprun(3).args(["-platform", SWITCH]).arg(cases()).arg("never_ends").start();
        let output = job.stdout.expect(" .\n", 3);
        let ranks = Vec::<u32>::from_iter(output.split_whitespace().flat_map(str::parse::<u32>));
        job.signal(Signal::USR1);
        job.stderr.expect("of simulated time, rank ", 1);
        job.signal(signal);
        job.finish();
        eventually("the ranks have gone", || !ranks.iter().copied().any(is_running));
    }
}

#[test]
#[ignore = "needs MPICH's compiler"]
fn a_program_that_was_built_for_mpich_is_simulated() {
    let mut command = bsprun(3);
    command.args(["-platform", SWITCH]).arg(cases_by("mpicc.mpich")).arg("standard");
    assert_passed(3, command.finish());
}

#[test]
fn the_tutorials_ring_fills_the_skeleton() {
    let page = include_str!("../../docs/tutorial.md");
    let ring = page.split("```c\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let skeleton = include_str!("../../examples/bcast_skeleton.c");
    let (head, body) = skeleton.split_once("int ranks) {\n").unwrap();
    let (_, tail) = body.split_once("\n}\n").unwrap();
    let prefix = Prefix::new();
    fs::write(prefix.path("ring.c"), format!("{head}int ranks) {{\n{ring}}}\n{tail}")).unwrap();
    prefix.run("smpicc ring.c -o ring").ok();
    let output = prefix.run("smpirun -platform ring:4,10Gbps,10us ./ring 1000000").success();
    // Ten chunks of 0.8 ms pass through three links, one after another.
    let milliseconds: f64 = output.split_whitespace().next().unwrap().parse().unwrap();
    assert!((9.6..10.0).contains(&milliseconds), "{output}");
}

#[test]
fn the_exercise_runs_as_it_is_written_and_prints_the_same_each_time() {
    let prefix = Prefix::new();
    prefix.build("bcast", "smpicc -Wall -Wextra -Werror @../../../bench/smpi_patterns.c");
    let hosts = String::from_iter((0..8).map(|host| format!("host-{host}\n")));
    fs::write(prefix.path("hosts.txt"), hosts).unwrap();
    let run = || {
        prefix.run(
            "smpirun --cfg=network/model:CM02 --cfg=smpi/host-speed:1Gf -hostfile hosts.txt \
             -platform ring:8,1MBps,0s ./bcast ring_bcast 1000000 0 --log=root.thres:error",
        )
    };
    let (first, second) = (run().ok(), run().ok());
    assert_eq!(
        first.stderr,
        "bsprun: note: ignoring what means nothing here: --cfg=smpi/host-speed, --log\n"
    );
    assert!((first.stdout.trim().parse::<f64>().unwrap() - 7.0).abs() < 0.01, "{}", first.stdout);
    assert_eq!(first.stdout, second.stdout);
    prefix.run("smpirun ./bcast").refused("needs -platform");
}

#[test]
fn bsplib_programs_take_turns_and_have_profiles() {
    let prefix = Prefix::new();
    let program = prefix.build("inner", "bspcc @../../../examples/inner_product.c");
    let profile = prefix.path("profile.json");
    let run = || {
        let mut command = bsprun(3);
        command.args(["-platform", SWITCH]).arg(format!("--profile={}", profile.display()));
        command.arg(&program).arg("10").finish().ok().stdout
    };
    let output = run();
    assert_eq!(output.matches(" of 3: 385\n").count(), 3, "{output}");
    assert_eq!(run(), output);
    let trace = fs::read_to_string(&profile).unwrap();
    assert_eq!(trace.matches(r#""simulated":true"#).count(), 3, "{trace}");
}

#[test]
fn hosts_and_clocks_are_simgrids_and_both_streams_keep_their_order() {
    let prefix = Prefix::new();
    let timer = "#include <sys/time.h>\n#include <time.h>
        long both(void) { struct timeval day; struct timespec up;
          gettimeofday(&day, 0), clock_gettime(CLOCK_MONOTONIC, &up); return day.tv_sec + up.tv_sec; }";
    let main = r#"#include <mpi.h>
        long both(void);
        int main(void) { char host[MPI_MAX_PROCESSOR_NAME]; int length;
          MPI_Init(0, 0), MPI_Get_processor_name(host, &length), sleep(3);
          for (int i = 0; i < 50; i++) putchar('o'), fflush(stdout), fputs("e\n", stderr);
          printf("%s %ld %f\n", host, both(), MPI_Wtime());
          return MPI_Finalize(); }"#;
    let platform = "<platform version='4.1'><zone id='z' routing='Full'>
        <host id='b 2' speed='1f'/><host id='a 1' speed='1f'/><link id='l' bandwidth='1GBps'/>
        <route src='b 2' dst='a 1'><link_ctn id='l'/></route></zone></platform>";
    let script = "smpirun -platform two.xml \"$@\" ./clocks 2>&1";
    let files = [("timer.c", timer), ("main.c", main), ("two.xml", platform), ("run", script)];
    for (name, text) in files.into_iter().chain([("hosts", "b 2\r\nb 2\r\na 1\r\n")]) {
        fs::write(prefix.path(name), text).unwrap();
    }
    prefix.run("smpicc -Wall -Werror main.c timer.c -o clocks").ok();
    let lines = |hosts: &[&str]| {
        String::from_iter(
            hosts.iter().map(|host| format!("{}{host} 6 3.000000\n", "oe\n".repeat(50))),
        )
    };
    assert_eq!(prefix.run("sh run").success(), lines(&["a 1", "b 2"]));
    assert_eq!(prefix.run("sh run -hostfile hosts").success(), lines(&["b 2", "b 2", "a 1"]));
    assert!(prefix.run("sh run --profile=profile.json").success().contains("a 1 6 3.000000\n"));
}
