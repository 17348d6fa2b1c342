//! Copying the agent, the program and input files, and the cache that keeps them.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use crate::fake_hosts::FakeHosts;
use crate::support::{Launch, isolated, noise, write_executable};

/// An executable whose header names a processor that does not exist.
pub fn for_another_processor() -> Vec<u8> {
    let mut executable = fs::read("/bin/true").unwrap();
    executable[18..20].copy_from_slice(&[0x77, 0x77]);
    executable
}

fn hosts_with_program(script: &str) -> FakeHosts {
    let hosts = FakeHosts::new();
    write_executable(&hosts.work_file("prog"), format!("#!/bin/sh\n{script}"));
    hosts
}

#[test]
fn agent_and_program_are_copied_once_into_a_private_folder() {
    let hosts = hosts_with_program("echo one");
    let run = || hosts.bsprun("ash").args(["-v", "prog"]).finish();
    assert_eq!(run().ok().stdout, "one\n");
    let names = || {
        Vec::from_iter(hosts.cached("ash").iter().map(|file| file.file_name().unwrap().to_owned()))
    };
    assert_eq!(names(), ["bsprun", "prog"]);
    assert_eq!(hosts.path("ash/.cache/superstep").metadata().unwrap().mode() & 0o777, 0o700);
    run().expect(0, &["; 0 bytes were copied"]);

    write_executable(&hosts.work_file("prog"), "#!/bin/sh\necho two");
    assert_eq!(run().expect(0, &["; 18 bytes were copied"]).stdout, "two\n");
    assert_eq!(names(), ["bsprun", "prog", "prog"]);
}

#[test]
fn damaged_copies_are_replaced() {
    let hosts = hosts_with_program("echo sound");
    hosts.bsprun("ash").arg("prog").finish().ok();
    for file in hosts.cached("ash") {
        write_executable(&file, "#!/bin/sh\necho wrong");
    }
    assert_eq!(hosts.bsprun("ash").arg("prog").finish().ok().stdout, "sound\n");
}

