//! Copying the agent, the program and input files, and the cache that keeps them.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use crate::support::{Launch, isolated, noise, write_executable};
use crate::yard::Yard;

/// An executable whose header names a processor that does not exist.
pub fn for_another_processor() -> Vec<u8> {
    let mut executable = fs::read("/bin/true").unwrap();
    executable[18..20].copy_from_slice(&[0x77, 0x77]);
    executable
}

fn yard_with(script: &str) -> Yard {
    let yard = Yard::new();
    write_executable(&yard.desk("prog"), format!("#!/bin/sh\n{script}"));
    yard
}

#[test]
fn agent_and_program_are_copied_once_into_a_private_folder() {
    let yard = yard_with("echo one");
    let run = || yard.bsprun("ash").args(["-v", "prog"]).finish();
    assert_eq!(run().ok().stdout, "one\n");
    let names = || {
        Vec::from_iter(yard.cached("ash").iter().map(|file| file.file_name().unwrap().to_owned()))
    };
    assert_eq!(names(), ["bsprun", "prog"]);
    assert_eq!(yard.path("ash/.cache/superstep").metadata().unwrap().mode() & 0o777, 0o700);
    run().expect(0, &["; 0 bytes were copied"]);

    write_executable(&yard.desk("prog"), "#!/bin/sh\necho two");
    assert_eq!(run().expect(0, &["; 18 bytes were copied"]).stdout, "two\n");
    assert_eq!(names(), ["bsprun", "prog", "prog"]);
}

#[test]
fn damaged_copies_are_replaced() {
    let yard = yard_with("echo sound");
    yard.bsprun("ash").arg("prog").finish().ok();
    for file in yard.cached("ash") {
        write_executable(&file, "#!/bin/sh\necho wrong");
    }
    assert_eq!(yard.bsprun("ash").arg("prog").finish().ok().stdout, "sound\n");
}

#[test]
fn a_copy_that_is_cut_short_leaves_nothing_in_the_cache() {
    let yard = yard_with("true");
    yard.on_login(r#"command="dd bs=1 count=2000 2>/dev/null | { $command; }""#);
    yard.bsprun("ash").arg("prog").finish().expect(125, &["ash", "the copy of the agent failed"]);
    assert_eq!(yard.cached("ash").len(), 0);
}

#[test]
fn hosts_that_share_a_home_fill_the_cache_at_once() {
    let yard = yard_with("cat input");
    fs::write(yard.desk("input"), "data\n").unwrap();
    yard.on_login(r#"mkdir -p "$yard/shared" && cd "$yard/shared""#);
    assert_eq!(
        yard.bsprun("h[1-4]").args(["--stage", "input", "prog"]).finish().ok().stdout,
        "data\n".repeat(4)
    );
    assert_eq!(yard.cached("shared").len(), 3);
}

#[test]
fn a_home_that_cannot_hold_the_cache_gives_way_to_tmp() {
    let yard = yard_with(r#"echo "$0""#);
    yard.on_login("touch .cache");
    let ended = yard.bsprun("ash").arg("prog").finish().ok();
    assert!(
        ended.stdout.starts_with(yard.path("ash/tmp/superstep-").to_str().unwrap()),
        "{}",
        ended.stdout
    );
}

#[test]
fn ranks_keep_the_umask_of_the_login() {
    let yard = yard_with("umask");
    yard.on_login("umask 027");
    assert_eq!(yard.bsprun("ash").arg("prog").finish().ok().stdout, "0027\n");
}

#[test]
fn entries_unused_for_two_weeks_expire_and_nothing_else_does() {
    let yard = Yard::new();
    let entry = |name: &str, days: u64| {
        let path = yard.path("ash/.cache/superstep").join(name);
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
    yard.bsprun("ash").script(&wait).finish().ok();
    assert!(recent.exists() && in_use.exists() && foreign.exists());
}

#[test]
fn staged_files_appear_under_their_own_paths_and_follow_changes() {
    let yard = yard_with("cat 'in put/big' empty");
    fs::create_dir(yard.desk("in put")).unwrap();
    fs::write(yard.desk("empty"), "").unwrap();
    for content in [noise(3_000_001), b"changed".to_vec()] {
        fs::write(yard.desk("in put/big"), &content).unwrap();
        let ended = yard
            .bsprun("ash")
            .args(["--stage", "in put/big", "--stage", "empty", "prog"])
            .finish()
            .ok();
        assert!(ended.bytes == content);
    }
}

#[test]
fn staging_never_overwrites_a_file_of_the_host() {
    let yard = yard_with("cat input");
    fs::write(yard.desk("input"), "mine").unwrap();
    let run = || yard.bsprun("ash").args(["--stage", "input", "prog"]).finish();
    yard.on_login("printf mine >input");
    assert_eq!(run().ok().stdout, "mine");
    yard.on_login("printf ours >input");
    run().expect(125, &["ash", "cannot copy input", "a different file"]);
    assert_eq!(fs::read_to_string(yard.path("ash/input")).unwrap(), "ours");
}

#[test]
fn a_program_on_a_shared_file_system_runs_in_place() {
    let yard = Yard::new();
    write_executable(&yard.path("shared-prog"), "#!/bin/sh\necho \"$0\"");
    let ended = yard.bsprun("ash").arg(yard.path("shared-prog")).finish().ok();
    assert_eq!(ended.stdout.trim_end(), yard.path("shared-prog").to_str().unwrap());
}

#[test]
fn no_stage_copies_nothing_and_says_what_is_missing() {
    let yard = yard_with("true");
    assert_eq!(
        yard.bsprun("ash").args(["--no-stage", "echo", "ran"]).finish().ok().stdout,
        "ran\n"
    );
    assert!(!yard.path("ash/.cache").exists());
    yard.bsprun("ash")
        .args(["--no-stage", "prog"])
        .finish()
        .expect(125, &["ash", "prog", "--no-stage"]);
    let ended = yard.bsprun("ash").args(["--no-stage", "--agent", "/no/bsprun", "true"]).finish();
    ended.expect(125, &["ash", "bsprun is not installed there"]);
}

#[test]
fn a_program_that_the_host_cannot_run_is_explained() {
    let yard = Yard::new();
    write_executable(&yard.desk("prog"), for_another_processor());
    yard.bsprun("ash")
        .arg("prog")
        .finish()
        .expect(125, &["ash", "Exec format error", "static build"]);
    write_executable(&yard.desk("prog"), "#!/no/such/python\n");
    yard.bsprun("ash").arg("prog").finish().expect(125, &["ash", "interpreter"]);

    let build = "echo 'int f(void) { return 0; }' | cc -shared -fPIC -xc - -o libgone.so &&
        echo 'int f(void); int main(void) { return f(); }' | cc -xc - -L. -lgone -o prog";
    isolated("sh").current_dir(yard.desk("")).args(["-c", build]).finish().ok();
    yard.bsprun("ash")
        .arg("prog")
        .finish()
        .expect(125, &["cannot start on ash", "libgone.so", "static build"]);
}
