//! Staged folders, and jobs that stage at the same time.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use rustix::process::Signal;

use crate::fake_hosts::FakeHosts;
use crate::support::{
    Ended, Job, Launch, eventually, isolated, noise, parent_of, send, write_executable,
};

fn names_in(folder: &Path) -> Vec<String> {
    let names =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names.filter(|name| name != ".cache" && name != "tmp"));
    names.sort();
    names
}

fn bytes_copied(ended: &Ended) -> usize {
    let before = ended.stderr.split(" bytes were copied").next().unwrap();
    before.rsplit(' ').next().unwrap().parse().unwrap()
}

/// A job on `ash` that has staged `path`, and runs `script` once its stdin ends.
fn waiting_job(hosts: &FakeHosts, path: &str, script: &str) -> Job {
    let script = format!("echo $PPID up >&2; cat >/dev/null; {script}");
    let mut job = hosts.bsprun("ash").args(["--stage", path]).script(&script).start();
    job.stderr.expect(" up\n", 1);
    job
}

#[test]
fn a_folder_arrives_whole_and_leaves_with_the_job() {
    let hosts = FakeHosts::new();
    let data = hosts.work_file("data");
    fs::create_dir_all(data.join("deep/er")).unwrap();
    fs::create_dir(data.join("empty")).unwrap();
    for (index, name) in ["a b", "-rf", ".hidden", "deep/er/é\n", "nothing"].iter().enumerate() {
        fs::write(data.join(name), noise((4 - index) * 40_001)).unwrap();
    }
    fs::copy(data.join("a b"), data.join("twin")).unwrap();
    write_executable(&data.join("tool"), "#!/bin/sh\n");
    fs::write(hosts.work_file("outside"), "far").unwrap();
    symlink("../a b", data.join("deep/inner")).unwrap();
    symlink("../outside", data.join("outer")).unwrap();
    let survey = "export LC_ALL=C; find data | sort; find -L data -type f -exec cksum {} + | sort
        find -L data -type f -perm -100; readlink data/deep/inner";
    let expected =
        isolated("sh").current_dir(hosts.work_file("")).args(["-c", survey]).finish().ok();
    let ended = hosts.bsprun("ash").args(["--stage", "data/"]).script(survey).finish().ok();
    assert_eq!(ended.stdout, expected.stdout);
    assert_eq!(names_in(&hosts.path("ash")), [""; 0]);
}

#[test]
fn what_a_rank_adds_to_a_staged_folder_stays() {
    let hosts = FakeHosts::new();
    fs::create_dir(hosts.work_file("data")).unwrap();
    for name in ["data/kept", "data/replaced"] {
        fs::write(hosts.work_file(name), name).unwrap();
    }
    let script = "echo new >data/added; echo mine >x; mv -f x data/replaced";
    hosts.bsprun("ash").args(["--stage", "."]).script(script).finish().ok();
    assert_eq!(names_in(&hosts.path("ash/data")), ["added", "replaced"]);
}

#[test]
fn only_the_changed_file_of_a_folder_is_sent_again() {
    let hosts = FakeHosts::new();
    fs::create_dir(hosts.work_file("data")).unwrap();
    for number in 1..=5 {
        fs::write(hosts.work_file(&format!("data/{number}")), noise(100_000 + number)).unwrap();
    }
    let run = |name: &str| {
        hosts
            .bsprun("ash")
            .args(["-v", "--stage", name, "cat"])
            .arg(format!("{name}/3"))
            .finish()
            .ok()
    };
    run("data");
    fs::rename(hosts.work_file("data"), hosts.work_file("moved")).unwrap();
    assert_eq!(bytes_copied(&run("moved")), 0);
    fs::write(hosts.work_file("moved/3"), noise(7000)).unwrap();
    let ended = run("moved");
    assert!(ended.bytes == noise(7000) && (7000..8000).contains(&bytes_copied(&ended)));
}

#[test]
fn a_long_file_leaves_once_for_all_hosts_that_lack_it() {
    let hosts = FakeHosts::new();
    let run = |list, flags: &[&str]| hosts.bsprun(list).arg("-v").args(flags).finish().ok();
    run("h[1-4]", &["true"]);
    fs::write(hosts.work_file("input"), noise(700_000)).unwrap();
    let sum = isolated("cksum").current_dir(hosts.work_file("")).arg("input").finish().ok().stdout;
    let flags = ["--stage", "input", "cksum", "input"];
    run("h2", &flags);
    let ended = run("h[1-4]", &flags);
    assert_eq!((bytes_copied(&ended), ended.stdout), (700_000, sum.repeat(4)));
}

#[test]
fn a_first_launch_sends_less_than_half_of_bsprun() {
    let hosts = FakeHosts::new();
    let whole = fs::metadata(crate::support::BSPRUN).unwrap().len() as usize;
    assert!(bytes_copied(&hosts.bsprun("ash").args(["-v", "true"]).finish().ok()) < whole / 2);
}

