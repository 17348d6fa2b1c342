//! Every variable of the release. An unknown variable is ignored in silence, so each test also shows
//! that the variable is read: it has its effect, or a bad value is refused.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::Command;

use superstep::testing;
use tempfile::TempDir;

use crate::flags::{BSPCC, PPF};
use crate::support::{Launch, bsprun, isolated, program, program_of};

/// A short job of two ranks with one variable set.
fn job_with(name: &str, value: &str) -> Command {
    let mut command = bsprun();
    command.env(name, value).args(["--loopback", "-n", "2", PPF, "2", "1", "1"]);
    command.args(["--algorithm", "auto"]);
    command
}

#[test]
fn a_good_value_is_accepted_and_a_bad_one_refused() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("tuning.toml"), "format = 1\n").unwrap();
    for (name, good) in [
        ("BSP_PORTS", "20000-30000"),
        ("BSP_HOST_TIMEOUT", "1m"),
        ("BSP_PACKET_SIZE", "8K"),
        ("BSP_SLOT_SIZE", "2.5"),
        ("BSP_SLOTS", "4"),
        ("BSP_SEND_LATENCY", "10"),
        ("BSP_ROUND_TRIP", "100"),
        ("BSP_COLL_ENABLE_SEARCH", "yes"),
        ("BSP_COLL_SEARCH_BUDGET", "0.5"),
        ("BSP_COLL_TUNING_FILE", "tuning.toml"),
        ("BSP_COLL_EXPLAIN", "yes"),
        ("BSP_COLL_BARRIER", "auto"),
        ("BSP_COLL_BCAST", "chain,chunk=8K"),
        ("BSP_COLL_REDUCE", "auto"),
        ("BSP_COLL_ALLREDUCE", "auto"),
        ("BSP_COLL_SCAN", "auto"),
        ("BSP_COLL_EXSCAN", "auto"),
        ("BSP_COLL_GATHER", "auto"),
        ("BSP_COLL_SCATTER", "auto"),
        ("BSP_COLL_ALLGATHER", "auto"),
        ("BSP_COLL_ALLTOALL", "auto"),
        ("BSP_COLL_REDUCE_SCATTER", "auto"),
        ("BSP_COLL_SYNC", "tree,degree=8"),
    ] {
        job_with(name, good).current_dir(&folder).finish().ok();
        let refused = job_with(name, "nonsense").current_dir(&folder).finish();
        assert!(
            refused.status != Some(0) && refused.stderr.contains("nonsense"),
            "{name}: {}",
            refused.stderr
        );
    }
}

/// An unknown `BSP_COLL_*` variable is an error, so for these it is enough that the job runs.
#[test]
fn the_other_tuning_variables_are_known() {
    for (name, value) in [
        ("BSP_COLL_MACHINE", "lab"),
        ("BSP_COLL_REPRODUCIBLE", "yes"),
        ("BSP_COLL_TUNING_TEXT", "format = 1"),
        ("BSP_COLL_TUNING_OUTPUT", "tuning.toml"),
    ] {
        job_with(name, value).finish().ok();
    }
    job_with("BSP_COLL_UNKNOWN", "yes").finish().expect(2, &["BSP_COLL_UNKNOWN"]);
}

#[test]
fn bsp_procs_sets_the_ranks_and_each_gets_its_rank_and_size() {
    let mut command = bsprun();
    command.env("BSP_PROCS", "3").arg("--loopback").script("echo $BSP_RANK of $BSP_SIZE");
    assert_eq!(command.finish().ok().sorted_lines(), ["0 of 3", "1 of 3", "2 of 3"]);
}

#[test]
fn bsptcp_hostnames_names_the_host_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "host(ash) ncpus(2);\n").unwrap();
    let map = bsprun().env("BSPTCP_HOSTNAMES", file.path()).arg("--dry-run").finish().success();
    assert_eq!(map, "0 ash\n1 ash\n");
}

#[test]
fn bsp_profile_writes_a_profile() {
    let folder = TempDir::new().unwrap();
    job_with("BSP_PROFILE", "job.json").current_dir(&folder).finish().ok();
    assert!(folder.path().join("job.json").exists());
}

#[test]
fn bsp_check_syncs_compares_the_lines_of_syncs() {
    let program = program(async |bsp| {
        if bsp.rank() == 0 {
            return bsp.sync().await;
        }
        bsp.sync().await
    });
    let mut command = bsprun();
    command.args(["--loopback", "-n", "2"]).args(program).finish().ok();
    command.env("BSP_CHECK_SYNCS", "1").finish().expect(1, &["variables.rs"]);
}

#[test]
fn bsp_seed_chooses_the_seed_of_simulated_tests() {
    let [test, arguments @ ..] =
        program_of(|| testing::simulated(2, async |bsp| bsp.sync().await).map(drop));
    // `BSP_RANK` makes the test's executable run the closure.
    let run =
        |seed| isolated(&test).args(&arguments).env("BSP_RANK", "0").env("BSP_SEED", seed).finish();
    run("1234").ok();
    run("random").ok();
    run("nonsense").expect(1, &["BSP_SEED"]);
}

#[test]
fn ranks_join_by_rendezvous_variables() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let rank = |rank: &str| {
        let mut command = isolated(PPF);
        command.args(["2", "1", "1", "--algorithm", "auto", "--json"]);
        command.env("BSP_RANK", rank).env("BSP_SIZE", "2").env("BSP_INTERFACE", "lo");
        command.env("BSP_RENDEZVOUS", &address).env("BSP_SECRET", "a secret of this test alone");
        command
    };
    let [first, second] = ["0", "1"].map(|number| rank(number).start());
    assert_eq!(first.finish().json()[0]["ranks"], 2);
    second.finish().ok();
    rank("0").env("BSP_INTERFACE", "nonsense").finish().expect(1, &["nonsense"]);
    rank("0").env("BSP_JOIN_TIMEOUT", "100ms").finish().expect(1, &["BSP_JOIN_TIMEOUT"]);
}

#[test]
fn bsp_cc_and_bsp_cxx_name_the_compilers() {
    for (wrapper, variables) in [("bspcc", ["BSP_CC", "CC"]), ("bspc++", ["BSP_CXX", "CXX"])] {
        for variable in variables {
            let mut command = isolated(BSPCC);
            command.arg0(wrapper).env(variable, "chosen").args(["--show", "-c", "program.c"]);
            assert!(command.finish().success().starts_with("chosen "), "{variable}");
        }
    }
}
