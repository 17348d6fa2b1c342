//! Runs the rules in `c/`, each of which says beside its code what must come of it.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Ended, Launch, slice_of};
use crate::toolchain::{bsprun, launch, rules_program};

/// The kinds in `rules.h`. Any other is the process that an abort must name.
const ANY_PROCESS: &str = "-1";
const WHOLE_PROGRAM: &str = "-2";
const HOLDS_UP: &str = "-3";

pub fn program() -> PathBuf {
    rules_program("rules", "")
}

/// Each rule's file, name, kind, primitive and cause.
fn rules_of(program: &Path, keep: impl Fn(&[String; 5]) -> bool) -> Vec<[String; 5]> {
    let list = Command::new(program).finish().success();
    let fields = |line: &str| line.split('\t').map(String::from).collect::<Vec<_>>().try_into();
    let rules: Vec<_> = list.lines().map(|line| fields(line).unwrap()).filter(keep).collect();
    assert!(!rules.is_empty());
    rules
}

fn judge([_, _, kind, primitive, cause]: &[String; 5], outcome: Ended) {
    if kind == HOLDS_UP {
        return assert_eq!(outcome.success(), "reached the end\n");
    }
    let process = if kind == ANY_PROCESS { "rank ".into() } else { format!("rank {kind} on") };
    outcome.failure(1, &[&process, primitive, cause]);
    assert!(outcome.stdout.is_empty() && !outcome.stderr.contains(".rs:"), "{outcome:#?}");
}

fn check_file(file: &str) {
    let program = program();
    for rule in rules_of(&program, |rule| rule[0].ends_with(file) && rule[2] != WHOLE_PROGRAM) {
        judge(&rule, launch(3, &program, &[&rule[1]]));
    }
}

#[test]
fn remote_memory() {
    check_file("remote_memory.c");
}

#[test]
fn registration() {
    check_file("registration.c");
}

#[test]
fn messages() {
    check_file("messages.c");
}

#[test]
fn level1() {
    check_file("level1.c");
}

#[test]
fn life_cycle() {
    check_file("life_cycle.c");
}

#[test]
fn a_program_without_a_launcher_is_one_process() {
    let program = program();
    for rule in rules_of(&program, |rule| rule[2] == HOLDS_UP) {
        judge(&rule, Command::new(&program).arg(&rule[1]).finish());
    }
    let abort = Command::new(&program).arg("abort_with_a_va_list").finish();
    abort.failure(1, &["rank 0", "bsp_abort", "100% of x"]);
}

#[test]
fn the_rules_hold_under_address_sanitizer_on_five_processes() {
    let program = rules_program("sanitized-rules", "-fsanitize=address -fno-common");
    for rule in rules_of(&program, |rule| rule[2] == HOLDS_UP) {
        // Looking for leaks needs ptrace, which containers often deny.
        let mut command = bsprun(5);
        command.args(["-x", "ASAN_OPTIONS=detect_leaks=0"]).arg(&program).arg(&rule[1]);
        judge(&rule, command.finish());
    }
}

#[test]
#[ignore = "needs valgrind, and takes minutes"]
fn the_rules_are_clean_under_valgrind() {
    let program = program();
    for rule in slice_of(rules_of(&program, |rule| rule[2] != WHOLE_PROGRAM), 6) {
        let arguments = ["-q", "--exit-on-first-error=yes", "--error-exitcode=77"];
        let mut command = bsprun(3);
        command.arg("valgrind").args(arguments).arg(&program).arg(&rule[1]);
        judge(&rule, command.finish());
    }
}