#[test]
fn a_later_job_with_other_content_gets_a_directory_of_its_own() {
    let hosts = FakeHosts::new();
    let stage = |name: &str, content: &str| {
        let _ = fs::remove_dir_all(hosts.work_file("data"));
        fs::create_dir(hosts.work_file("data")).unwrap();
        fs::write(hosts.work_file("data").join(name), content).unwrap();
        waiting_job(&hosts, "data", "cat data/*")
    };
    let jobs = [stage("one", "apples"), stage("one", "beans"), stage("two", "corn")];
    let [first, second, third] = jobs.map(Job::finish);
    assert_eq!(first.ok().stdout, "apples");
    assert_eq!(
        second.expect(0, &["ranks there start in ~/superstep-", "another job"]).stdout,
        "beans"
    );
    assert_eq!(third.ok().stdout, "corn");
    assert_eq!(names_in(&hosts.path("ash")), [""; 0]);
}

#[test]
fn jobs_with_the_same_content_share_it_until_the_last_has_ended() {
    let hosts = FakeHosts::new();
    fs::create_dir(hosts.work_file("in")).unwrap();
    fs::write(hosts.work_file("in/put"), "apples").unwrap();
    let jobs = [(); 2].map(|()| waiting_job(&hosts, "in/put", "cat in/put; pwd"));
    for job in jobs {
        assert_eq!(job.finish().ok().stdout, format!("apples{}\n", hosts.path("ash").display()));
    }
    assert_eq!(names_in(&hosts.path("ash")), [""; 0]);
}

#[test]
fn files_that_a_running_job_has_changed_are_not_shared() {
    let hosts = FakeHosts::new();
    fs::create_dir(hosts.work_file("case")).unwrap();
    for name in ["case/one", "case/two"] {
        fs::write(hosts.work_file(name), "apples").unwrap();
    }
    let script = "chmod u+w case/two; echo pie >>case/two; cat case/one; echo up >&2; cat";
    let mut first = hosts.bsprun("ash").args(["--stage", "case"]).script(script).start();
    first.stderr.expect("up\n", 1);
    assert_eq!(waiting_job(&hosts, "case", "cat case/*").finish().ok().stdout, "applesapples");
    assert_eq!(first.finish().ok().stdout, "apples");
}

#[test]
fn another_jobs_input_is_not_fetched() {
    let hosts = FakeHosts::new();
    let mut fetcher =
        hosts.bsprun("ash").args(["--fetch", "."]).script("echo up; cat; echo 1 >out").start();
    fetcher.stdout.expect("up\n", 1);
    fs::write(hosts.work_file("input"), "theirs").unwrap();
    let _other = waiting_job(&hosts, "input", "true");
    fs::write(hosts.work_file("input"), "mine").unwrap();
    fetcher.finish().ok();
    assert_eq!(names_in(&hosts.work_file("")), ["input", "out"]);
    assert_eq!(fs::read_to_string(hosts.work_file("input")).unwrap(), "mine");
}

#[test]
fn a_clash_at_a_full_path_is_refused() {
    let hosts = FakeHosts::new();
    // The host has this folder, but not the launcher's file in it.
    let input = hosts.path("input");
    hosts.on_login(r#"[ -e "$root/kept" ] && mv "$root/kept" "$root/input" || rm "$root/input""#);
    fs::write(&input, "apples").unwrap();
    let path = input.to_str().unwrap();
    let first = waiting_job(&hosts, path, &format!("cat '{path}'"));
    fs::rename(&input, hosts.path("kept")).unwrap();
    fs::write(&input, "beans").unwrap();
    let second = hosts.bsprun("ash").args(["--stage", path, "true"]).finish();
    second.expect(125, &["ash", "another running job"]);
    assert_eq!(first.finish().ok().stdout, "apples");
}

#[test]
fn nothing_staged_outlives_a_killed_launcher_or_agent() {
    let hosts = FakeHosts::new();
    fs::write(hosts.work_file("input"), "apples").unwrap();
    for generations in [0, 2] {
        let mut job = waiting_job(&hosts, "input", "sleep 300");
        let text = job.stderr.expect(" up\n", 1);
        let agent = text.lines().find_map(|line| line.strip_suffix(" up")?.parse().ok()).unwrap();
        assert_eq!(names_in(&hosts.path("ash")), ["input"]);
        let victim = (0..generations).fold(agent, |pid, _| parent_of(pid));
        assert_eq!(victim == job.id(), generations == 2);
        send(victim, Signal::KILL);
        eventually("the input is gone", || names_in(&hosts.path("ash")).is_empty());
    }
}

#[test]
fn a_link_that_the_last_release_left_is_replaced() {
    let hosts = FakeHosts::new();
    fs::write(hosts.work_file("input"), "new").unwrap();
    hosts.on_login(r#"ln -s "$PWD/.cache/superstep/0123/input" input"#);
    assert_eq!(
        hosts.bsprun("ash").args(["--stage", "input", "cat", "input"]).finish().ok().stdout,
        "new"
    );
}

#[test]
fn a_folder_with_a_loop_or_a_pipe_is_refused_by_name() {
    let hosts = FakeHosts::new();
    fs::create_dir(hosts.work_file("data")).unwrap();
    let run = || hosts.bsprun("ash").args(["--stage", "data", "true"]).finish();
    symlink(hosts.work_file("data"), hosts.work_file("data/loop")).unwrap();
    run().expect(2, &["data/loop", "a folder that holds it"]);
    fs::remove_file(hosts.work_file("data/loop")).unwrap();
    isolated("mkfifo").arg(hosts.work_file("data/pipe")).finish().ok();
    run().expect(2, &["data/pipe", "not a regular file"]);
}
