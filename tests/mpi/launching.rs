//! How `bsprun` puts our library under a program that was built elsewhere.

use std::fs;

use crate::fake_hosts::FakeHosts;
use crate::programs::{Prefix, assert_passed, bsprun, cases, launch};
use crate::support::{Launch, isolated, write_executable};

const CASE: &str = "predefined_operators_know_their_types";

/// A program that asks for a library called `name`, whose `MPI_Init` only exits with status 55. Like
/// conda's, it has that library's folder in its `DT_RPATH`.
fn built_for(prefix: &Prefix, name: &str, extra: &str) -> std::path::PathBuf {
    let calls = ["Init", "Comm_rank", "Comm_size", "Finalize"]
        .map(|call| format!("void MPI_{call}(void) {{ exit(55); }}\n"));
    fs::write(prefix.path("other.c"), format!("#include <stdlib.h>\n{}{extra}", calls.concat()))
        .unwrap();
    prefix.build(name, &format!("cc -shared -fPIC -Wl,-soname,{name} other.c"));
    let link = format!("./{name} -Wl,--disable-new-dtags,-rpath,$ORIGIN");
    prefix.build("late", &format!("c++ -Ilib/superstep/include @late.cpp {link}"))
}

#[test]
fn our_library_wins_under_both_of_mpichs_names_unless_it_is_forbidden() {
    for name in ["libmpi.so.12", "libmpich.so.12"] {
        let prefix = Prefix::new();
        let program = built_for(&prefix, name, "");
        assert_eq!(launch(3, &program, "").success(), "3 ranks\n");
        bsprun(3).arg("--no-mpi").arg(&program).finish().expect(55, &[]);
    }
}

#[test]
fn it_is_found_behind_wrappers_and_scripts_or_else_by_the_flag() {
    let (prefix, program) = (Prefix::new(), cases().display().to_string());
    write_executable(&prefix.path("job"), format!("#!/bin/sh\nexec '{program}' {CASE}\n"));
    assert_passed(2, launch(2, prefix.path("job"), ""));
    assert_passed(2, bsprun(2).args(["env", "A=b", &program, CASE]).finish());
    assert_passed(2, bsprun(2).args(["sh", "-c", &format!("{program} {CASE}")]).finish());
    let hidden = |flags: &[&str]| {
        let variable = format!("PROGRAM={program}");
        bsprun(2)
            .args(flags)
            .args(["-x", &variable, "sh", "-c", &format!("\"$PROGRAM\" {CASE}")])
            .finish()
    };
    assert_passed(2, hidden(&["--mpi"]));
    hidden(&[]).expect(127, &["libmpi.so.12"]);
}

#[test]
fn it_is_found_in_the_folders_that_a_script_could_mean() {
    let prefix = Prefix::new();
    fs::create_dir(prefix.path("build")).unwrap();
    std::os::unix::fs::symlink(cases(), prefix.path("build/solver")).unwrap();
    for line in
        ["\"$(dirname \"$0\")\"/build/solver", "\"$PWD/build/solver\"", "cd build; ./solver"]
    {
        write_executable(&prefix.path("job"), format!("#!/bin/sh\n{line} {CASE}\n"));
        assert_passed(2, bsprun(2).current_dir(prefix.path("")).arg("./job").finish());
    }
}

#[test]
fn a_python_gets_it_if_any_module_could_import_mpi4py() {
    let prefix = Prefix::new();
    fs::create_dir_all(prefix.path("modules/mpi4py")).unwrap();
    std::os::unix::fs::symlink("/usr/bin/printenv", prefix.path("bin/python3")).unwrap();
    let preloaded = |modules| {
        let python = prefix.path("bin/python3");
        bsprun(1).env("PYTHONPATH", prefix.path(modules)).arg(python).arg("LD_PRELOAD").finish()
    };
    assert!(preloaded("modules").success().contains("libmpi.so.12"));
    assert_eq!(preloaded("none").stdout, "");
}

#[test]
fn a_program_for_open_mpi_is_told_what_to_do() {
    let prefix = Prefix::new();
    let program = built_for(&prefix, "libmpi.so.40", "void ompi_mpi_init(void) {}");
    launch(2, &program, "").refused("was built for Open MPI");
    bsprun(2)
        .arg("env")
        .arg(&program)
        .finish()
        .failure(1, &["MPI_Init", "built for Open MPI", "mpicc"]);
}

#[test]
#[ignore = "needs Open MPI"]
fn a_real_program_for_open_mpi_is_too() {
    let prefix = Prefix::new();
    let program = prefix.build("halo", "mpicc.openmpi @../../../examples/mpi_halo.c");
    launch(2, &program, "").refused("was built for Open MPI");
    bsprun(2).arg("env").arg(&program).finish().failure(1, &["MPI_Init", "built for Open MPI"]);
}

#[test]
fn another_launcher_does_not_get_jobs_of_one_rank() {
    let prefix = Prefix::new();
    let program = prefix.build("late", "mpicxx @late.cpp");
    isolated(program)
        .env("PMI_SIZE", "4")
        .finish()
        .failure(1, &["another MPI's launcher", "bsprun"]);
}

#[test]
fn the_library_goes_to_the_hosts_and_leaves_no_folder_there() {
    let hosts = FakeHosts::new();
    let ended = hosts.bsprun("ash:2,elm").arg(cases()).arg(CASE).finish().ok();
    assert_eq!(ended.stdout, "passed on 3\n");
    assert!(hosts.cached("elm").iter().any(|file| file.ends_with("libmpi.so.12")));
    assert_eq!(fs::read_dir(hosts.path("elm/tmp")).unwrap().count(), 0);
}
