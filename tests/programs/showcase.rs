//! `ppf` and `brd`.

use crate::{bsprun, keys};

const PREFIXES: [&str; 7] = [
    "two-phase",
    "ladner-fischer",
    "ladner-fischer-lean",
    "butterfly",
    "doubling",
    "chain",
    "auto",
];
const BROADCASTS: [&str; 6] =
    ["tree", "two-phase", "two-phase-skip-root", "knomial", "chain", "auto"];

#[test]
fn sixteen_ranks_give_a_row_for_every_algorithm() {
    for (line, names) in [("ppf 16 15 14", &PREFIXES[..]), ("brd 16 15 14 13", &BROADCASTS)] {
        let table = bsprun(&format!("-npes 16 {line}")).ok().stdout;
        assert!(table.contains("15 f32 (60 B), 16 ranks on 1 host, degree 16"), "{table}");
        for name in names {
            assert_eq!(table.matches(&format!("\n{name} ")).count(), 1, "{name} in {table}");
        }
        assert!(table.ends_with("every element is right on every rank, in every run.\n"));
    }
}

#[test]
fn json_has_its_keys_and_consistent_times() {
    let lines = [
        "ppf 2 3001 3 --type i32",
        "ppf 3 3001 3 --type f64 --in-place",
        "brd 2 3001 4 3 --type i64 --in-place",
    ];
    for line in lines {
        let rows = bsprun(&format!("-npes 5 {line} --json")).json();
        assert!(rows.len() >= BROADCASTS.len());
        for row in rows {
            let all = "algorithm average_us elements max_us min_us ranks runs total_us verified";
            assert_eq!(keys(&row).join(" "), all);
            assert_eq!([&row["ranks"], &row["elements"], &row["runs"]], [5, 3001, 3]);
            assert_eq!(row["verified"], true);
            let [min, average, max, total] = ["min_us", "average_us", "max_us", "total_us"]
                .map(|key| row[key].as_f64().unwrap());
            assert!(0.0 < min && min <= average && average <= max, "{row}");
            assert!((total - 3.0 * average).abs() < 0.01, "{row}");
        }
    }
}

#[test]
fn print_shows_each_ranks_result_in_order() {
    let table = bsprun("-npes 3 ppf 2 3 2 --algorithm butterfly --print").ok().stdout;
    assert!(table.contains("  rank 0: 0 1 2\n  rank 1: 31 33 35\n  rank 2: 93 96 99\n"), "{table}");
    assert!(!table.contains("auto"));

    let ran = bsprun("-npes 2 brd 2 3 1 1 --algorithm auto --print --json");
    assert_eq!(ran.stderr, "  rank 0: 0 1 2\n  rank 1: 0 1 2\n");
    assert_eq!(ran.json().len(), 1);
}

#[test]
fn no_elements_and_a_single_rank_work() {
    bsprun("-npes 3 ppf 2 0 1").ok();
    bsprun("-npes 1 brd 2 9 0 1").ok();
}

#[test]
fn bad_arguments_are_named_once() {
    bsprun("-npes 4 ppf 1 10 1").refused("the degree must be 2 or more");
    bsprun("-npes 4 ppf 2 10 0").refused("there must be 1 run or more");
    bsprun("-npes 4 ppf 2 10").refused("required arguments");
    bsprun("-npes 4 brd 2 10 4 1").refused("root 4 is past the last rank, which is 3");
    bsprun("-npes 4 brd 2 10 0 1 --algorithm warp").refused("bcast has no algorithm \"warp\"");
    let ran = bsprun("-npes 2 ppf 2 9999999999999999999 1");
    assert!(ran.status == Some(1) && ran.stderr.contains("there is no memory"), "{}", ran.stderr);
}
