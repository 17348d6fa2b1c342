//! A C program on hosts that have nothing but sshd.

use crate::harness::Cluster;
use crate::support::Launch;
use crate::toolchain::Prefix;

#[test]
#[ignore = "needs root and sshd"]
fn the_example_runs_across_a_cluster() {
    let (prefix, cluster) = (Prefix::new(), Cluster::up(4));
    prefix.run("bspcc -O2 @../../../examples/inner_product.c -o sum").success();
    let program = cluster.install(prefix.path("sum"));
    let ended = cluster.bsprun("node[2-4]:2").args([&program, "10"]).finish().ok();
    assert_eq!(
        ended.sorted_lines(),
        [0, 1, 2, 3, 4, 5].map(|pid| format!("process {pid} of 6: 385"))
    );
}
