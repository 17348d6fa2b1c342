//! What a rank on another host finds: variables, interpreters and libraries.

use std::fs;

use crate::fake_hosts::FakeHosts;
use crate::support::{Launch, bsprun, isolated, write_executable};

fn sh(hosts: &FakeHosts, code: &str) {
    isolated("sh").current_dir(hosts.work_file("")).args(["-ec", code]).finish().ok();
}

/// `prog` prints the number that `lib/libouter.so` gets from `lib/libinner.so`.
fn build_with_libraries(hosts: &FakeHosts, number: u32, link_flags: &str) {
    let code = format!(
        r#"mkdir -p lib; library() {{ cc -shared -fPIC -xc - -Llib -Wl,-rpath,'$ORIGIN' "$@"; }}
        echo 'int inner(void) {{ return {number}; }}' | library -o lib/libinner.so
        echo 'int inner(void); int outer(void) {{ return inner(); }}' | library -linner -o lib/libouter.so
        printf '#include <stdio.h>\nint outer(void); int main(void) {{ printf("%%d", outer()); }}' |
          cc -xc - -Llib -louter {link_flags} -o prog"#
    );
    sh(hosts, &code);
}

#[test]
fn settings_pass_by_default_and_the_rest_on_request() {
    let hosts = FakeHosts::new();
    let seen = |flags: &[&str]| {
        let mut command = hosts.bsprun("ash");
        let settings =
            ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS", "PYTHONHASHSEED"];
        command.envs(settings.map(|name| (name, "3"))).env("LC_TIME", "C").args(flags);
        command.envs([("TOKEN", "walnut"), ("SSH_AUTH_SOCK", "/here"), ("HOST", "desk")]);
        let names = settings.map(|name| format!("${name}")).concat();
        command
            .script(&format!("echo {names}$LC_TIME,$TOKEN,$SSH_AUTH_SOCK,$HOST"))
            .finish()
            .ok()
            .stdout
    };
    assert_eq!(seen(&[]), "3333C,,,ash\n");
    assert_eq!(seen(&["--export-all"]), "3333C,walnut,,ash\n");
    assert_eq!(seen(&["--export-all", "-x", "HOST", "-x", "TOKEN=oak"]), "3333C,oak,,desk\n");
}

#[test]
fn search_paths_go_before_the_hosts_own_unless_x_sets_them() {
    let hosts = FakeHosts::new();
    hosts.on_login("PATH=/theirs:/usr/bin:/bin");
    let path = |flags: &[&str]| {
        let mut command = hosts.bsprun("ash");
        command
            .env("PATH", "/mine:/usr/bin")
            .args(flags)
            .args(["printenv", "PATH"])
            .finish()
            .ok()
            .stdout
    };
    assert_eq!(path(&[]), "/mine:/usr/bin:/theirs:/bin\n");
    assert_eq!(path(&["-x", "PATH"]), "/mine:/usr/bin\n");
}

