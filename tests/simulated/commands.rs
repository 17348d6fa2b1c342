//! `bsprun -platform`, `bspbench platform` and `bcast`.

use std::fs;
use std::path::Path;

use crate::assert_near;
use crate::support::{Ended, Launch, bsprun, example, isolated, run_in};

fn run(line: &str) -> Ended {
    run_in(tempfile::tempdir().unwrap().path(), line, &[])
}

/// SimGrid 3.32's seconds for the ring exercise. A thousandth of the bytes over links a thousand
/// times as slow takes as long.
#[test]
fn the_ring_exercise_takes_simgrids_times_on_every_run() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = isolated(env!("CARGO_BIN_EXE_bspbench"));
    writer.args(["platform", "ring", "32", "100Mbps", "1us"]).current_dir(&folder).finish().ok();
    for (name, seconds, scale) in [
        ("naive_bcast", 0.2483, 1),
        ("ring_bcast", 0.2480, 1),
        ("pipelined_ring_bcast", 0.01855, 10),
        ("asynchronous_pipelined_ring_bcast", 0.01053, 10),
    ] {
        // Chunks must dwarf their headers.
        let (bytes, chunk) = (100_000 * scale, 1000 * scale);
        let files = "-platform ring-32-platform.xml -hostfile ring-32-hostfile.txt";
        let line = format!("{files} bcast {name} --bytes {bytes} -c {chunk} --json");
        let record = run_in(folder.path(), &line, &[]).json().remove(0);
        assert_eq!((&record["ranks"], &record["verified"]), (&32.into(), &true.into()));
        assert_near(record["seconds"].as_f64().unwrap(), seconds * f64::from(scale), 0.05);
        assert_eq!(run_in(folder.path(), &line, &[]).json(), [record]);
    }
}

#[test]
fn every_broadcast_is_right_from_any_root_on_both_kinds_of_network() {
    let pipelined =
        ["pipelined_ring", "asynchronous_pipelined_ring", "asynchronous_pipelined_bintree"];
    for name in ["default", "naive", "ring"].iter().chain(&pipelined) {
        for network in ["-npes 5", "-platform switch:3,1Gbps,5us -npes 5"] {
            let line = format!("{network} bcast {name}_bcast --bytes 70001 --root 3 --json");
            assert_eq!(run(&line).json()[0]["verified"], true, "{line}");
        }
    }
    run("-platform ring:3,1Gbps,1us bcast ring_bcast --root 3").refused("root 3 is past the last");
}

#[test]
fn a_sweep_finds_the_chunk_that_the_formula_predicts() {
    let folder = tempfile::tempdir().unwrap();
    let line = "-platform ring:8,1Gbps,100us bcast pipelined_ring_bcast --bytes 1M --sweep-chunks";
    let rows = run_in(folder.path(), line, &["--json"]).json();
    let best = |key: &str| {
        let time = |row: &serde_json::Value| row[key].as_f64().unwrap();
        rows.iter().min_by(|a, b| time(a).total_cmp(&time(b))).unwrap()["chunk"].as_u64().unwrap()
    };
    assert_eq!(best("seconds"), best("predicted_seconds"));
    assert!((1 << 14..1 << 19).contains(&best("seconds")), "{rows:?}");
    let plot = fs::read_to_string(folder.path().join("pipelined_ring_bcast.svg")).unwrap();
    assert!(plot.starts_with("<svg") && plot.contains("<polyline"), "{plot}");
}

#[test]
fn ranks_go_to_the_platforms_hosts_whatever_real_ones_are_listed() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join(".bsptcphosts"), "ash\n").unwrap();
    let map = |flags: &[&str]| {
        let mut command = bsprun();
        command.env("HOME", home.path()).args(["-platform", "ring:3,1Gbps,1us", "--dry-run"]);
        command.args(flags).finish()
    };
    assert_eq!(map(&[]).ok().stdout, "0 host-0\n1 host-1\n2 host-2\n");
    assert_eq!(map(&["--hosts", "host-2:2"]).ok().stdout, "0 host-2\n1 host-2\n");
    map(&["--hosts", "ash"]).refused("has no host");
}

#[test]
fn a_program_that_never_joins_runs_once_for_each_rank_in_turn() {
    assert_eq!(run("-platform ring:3,1Gbps,1us printenv BSP_RANK").success(), "0\n1\n2\n");
    run("-platform ring:3,1Gbps,1us false").failure(1, &["rank 0 on host-0", "status 1"]);
}

/// Behind a wrapper, a Rust program gets a process for each rank.
#[test]
fn ranks_take_the_same_time_in_one_process_and_in_many() {
    let program = format!("{} default_bcast --bytes 300000 --json", env!("CARGO_BIN_EXE_bcast"));
    let time = |wrapper| {
        let line = format!("-platform torus:3x2,1Gbps,5us {wrapper}{program}");
        run(&line).json()[0]["seconds"].as_f64().unwrap()
    };
    assert_near(time("env "), time(""), 0.01);
}

#[test]
fn a_bad_platform_is_refused() {
    run("-platform none.xml ppf 2 1 1").refused("none.xml");
    run("-platform ring:2,fast,1us ppf 2 1 1").refused("\"fast\" is not a bandwidth");
}

/// The table in the tutorial is what its program prints.
#[test]
fn the_tutorial_is_true() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/tutorial.md")).unwrap();
    for latency in [1, 10, 100] {
        let time = |chunk: usize| {
            let mut command = bsprun();
            command.args(["-platform", &format!("ring:16,10Gbps,{latency}us")]);
            let ended = command.arg(example("ring_broadcast")).arg(chunk.to_string()).finish().ok();
            ended.stdout.trim_end().trim_end_matches(" ms").to_owned()
        };
        let row = page.lines().find(|line| line.starts_with(&format!("| {latency} µs |"))).unwrap();
        let cells: Vec<&str> = row.split('|').map(str::trim).collect();
        for (cell, chunk) in cells[2..].iter().zip([10_000_000, 1_000_000, 100_000]) {
            assert!(cell.starts_with(&format!("{} (", time(chunk))), "{row}: {}", time(chunk));
        }
    }
}

#[test]
fn a_foreign_block_on_works_with_a_process_for_each_rank() {
    use superstep::prelude::*;
    let program = crate::support::program(async |bsp| {
        println!("sum {}", futures_executor::block_on(bsp.allreduce_value(1, Sum))?);
        Ok(())
    });
    let ended = bsprun().args(["-platform", "ring:3,1Gbps,1us", "env"]).args(program).finish();
    assert_eq!(ended.success().matches("sum 3\n").count(), 3);
}
