//! What the standard says, as `c/*.c` and the examples check it.

use crate::programs::{Prefix, assert_passed, bsprun, cases, cases_by, launch};
use crate::support::{Launch, isolated};

const EXAMPLES: [&str; 3] = ["fences", "halo", "messages"];

#[test]
fn the_cases_hold_on_one_rank_and_in_shared_memory() {
    for ranks in [1, 3] {
        assert_passed(ranks, launch(ranks, cases(), "standard"));
    }
}

#[test]
fn the_cases_hold_over_tcp() {
    assert_passed(4, bsprun(4).args(["--transport", "tcp"]).arg(cases()).arg("standard").finish());
}

#[test]
fn four_threads_of_each_rank_communicate_at_once() {
    for transport in ["auto", "tcp"] {
        let mut command = bsprun(3);
        assert_passed(
            3,
            command
                .args(["--transport", transport])
                .arg(cases())
                .args(["threads", "multiple"])
                .finish(),
        );
    }
}

#[test]
fn the_examples_check_themselves() {
    let prefix = Prefix::new();
    for name in EXAMPLES {
        let program = prefix
            .build(name, &format!("mpicc -Wall -Wextra -Werror @../../../examples/mpi_{name}.c"));
        for ranks in [1, 6] {
            assert_eq!(launch(ranks, &program, "").success(), format!("{ranks} ranks, 0 wrong\n"));
        }
    }
}

#[test]
#[ignore = "needs MPICH"]
fn one_binary_passes_under_mpich_and_under_our_library() {
    let program = cases_by("mpicc.mpich");
    for arguments in ["standard", "threads multiple"] {
        let mut mpich = isolated("mpirun.mpich");
        mpich.args(["-launcher", "fork", "-iface", "lo", "-n", "2"]).env("UCX_TLS", "sm,self");
        assert_passed(2, mpich.arg(&program).args(arguments.split(' ')).finish());
        for ranks in [2, 7] {
            assert_passed(ranks, launch(ranks, &program, arguments));
        }
    }
}

#[test]
#[ignore = "needs 5 GB and optimised code"]
fn a_message_may_pass_two_gibibytes() {
    for transport in ["auto", "tcp"] {
        let mut command = bsprun(2);
        command.args(["--transport", transport]).arg(cases());
        assert_passed(2, command.arg("a_message_may_pass_two_gibibytes").finish());
    }
}

#[test]
#[ignore = "needs optimised code"]
fn a_hundred_thousand_communicators_and_types_leave_nothing_behind() {
    assert_passed(2, launch(2, cases(), "communicators_and_types_leave_nothing_behind"));
}

#[test]
#[ignore = "needs valgrind"]
fn the_cases_are_clean_under_valgrind() {
    let options = ["-q", "--error-exitcode=77", "--leak-check=full", "--show-leak-kinds=definite"];
    let mut command = bsprun(2);
    command.arg("valgrind").args(options).arg("--errors-for-leak-kinds=definite");
    assert_passed(2, command.arg(cases()).arg("standard").finish());
}
