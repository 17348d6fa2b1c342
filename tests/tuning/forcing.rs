//! Forcing by call, by variable and by rule.

use superstep::prelude::*;
use superstep_collectives::raw::tuning::Operation::{Bcast, Scan};
use superstep_collectives::raw::tuning::{Case, SyncChoice, choice_for};

use crate::{agreed, chosen, switched_hosts, tuning_file};

const RULES: &str = "
[[force]]
operation = 'bcast'
algorithm = 'naive_bcast'
[[force]]
operation = 'bcast'
from = 1001
to = 1010
algorithm = 'ring_bcast'
[[force]]
operation = 'sync'
algorithm = 'tree'
degree = 3";

#[test]
fn a_rule_holds_to_the_byte() {
    let file = tuning_file(RULES);
    let job = switched_hosts(4).setting("BSP_COLL_TUNING_FILE", file.to_str().unwrap());
    let names = agreed(job.run(async |bsp| {
        let mut names = Vec::new();
        for bytes in [1000, 1001, 1010, 1011, 1001] {
            names.push(chosen(bsp, Bcast, bytes).await?);
        }
        Ok((names, SyncChoice::of(bsp).to_string()))
    }));
    assert_eq!(names.0, ["naive_bcast", "ring_bcast", "ring_bcast", "naive_bcast", "ring_bcast"]);
    assert_eq!(names.1, "tree (degree 3)");
}

#[test]
fn the_call_goes_before_the_variable_and_that_before_the_file() {
    let file = tuning_file(RULES);
    let job = (switched_hosts(4).setting("BSP_COLL_TUNING_FILE", file.to_str().unwrap()))
        .setting("BSP_COLL_BCAST", "chain,chunk=3K");
    let choices = agreed(job.run(async |bsp| {
        let (case, mut choices) = (Case::new(Bcast, 9000), Vec::new());
        for forced in
            [None, Some(Algorithm::named("knomial").degree(3).chunk(500)), Some("auto".into())]
        {
            let choice = choice_for(bsp, &case, forced.as_ref()).await?;
            choices.push(format!("{} {} {}", choice.algorithm.name, choice.degree, choice.chunk));
        }
        Ok(choices)
    }));
    assert_eq!(choices, ["chain 0 3072", "knomial 3 500", "chain 0 3072"]);
}

#[test]
fn a_variable_is_skipped_where_its_algorithm_would_be_wrong() {
    let digits = agreed(switched_hosts(5).setting("BSP_COLL_ALLREDUCE", "ring").run(async |bsp| {
        let mut digits = [bsp.rank() as u64 + 1; 50];
        let append = |left: u64, right: u64| left * 10u64.pow(right.ilog10() + 1) + right;
        bsp.allreduce(&mut digits, append).await?;
        Ok(digits.to_vec())
    }));
    assert_eq!(digits, [12345; 50]);
}

#[test]
fn a_wrong_setting_or_rule_is_named() {
    let file = tuning_file("[[force]]\noperation = 'scan'\nalgorithm = 'warp'");
    let errors = [
        ("BSP_COLL_SCAN", "warp", "BSP_COLL_SCAN: scan has no algorithm \"warp\"; it has "),
        ("BSP_COLL_SCAN", "doubling,degree=1", "a degree is a whole number above 1"),
        ("BSP_COLL_SCAN", "chain,8K", "expected degree=N or chunk=BYTES"),
        ("BSP_COLL_PREFIX", "chain", "BSP_COLL_PREFIX: no such setting"),
        ("BSP_COLL_ENABLE_SEARCH", "maybe", "expected yes or no"),
        ("BSP_COLL_SEARCH_BUDGET", "-1", "expected seconds above 0"),
        ("BSP_COLL_TUNING_FILE", file.to_str().unwrap(), "scan has no algorithm \"warp\""),
        ("BSP_COLL_TUNING_FILE", "no-such.toml", "cannot read the tuning file no-such.toml"),
    ];
    for (name, value, message) in errors {
        let error =
            switched_hosts(2).setting(name, value).run(async |bsp| chosen(bsp, Scan, 8).await);
        let error = error.unwrap_err().to_string();
        assert!(error.contains(message), "{name}={value}: {error}");
    }
}
