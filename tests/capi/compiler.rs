//! `bspcc`, `bspc++` and the headers.

use std::fs;

use crate::support::Launch;
use crate::toolchain::{Prefix, SOURCES, launch};

fn shown(prefix: &Prefix, line: &str) -> Vec<String> {
    shlex::split(&prefix.run(&format!("{line} --show")).success()).unwrap()
}

#[test]
fn the_headers_compile_without_warnings_in_every_dialect() {
    let prefix = Prefix::new();
    let strict = "-Wall -Wextra -pedantic -Wshadow -Wundef -Werror -fsyntax-only -bspnoslots 2";
    for compiler in [
        "bspcc -std=c89 -Wstrict-prototypes",
        "bspcc -std=c99",
        "bspcc -std=c11",
        "bspc++ -std=c++98 -x c++",
        "bspc++ -std=c++17 -x c++",
    ] {
        prefix.run(&format!("{compiler} {strict} @dialects.c")).success();
        prefix.run(&format!("{compiler} {strict} include/bsp_level1.h")).success();
    }
}

#[test]
fn c_and_cxx_programs_link_with_names_of_their_own() {
    let prefix = Prefix::new();
    for compiler in ["bspcc -std=c89", "bspc++ -x c++"] {
        prefix.run(&format!("{compiler} @dialects.c -o dialects")).success();
        assert_eq!(launch(2, prefix.path("dialects"), &[]).success(), "42\n");
    }
}

#[test]
fn make_builds_a_program_from_1998() {
    let prefix = Prefix::new();
    let makefile = format!(
        "VPATH = {SOURCES}\nCFLAGS = -O2 -flibrary-level 2 -fcombine-puts -bspfifo 10000\n\
         LDLIBS = -lbsponmpi\nold_style: old_style.o old_style_part.o\n"
    );
    fs::write(prefix.path("Makefile"), makefile).unwrap();
    let make = prefix.run("make CC=bspcc");
    assert!(make.status == Some(0) && make.stderr.contains("warning: implicit"), "{make:#?}");
    assert_eq!(launch(2, prefix.path("old_style"), &[]).success(), "9\n");
}

#[test]
fn the_example_works_with_oxfords_flags() {
    let prefix = Prefix::new();
    let flags = "-O3 -flibrary-level 2 -bspnoslots 4 -bspslotsize 40 -bsproundtrip 200 \
                 -bspsendlatency 25 -Wall -Wextra -Werror";
    prefix.run(&format!("bspcc {flags} @../../../examples/inner_product.c -o sum")).success();
    let sum: u64 = (1..=1000).map(|i| i * i).sum();
    let outcome = launch(3, prefix.path("sum"), &["1000"]);
    assert_eq!(outcome.sorted_lines(), [0, 1, 2].map(|pid| format!("process {pid} of 3: {sum}")));
    outcome.success();
}

#[test]
fn old_flags_have_no_effect_and_unknown_ones_pass() {
    let prefix = Prefix::new();
    let old = "-ffixed-bsmp-buffers 9 -finfinite-bsmp-buffers -bspbufferstalls 2 -fthrottle-procs \
        -fnothrottle-procs -keep -debug -shmemsysv -mpi -lbsponmpi -flibrary-level 2 -bspfifo 9 \
        -bspnobuffers 2 -fcombine-puts -fnocombine-puts -fcombine-puts-buffer 256K,128M,4K \
        -fcontention-resolve 1 -fcheck-syncs -fnocheck-syncs -tcpip -udpip";
    assert_eq!(shown(&prefix, &format!("bspcc {old} a.c")), shown(&prefix, "bspcc a.c"));

    let line = "bspcc -static -cflags -DA=1 -o -debug a.c -ldflags -lfftw3 -Xlinker -E";
    let words = shown(&prefix, line).join(" ");
    assert!(words.contains("-static -DA=1 -o -debug a.c -Xlinker -E -lfftw3 "), "{words}");
    assert!(words.contains("libsuperstep_c.a"), "{words}");
    for line in ["bspcc -c a.c -ldflags -lfftw3", "bspcc -E a.c", "bspcc -cflags -S a.c"] {
        let words = shown(&prefix, line).join(" ");
        assert!(!words.contains("libsuperstep_c.a") && !words.contains(" -l"), "{words}");
    }
}

#[test]
fn the_compiler_is_the_users_unless_that_is_the_wrapper() {
    let prefix = Prefix::new();
    for (line, compiler) in [
        ("bspcc", "cc"),
        ("bspc++", "c++"),
        ("env CC=clang bspcc", "clang"),
        ("env CC=clang BSP_CC=tcc bspcc", "tcc"),
        ("env CC=/opt/bin/bspcc bspcc", "cc"),
        ("env CC=clang CXX=bspc++ bspc++", "c++"),
        ("env CXX=g++ BSP_CXX=clang++ bspc++", "clang++"),
    ] {
        assert_eq!(shown(&prefix, line)[0], compiler, "{line}");
    }
    let two_words = prefix.command("bspcc").env("CC", "ccache gcc").arg("--show").finish();
    assert!(two_words.success().starts_with("ccache gcc "));
    prefix.run("env CC=no-such-cc bspcc a.c").failure(1, &["no-such-cc", "BSP_CC"]);
}

#[test]
fn bad_flags_are_refused() {
    let prefix = Prefix::new();
    prefix.run("bspcc a.c -bspslotsize").failure(2, &["-bspslotsize needs a value"]);
    prefix.run("bspcc -bspnoslots a.c").failure(2, &["-bspnoslots", "a.c"]);
    prefix.run("bspcc -bspslotsize -4 a.c").failure(2, &["-bspslotsize", "-4"]);
    prefix.run("bspcc -c a.lc").failure(2, &["a.lc is a literate source"]);
}

#[test]
fn programs_can_tell_that_it_is_a_bsp_compiler() {
    let macros = Prefix::new().run("bspcc -E -dM -x c /dev/null").success();
    assert!(macros.contains("#define _BSPFRONT_"));
}

#[test]
fn without_its_library_it_says_how_to_get_it() {
    let prefix = Prefix::new();
    fs::remove_file(prefix.path("lib/libsuperstep_c.a")).unwrap();
    let outcome = prefix.run("bspcc @dialects.c");
    outcome.failure(1, &["cannot find libsuperstep_c.a"]);
    outcome.failure(1, &["/install", prefix.path("bin").parent().unwrap().to_str().unwrap()]);
}
