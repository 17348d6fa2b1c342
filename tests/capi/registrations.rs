//! What registrations cost, in connections and in instructions.

use crate::instructions::{COUNT, assert_linear};
use crate::support::Launch;
use crate::toolchain::{Prefix, bsprun};

fn built() -> Prefix {
    let prefix = Prefix::new();
    prefix.run("bspcc -Wall -Werror @many_registrations.c -o many").success();
    prefix
}

#[test]
fn pushes_and_pops_open_no_mesh() {
    // So many that, as messages to each process, they would be too long to be forwarded.
    let (prefix, mut command) = (built(), bsprun(48));
    command.args(["-x", &format!("{COUNT}=1000")]).arg(prefix.path("many"));
    let output = command.finish().success();
    let opened: Vec<i32> = output.lines().map(|line| line.parse().unwrap()).collect();
    // At most those of the default sync plan, if the start has not opened them: a mesh has 47 each.
    assert!(opened.len() == 48 && opened.iter().sum::<i32>() < 48 * 20, "{opened:?}");
}

#[test]
#[ignore = "needs valgrind"]
fn ten_times_the_registrations_cost_about_ten_times_as_much() {
    assert_linear(built().path("many"), &[]);
}
