//! A program for MPICH on hosts that have nothing but sshd.

use crate::harness::Cluster;
use crate::programs::{assert_passed, cases_by};
use crate::support::Launch;

#[test]
#[ignore = "needs root, sshd and MPICH"]
fn the_cases_hold_across_a_cluster() {
    let cluster = Cluster::up(4);
    let program = cluster.install(cases_by("mpicc.mpich"));
    cluster.install(std::env::current_exe().unwrap().with_file_name("libmpi.so"));
    assert_passed(6, cluster.bsprun("node[2-4]:2").args([&program, "standard"]).finish());
}
