//! `--fetch`.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use rustix::process::Signal;

use crate::fake_hosts::FakeHosts;
use crate::support::{Ended, Launch, isolated, noise};

fn fetch(hosts: &FakeHosts, list: &str, flags: &str, script: &str) -> Ended {
    hosts.bsprun(list).args(flags.split(' ')).script(script).finish()
}

/// Each file below the working directory, with its content.
fn files(hosts: &FakeHosts) -> Vec<String> {
    let mut command = isolated("grep");
    let ended = command.current_dir(hosts.work_file("")).args(["-r", "^"]).finish();
    ended.sorted_lines().into_iter().map(String::from).collect()
}

#[test]
fn folders_of_all_hosts_are_merged_and_different_files_are_both_kept() {
    let hosts = FakeHosts::new();
    let script = "mkdir -p out/deep; echo $HOST >out/deep/$BSP_RANK; echo alike >out/same; echo $HOST >out/log";
    fetch(&hosts, "ash,elm", "--fetch out", script).expect(0, &["out/log differs", "out/log.elm"]);
    assert_eq!(
        files(&hosts),
        ["out/deep/0:ash", "out/deep/1:elm", "out/log.elm:elm", "out/log:ash", "out/same:alike"]
    );
}

#[test]
fn bytes_modes_and_inner_links_come_back() {
    let hosts = FakeHosts::new();
    fs::write(hosts.path("big"), noise(3_000_001)).unwrap();
    let script =
        "mkdir -p a/out/none; cd a/out; cp ../../../big .; chmod 700 big; : >empty; ln -s big link";
    fetch(&hosts, "ash", "--fetch a/out", script).ok();
    let out = hosts.work_file("a/out");
    assert!(
        fs::read(out.join("link")).unwrap() == noise(3_000_001) && out.join("link").is_symlink()
    );
    assert_eq!(out.join("big").metadata().unwrap().mode() & 0o777, 0o700);
    assert!(out.join("none").is_dir() && out.join("empty").is_file());
}

#[test]
fn results_come_back_after_a_failure_a_timeout_and_a_signal() {
    let hosts = FakeHosts::new();
    fetch(&hosts, "ash", "--fetch out", "echo failed >out; exit 3").expect(3, &["rank 0"]);
    assert_eq!(files(&hosts), ["out:failed"]);
    let script = "trap 'echo saved >out; exit' INT; echo up; sleep 300 & wait";
    let mut job = hosts.bsprun("ash").args(["--fetch", "out"]).script(script).start();
    job.stdout.expect("up\n", 1);
    job.signal(Signal::INT);
    job.finish().expect(130, &[]);
    assert_eq!(files(&hosts), ["out:saved"]);
    fetch(&hosts, "ash", "--fetch out --timeout 4s", "echo late >out; sleep 300").expect(124, &[]);
    assert_eq!(files(&hosts), ["out:late"]);
}

#[test]
fn a_file_that_this_job_did_not_write_replaces_nothing() {
    let hosts = FakeHosts::new();
    fetch(&hosts, "ash", "--fetch out", "echo first >out").ok();
    fs::write(hosts.work_file("out"), "edited\n").unwrap();
    fetch(&hosts, "ash", "--fetch out", "true").expect(0, &["out.ash"]);
    assert_eq!(files(&hosts), ["out.ash:first", "out:edited"]);
}

#[test]
fn a_local_ranks_file_is_kept_beside_another_hosts() {
    let hosts = FakeHosts::new();
    fetch(&hosts, "ash,localhost", "--fetch out", "echo $BSP_RANK >out").expect(0, &["out.ash"]);
    assert_eq!(files(&hosts), ["out.ash:0", "out:1"]);
}

#[test]
fn a_shared_disk_needs_no_copy_and_has_no_clash() {
    let hosts = FakeHosts::new();
    fs::create_dir(hosts.path("shared")).unwrap();
    let mut command = hosts.bsprun("ash,elm");
    command
        .current_dir(hosts.path("shared"))
        .args(["--fetch", "."])
        .script("echo $HOST >$BSP_RANK");
    command.finish().success();
    assert_eq!(fs::read_dir(hosts.path("shared")).unwrap().count(), 2);
}

#[test]
fn fetching_the_working_directory_leaves_the_rest_of_the_home() {
    let hosts = FakeHosts::new();
    hosts.on_login("mkdir .ssh; echo key >.ssh/id");
    fs::write(hosts.work_file("input"), "data\n").unwrap();
    fetch(&hosts, "ash", "--stage input --fetch .", "mkdir new; cp input new/out").ok();
    assert_eq!(files(&hosts), ["input:data", "new/out:data"]);
    assert!(!hosts.work_file(".ssh").exists() && !hosts.work_file(".cache").exists());
}

#[test]
fn no_link_here_or_there_leads_a_write_outside() {
    let hosts = FakeHosts::new();
    let outside = hosts.path("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("file"), "untouched").unwrap();
    fs::create_dir(hosts.work_file("out")).unwrap();
    symlink(&outside, hosts.work_file("out/folder")).unwrap();
    symlink(outside.join("file"), hosts.work_file("out/file")).unwrap();
    let script = "mkdir out; cd out
        if [ $HOST = ash ]; then ln -s ../../outside up; ln -s . self; ln -s self/.. sly
        else mkdir up folder; echo a >up/file; echo b >folder/file; echo c >file; fi";
    fetch(&hosts, "ash,elm", "--fetch out", script).expect(0, &["out/up on ash", "out/sly on ash"]);
    assert_eq!(files(&hosts), ["out/file:c", "out/folder.elm/file:b", "out/up/file:a"]);
    assert_eq!(fs::read_to_string(outside.join("file")).unwrap(), "untouched");
    assert_eq!(fs::read_dir(outside).unwrap().count(), 1);
}

#[test]
fn a_missing_path_is_a_warning_and_an_unwritable_one_an_error() {
    let hosts = FakeHosts::new();
    fs::write(hosts.work_file("a"), "in the way\n").unwrap();
    fetch(&hosts, "ash", "--fetch none --fetch a", "true")
        .expect(0, &["no host has none", "no host has a "]);
    let ended =
        fetch(&hosts, "ash", "--fetch a/out --fetch b", "mkdir a; echo 1 >a/out; echo 2 >b");
    ended.expect(1, &["cannot fetch", "ash", "a/out"]);
    assert_eq!(files(&hosts), ["a:in the way", "b:2"]);
}

#[test]
fn the_other_hosts_results_survive_a_lost_one() {
    let hosts = FakeHosts::new();
    let script = "echo $HOST >out; touch ../$HOST.up; [ $HOST = ash ] && exec sleep 300
        until [ -e ../ash.up ]; do sleep 0.01; done; kill -9 $PPID";
    fetch(&hosts, "ash,elm", "--fetch out", script).expect(125, &["lost elm"]);
    assert_eq!(files(&hosts), ["out:ash"]);
}
