//! The library leaves a program's threads, signals and standard streams to the program.

use std::net::Ipv4Addr;
use std::process::Command;

use crate::support::{Ended, Job, Launch, isolated};
use crate::toolchain::{Prefix, bsprun};

/// `c/host_process.c`, built.
struct Program(Prefix);

impl Program {
    fn build() -> Program {
        let prefix = Prefix::new();
        prefix.run("bspcc -Wall -Wextra -Werror -pthread @host_process.c -o program").success();
        Program(prefix)
    }

    fn alone(&self, case: &str) -> Command {
        let mut command = isolated(self.0.path("program"));
        command.arg(case).current_dir(self.0.path(""));
        command
    }

    fn launched(&self, processes: usize, case: &str) -> Ended {
        bsprun(processes).arg(self.0.path("program")).arg(case).finish()
    }

    /// How each of three processes ends that meet at `port`, with a profile for rank 0 to write.
    fn at_rendezvous(&self, port: u16, case: &str) -> Vec<Ended> {
        // The address is this test process's own, so the port is free.
        let address = Ipv4Addr::from_bits(0x7f80_0000 | std::process::id());
        let start = |rank: usize| {
            let mut command = self.alone(case);
            command.env("BSP_RENDEZVOUS", format!("{address}:{port}")).env("BSP_SECRET", "s");
            command.env("BSP_PROFILE", "profile.json");
            command.env("BSP_RANK", rank.to_string()).env("BSP_SIZE", "3").start()
        };
        let jobs: Vec<Job> = (0..3).map(start).collect();
        jobs.into_iter().map(Job::finish).collect()
    }
}

#[test]
fn a_program_whose_threads_all_exit_has_ended_without_bsp_end() {
    let program = Program::build();
    let cause = "without calling bsp_end";
    let case = "the_last_process_exits_its_thread";
    program.launched(3, case).failure(1, &["rank 2", cause]);
    program.alone(case).finish().failure(1, &["rank 0", cause]);
    for ended in program.at_rendezvous(26_000, case) {
        ended.failure(1, &["rank 2", cause]);
    }
    program.launched(2, "a_second_thread_ends_last").failure(1, &[cause]);
}

#[test]
fn a_program_may_exit_its_main_thread_and_still_end_well() {
    let program = Program::build();
    for case in ["a_second_thread_calls_bsp_end", "main_exits_its_thread_after_the_end"] {
        assert_eq!(program.launched(3, case).success(), "ended\n");
        assert_eq!(program.alone(case).finish().success(), "ended\n");
    }
}

#[test]
fn signals_go_to_the_programs_threads() {
    let program = Program::build();
    for (port, case) in
        [(26_001, "signals_are_waited_for"), (26_002, "only_the_librarys_threads_block_signals")]
    {
        program.launched(3, case).success();
        program.alone(case).finish().success();
        for ended in program.at_rendezvous(port, case) {
            ended.success();
        }
    }
}

#[test]
fn no_descriptor_of_the_librarys_takes_the_place_of_a_standard_stream() {
    let program = Program::build();
    for (port, case) in [
        (26_003, "streams_are_closed_before_the_begin"),
        (26_004, "streams_are_closed_after_the_begin"),
    ] {
        program.launched(12, case).success();
        program.alone(case).env("BSP_PROFILE", "profile.json").finish().success();
        for ended in program.at_rendezvous(port, case) {
            ended.success();
        }
    }
}