#[test]
fn a_secret_shows_in_no_command_line_and_no_message() {
    let hosts = FakeHosts::new();
    hosts.on_login(r#"echo "$command" >>"$root/logins""#);
    let up_to_launcher = r#"p=$PPID; for _ in 1 2 3; do cat /proc/$p/cmdline; p=$(sed -n 's/^PPid:\s*//p' /proc/$p/status); done"#;
    let mut command = hosts.bsprun("ash");
    command.env("TOKEN", "walnut").args(["-v", "--export-all", "-x", "TOKEN"]);
    let ended = command.script(&format!("{up_to_launcher}; [ ${{#TOKEN}} = 6 ]")).finish().ok();
    assert!(ended.stdout.contains("--as-agent") && ended.stdout.contains("--export-all"));
    assert!(![ended.stdout, ended.stderr, hosts.logins().concat()].concat().contains("walnut"));
    assert!(
        !bsprun()
            .args(["-x", "=walnut", "true"])
            .finish()
            .expect(2, &["-x"])
            .stderr
            .contains("walnut")
    );
}

#[test]
fn every_rank_knows_its_place_on_its_host() {
    let hosts = FakeHosts::new();
    let mut command = hosts.bsprun("ash:3,elm:2");
    command
        .args(["--map-by", "host"])
        .script("echo $BSP_RANK $HOST $BSP_LOCAL_RANK/$BSP_LOCAL_SIZE");
    assert_eq!(
        command.finish().ok().sorted_lines(),
        ["0 ash 0/3", "1 elm 0/2", "2 ash 1/3", "3 elm 1/2", "4 ash 2/3"]
    );
}

#[test]
fn libraries_travel_with_those_that_they_need_and_only_once() {
    let hosts = FakeHosts::new();
    build_with_libraries(&hosts, 7, "-Wl,-rpath,'$ORIGIN/lib'");
    let run = || hosts.bsprun("ash").args(["-v", "./prog"]).finish();
    assert_eq!(run().ok().stdout, "7");
    run().expect(0, &["; 0 bytes were copied"]);
    let names = hosts.cached("ash").into_iter().map(|file| file.file_name().unwrap().to_owned());
    assert_eq!(Vec::from_iter(names), ["bsprun", "libinner.so", "libouter.so", "prog"]);
}

#[test]
fn a_hosts_stale_library_is_not_used_even_under_a_wrapper() {
    let hosts = FakeHosts::new();
    build_with_libraries(&hosts, 1, "");
    sh(&hosts, "mv lib ../stale");
    build_with_libraries(&hosts, 2, "");
    let path = std::env::join_paths([hosts.work_file("lib"), hosts.path("stale")]).unwrap();
    for line in ["./prog", "--stage prog env ./prog"] {
        let ended =
            hosts.bsprun("ash").env("LD_LIBRARY_PATH", &path).args(line.split(' ')).finish();
        assert_eq!(ended.ok().stdout, "2", "{line}");
    }
}

#[test]
fn check_tries_to_load_the_program() {
    let hosts = FakeHosts::new();
    build_with_libraries(&hosts, 1, "");
    let ended =
        hosts.bsprun("ash").args(["--check", "./prog"]).finish().expect(125, &["1 problem"]);
    assert!(ended.stdout.contains(r#""libouter.so" is missing"#), "{}", ended.stdout);
    let library_path = ("LD_LIBRARY_PATH", hosts.work_file("lib"));
    hosts.bsprun("ash").envs([library_path]).args(["--check", "./prog"]).finish().ok();
}

#[test]
fn a_wrong_first_line_is_explained_without_talk_of_builds() {
    let hosts = FakeHosts::new();
    for (script, words) in [
        ("#!/no/python3 -u\n", [r#""/no/python3""#, "does not exist"]),
        ("#!/bin/sh\r\ntrue\r\n", [r#""/bin/sh\r""#, "carriage return"]),
        ("#!python3\n", [r#""python3""#, "/usr/bin/env"]),
        ("#!/etc/passwd\n", ["/etc/passwd", "not an executable"]),
        ("\u{feff}#!/bin/sh\n", ["byte order mark", "#!"]),
    ] {
        write_executable(&hosts.work_file("prog"), script);
        let ended = hosts.bsprun("ash").arg("prog").finish().expect(125, &words);
        assert!(!ended.stderr.contains("static"), "{}", ended.stderr);
    }
}

#[test]
fn a_failure_names_the_arguments_to_stage() {
    let hosts = FakeHosts::new();
    fs::write(hosts.work_file("my job.sh"), "echo ran").unwrap();
    let run = |flags: &[&str]| hosts.bsprun("ash").args(flags).args(["sh", "my job.sh"]).finish();
    let ended = run(&[]);
    assert!(
        ended.status != Some(0) && ended.stderr.ends_with("add --stage 'my job.sh'\n"),
        "{ended:?}"
    );
    assert_eq!(run(&["--stage", "my job.sh"]).ok().stdout, "ran\n");
}

#[test]
#[ignore = "needs Debian's python3"]
fn python_has_its_environment_and_its_modules_with_no_shared_disk() {
    let hosts = FakeHosts::new();
    sh(
        &hosts,
        r#"python3 -m venv --without-pip tools
        echo 'ANSWER = 7' >"$(echo tools/lib/python3*/site-packages)/walnut.py"
        echo 'TIMES = 6' >beside.py
        echo 'import walnut, beside; print(walnut.ANSWER * beside.TIMES)' >job.py"#,
    );
    let path = format!("{}:/usr/bin:/bin", hosts.work_file("tools/bin").display());
    let run = |line: &str| hosts.bsprun("ash").env("PATH", &path).args(line.split(' ')).finish();
    let scripts = "--stage job.py --stage beside.py python job.py";
    // The host's compiled files from the first run must not clash with this machine's.
    sh(&hosts, "tools/bin/python -m compileall -q tools");
    for _ in 0..2 {
        assert_eq!(run(&format!("--stage tools {scripts}")).ok().stdout, "42\n");
    }
    run(scripts).expect(
        1,
        &["without its environment: add --stage", "tools", "Python on ash lacks a module"],
    );
}

#[test]
#[ignore = "needs Debian's python3"]
fn pythons_lines_appear_when_they_are_printed() {
    let mut job = bsprun()
        .args(["-n", "1", "python3", "-c", "import os; print('up'); os.read(0, 1)"])
        .start();
    job.stdout.expect("up\n", 1);
    job.finish().ok();
}
