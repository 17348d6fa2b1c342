//! The header, `bspcc`, `mpicc`, and build systems.

use std::fs;

use crate::programs::{Prefix, ROOT, launch};
use crate::support::{Launch, isolated};

#[test]
fn the_header_compiles_without_warnings_in_every_dialect() {
    let prefix = Prefix::new();
    for compiler in
        ["mpicc -std=c89 -Wstrict-prototypes", "mpicc -std=c11", "mpicxx -std=c++98 -x c++"]
    {
        let strict = "-Wall -Wextra -pedantic -Wshadow -Wundef -Werror -fsyntax-only";
        prefix.run(&format!("{compiler} {strict} lib/superstep/include/mpi.h")).success();
    }
}

#[test]
fn bsplib_mpi_and_a_tool_share_one_program() {
    let prefix = Prefix::new();
    for compiler in ["bspcc", "mpicc"] {
        let program = prefix.build("mixed", &format!("{compiler} @with_bsplib.c"));
        for first in ["mpi", "bsp"] {
            assert_eq!(launch(3, &program, first).success(), "2 3 1\n");
        }
        assert_eq!(isolated(&program).arg("mpi").finish().success(), "0 0 1\n");
    }
}

#[test]
fn make_builds_a_cxx_program_that_finalizes_in_a_destructor() {
    let prefix = Prefix::new();
    fs::write(prefix.path("Makefile"), format!("VPATH = {ROOT}/tests/mpi/c\nlate: late.o\n"))
        .unwrap();
    prefix.run("make CXX=mpicxx CC=mpicxx").success();
    assert_eq!(prefix.run("mpiexec -n 3 ./late").success(), "3 ranks\n");
}

#[test]
fn the_wrapper_shows_its_flags() {
    let prefix = Prefix::new();
    let shown = |flag| shlex::split(&prefix.run(&format!("mpicc {flag}")).success()).unwrap();
    let include = format!("-I{}", prefix.path("lib/superstep/include").display());
    for (flag, links) in [("-show", true), ("-link_info", true), ("-compile_info", false)] {
        let words = shown(flag);
        assert_eq!((&words[1], words.contains(&"-lmpi".into())), (&include, links), "{words:?}");
    }
}

#[test]
#[ignore = "needs CMake"]
fn cmake_finds_it_on_the_path() {
    let prefix = Prefix::new();
    let project = format!(
        "cmake_minimum_required(VERSION 3.10)\nproject(late C CXX)\nfind_package(MPI 3.1 REQUIRED)\n\
         add_executable(late {ROOT}/tests/mpi/c/late.cpp)\ntarget_link_libraries(late MPI::MPI_CXX)\n"
    );
    fs::write(prefix.path("CMakeLists.txt"), project).unwrap();
    let found = prefix.run("cmake -S . -B build").ok().stdout;
    assert!(found.contains("lib/superstep/lib/libmpi.so"), "{found}");
    prefix.run("cmake --build build").ok();
    assert_eq!(prefix.run("mpiexec -n 3 build/late").success(), "3 ranks\n");
}