#[test]
fn a_copy_that_is_cut_short_leaves_nothing_in_the_cache() {
    let hosts = hosts_with_program("true");
    hosts.on_login(r#"command="dd bs=1 count=2000 2>/dev/null | { $command; }""#);
    hosts.bsprun("ash").arg("prog").finish().expect(125, &["ash", "the copy of the agent failed"]);
    assert_eq!(hosts.cached("ash").len(), 0);
}

#[test]
fn hosts_that_share_a_home_fill_the_cache_at_once() {
    let hosts = hosts_with_program("cat input");
    fs::write(hosts.work_file("input"), "data\n").unwrap();
    hosts.on_login(r#"mkdir -p "$root/shared" && cd "$root/shared""#);
    assert_eq!(
        hosts.bsprun("h[1-4]").args(["--stage", "input", "prog"]).finish().ok().stdout,
        "data\n".repeat(4)
    );
    assert_eq!(hosts.cached("shared").len(), 3);
}

#[test]
fn the_cache_goes_to_tmp_if_the_home_cannot_hold_it() {
    let hosts = hosts_with_program(r#"echo "$0""#);
    hosts.on_login("touch .cache");
    let ended = hosts.bsprun("ash").arg("prog").finish().ok();
    assert!(
        ended.stdout.starts_with(hosts.path("ash/tmp/superstep-").to_str().unwrap()),
        "{}",
        ended.stdout
    );
}

#[test]
fn ranks_keep_the_umask_of_the_login() {
    let hosts = hosts_with_program("umask");
    hosts.on_login("umask 027");
    assert_eq!(hosts.bsprun("ash").arg("prog").finish().ok().stdout, "0027\n");
}

#[test]
fn entries_unused_for_two_weeks_expire_and_nothing_else_does() {
    let hosts = FakeHosts::new();
    let entry = |name: &str, days: u64| {
        let path = hosts.path("ash/.cache/superstep").join(name);
        fs::create_dir_all(path.join("content")).unwrap();
        File::open(&path)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(days * 24 * 3600))
            .unwrap();
        path
    };
    let (old, recent) = (entry(&"a".repeat(64), 15), entry(&"b".repeat(64), 13));
    let (in_use, foreign) = (entry(&"c".repeat(64), 15), entry("notes", 15));
    let lock = File::open(&in_use).unwrap();
    lock.lock_shared().unwrap();
    let wait = format!("while [ -e '{}' ]; do sleep 0.01; done; sleep 0.1", old.display());
    hosts.bsprun("ash").script(&wait).finish().ok();
    assert!(recent.exists() && in_use.exists() && foreign.exists());
}

#[test]
fn staged_files_appear_under_their_own_paths_and_follow_changes() {
    let hosts = hosts_with_program("cat 'in put/big' empty");
    fs::create_dir(hosts.work_file("in put")).unwrap();
    fs::write(hosts.work_file("empty"), "").unwrap();
    for content in [noise(3_000_001), b"changed".to_vec()] {
        fs::write(hosts.work_file("in put/big"), &content).unwrap();
        let ended = hosts
            .bsprun("ash")
            .args(["--stage", "in put/big", "--stage", "empty", "prog"])
            .finish()
            .ok();
        assert!(ended.bytes == content);
    }
}

#[test]
fn staging_never_overwrites_a_file_of_the_host() {
    let hosts = hosts_with_program("cat input");
    fs::write(hosts.work_file("input"), "mine").unwrap();
    let run = || hosts.bsprun("ash").args(["--stage", "input", "prog"]).finish();
    hosts.on_login("printf mine >input");
    assert_eq!(run().ok().stdout, "mine");
    hosts.on_login("printf ours >input");
    run().expect(125, &["ash", "cannot copy input", "a different file"]);
    assert_eq!(fs::read_to_string(hosts.path("ash/input")).unwrap(), "ours");
}

#[test]
fn a_program_on_a_shared_file_system_runs_in_place() {
    let hosts = FakeHosts::new();
    write_executable(&hosts.path("shared-prog"), "#!/bin/sh\necho \"$0\"");
    let ended = hosts.bsprun("ash").arg(hosts.path("shared-prog")).finish().ok();
    assert_eq!(ended.stdout.trim_end(), hosts.path("shared-prog").to_str().unwrap());
}

#[test]
fn no_stage_copies_nothing_and_says_what_is_missing() {
    let hosts = hosts_with_program("true");
    assert_eq!(
        hosts.bsprun("ash").args(["--no-stage", "echo", "ran"]).finish().ok().stdout,
        "ran\n"
    );
    assert!(!hosts.path("ash/.cache").exists());
    hosts
        .bsprun("ash")
        .args(["--no-stage", "prog"])
        .finish()
        .expect(125, &["ash", "prog", "--no-stage"]);
    let ended = hosts.bsprun("ash").args(["--no-stage", "--agent", "/no/bsprun", "true"]).finish();
    ended.expect(125, &["ash", "bsprun is not installed there"]);
}

#[test]
fn a_program_that_the_host_cannot_run_is_explained() {
    let hosts = FakeHosts::new();
    write_executable(&hosts.work_file("prog"), for_another_processor());
    hosts
        .bsprun("ash")
        .arg("prog")
        .finish()
        .expect(125, &["ash", "Exec format error", "static build"]);
    write_executable(&hosts.work_file("prog"), "#!/no/such/python\n");
    hosts.bsprun("ash").arg("prog").finish().expect(125, &["ash", "interpreter"]);

    let build = "echo 'int f(void) { return 0; }' | cc -shared -fPIC -xc - -o libgone.so &&
        echo 'int f(void); int main(void) { return f(); }' | cc -xc - -L. -lgone -o prog";
    isolated("sh").current_dir(hosts.work_file("")).args(["-c", build]).finish().ok();
    hosts
        .bsprun("ash")
        .arg("prog")
        .finish()
        .expect(125, &["cannot start on ash", "libgone.so", "static build"]);
}
