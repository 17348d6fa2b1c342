//! `bspbench collectives`.

use crate::{bsprun, keys};

#[test]
fn every_operation_is_timed_and_checked() {
    let rows = bsprun("-npes 3 bspbench collectives all 0,8,70001 0").json();
    assert_eq!(rows.len(), 12 * 3);
    for (row, bytes) in rows.iter().zip([0, 8, 70001].into_iter().cycle()) {
        let mut keys = keys(row);
        keys.retain(|key| !["degree", "chunk", "predicted_us"].contains(key));
        assert_eq!(keys, ["algorithm", "bytes", "median_us", "min_us", "op", "ranks", "runs"]);
        assert_eq!([&row["ranks"], &row["bytes"], &row["runs"]], [3, bytes, 5]);
        assert!(row["min_us"].as_f64().unwrap() <= row["median_us"].as_f64().unwrap());
    }
}

#[test]
fn the_prediction_is_near_the_time_on_a_simulated_switch() {
    let command = "-platform switch:5,25Gbps,50us bspbench collectives allreduce,alltoall 400K 0";
    let rows = bsprun(command).json();
    assert_eq!(rows.len(), 2);
    for row in rows {
        let ratio = row["predicted_us"].as_f64().unwrap() / row["median_us"].as_f64().unwrap();
        assert!((0.8..1.25).contains(&ratio), "{row}");
    }
}

#[test]
fn an_algorithm_can_be_forced() {
    let rows =
        bsprun("-npes 3 bspbench collectives bcast,scan 9K 0 --algorithm chain,chunk=2K").json();
    assert_eq!([&rows[0]["op"], &rows[1]["op"]], ["bcast", "scan"]);
    assert!(rows.iter().all(|row| row["algorithm"] == "chain" && row["chunk"] == 2048));

    let rows = bsprun("-npes 3 bspbench collectives sync 0 0 --algorithm all").json();
    assert_eq!([&rows[1]["algorithm"], &rows[2]["algorithm"]], ["bruck", "tree"]);
}

#[test]
fn bad_arguments_are_named_once() {
    bsprun("-npes 3 bspbench collectives fold 8").refused("unknown operation \"fold\"");
    bsprun("-npes 3 bspbench collectives bcast 8,x").refused("\"x\" is not a size");
    bsprun("-npes 3 bspbench collectives sync 8 --algorithm chain")
        .refused("sync has no algorithm");
}
