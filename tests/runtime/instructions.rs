//! Measures work in instructions, which unlike time do not depend on the machine's load.

use std::ffi::OsStr;
use std::process::Command;

/// The variable that tells the measured program how much to do.
pub const COUNT: &str = "SCALING_COUNT";

/// Asserts that ten times the count takes at most 15 times the instructions, start-up aside.
pub fn assert_linear(program: impl AsRef<OsStr>, arguments: &[&str]) {
    let [none, few, many] = [0, 2000, 20_000].map(|count| {
        let mut valgrind = Command::new("valgrind");
        valgrind.args(["--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]);
        valgrind.arg(&program).args(arguments).env(COUNT, count.to_string());
        let output = valgrind.output().expect("valgrind");
        let report = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{report}");
        let total = report.lines().find_map(|line| line.split_once("refs:")).expect("a count").1;
        total.trim().replace(',', "").parse::<f64>().unwrap()
    });
    let growth = (many - none) / (few - none);
    println!("{arguments:?}: {growth:.1} times the instructions");
    assert!((5.0..=15.0).contains(&growth), "{none}, {few}, {many}");
}
