//! What people's `mpirun` command lines hold.

use std::fs;
use std::process::Command;

use crate::fake_hosts::FakeHosts;
use crate::support::{BSPRUN, Launch, bsprun, isolated, program, status_of, write_executable};

fn mpirun(hosts: &FakeHosts, name: &str) -> Command {
    let _ = std::os::unix::fs::symlink(BSPRUN, hosts.path(name));
    let mut command = isolated(hosts.path(name));
    command.current_dir(hosts.work_file("")).args(["-iface", "lo", "-launcher-exec"]);
    command.arg(hosts.path("rsh"));
    command
}

#[test]
fn their_flags_place_ranks_as_they_do_there() {
    let hosts = FakeHosts::new();
    fs::write(hosts.work_file("list"), "a:3\nb\n").unwrap();
    fs::write(hosts.work_file("ranks"), "rank 1=+n0 slot=0\nrank 0=+n1 slot=0:0\n").unwrap();
    for (line, map) in [
        ("-H a:2 --host b", "a a b"),
        ("-f list -c 2 --oversubscribe", "a a"),
        ("-f list -ppn 2", "a a b b"),
        ("-hosts a,b -N 2 -np 3", "a a b"),
        ("-f list --pernode", "a b"),
        ("-f list --map-by ppr:2:node:PE=1", "a a b b"),
        ("-f list --map-by node:OVERSUBSCRIBE --bind-to core:overload-allowed", "a b a a"),
        ("-f list -bynode --n 2", "a b"),
        ("-f list -rf ranks", "b a"),
    ] {
        let mut command = bsprun();
        let text = command
            .current_dir(hosts.work_file(""))
            .arg("--dry-run")
            .args(line.split(' '))
            .finish()
            .success();
        let names = Vec::from_iter(text.split_whitespace().skip(1).step_by(2));
        assert_eq!(names.join(" "), map, "{line}");
    }
}

#[test]
fn what_means_nothing_gets_one_note_and_what_cannot_be_done_an_error() {
    let line = "--allow-run-as-root --mca pml ob1 -bootstrap ssh --map-by socket -n 1 echo ran";
    let ended = bsprun().args(line.split(' ')).finish();
    let ended = ended.expect(0, &["--allow-run-as-root, --mca pml, -bootstrap, --map-by socket"]);
    assert_eq!((&*ended.stdout, ended.stderr.lines().count()), ("ran\n", 1));
    bsprun().args(["--map-by", "ppr:1:socket", "true"]).finish().expect(2, &["ppr:N:node"]);
    bsprun().args(["-genv", "A"]).finish().expect(2, &["-genv lacks a value"]);
}

#[test]
fn variables_and_the_directory_arrive() {
    let hosts = FakeHosts::new();
    let line = "-l -genv A -1 -genv B=2 -env C 3 -genvlist D,E -wdir /usr";
    let mut command = hosts.bsprun("ash");
    command
        .envs([("D", "4"), ("E", "5")])
        .args(line.split(' '))
        .script("echo $A$B$C$D$E $(pwd -P)");
    assert_eq!(command.finish().ok().stdout, "[0] -12345 /usr\n");
    hosts
        .bsprun("ash")
        .args(["-wdir", "/no/such", "true"])
        .finish()
        .expect(125, &["ash", "/no/such"]);
}

#[test]
fn several_programs_have_their_own_ranks_hosts_and_variables() {
    let hosts = FakeHosts::new();
    for name in ["one", "two"] {
        write_executable(
            &hosts.work_file(name),
            format!("#!/bin/sh\necho $BSP_RANK/$BSP_SIZE {name} $HOST $A$1"),
        );
    }
    let run = |name, line: &str| mpirun(&hosts, name).args(line.split(' ')).finish().ok();
    assert_eq!(
        run("mpirun", "-H ash:2,elm -x A=a ./one : -n 2 -env A b ./two c").sorted_lines(),
        ["0/3 one ash a", "1/3 two ash bc", "2/3 two elm bc"]
    );
    assert_eq!(
        run("mpiexec", "-host oak one : -host ash,oak two").sorted_lines(),
        ["0/3 one oak", "1/3 two ash", "2/3 two oak"]
    );
    mpirun(&hosts, "mpirun").args(["one", ":", "-n", "2"]).finish().expect(2, &["PROGRAM"]);
}

#[test]
fn several_programs_are_one_job() {
    let job = program(async |bsp| {
        let mut sum = [std::env::var("PART").unwrap().parse::<u64>().unwrap()];
        superstep::Collectives::allreduce(&**bsp, &mut sum, superstep::Sum).await?;
        println!("{}", sum[0]);
        Ok(())
    });
    let hosts = FakeHosts::new();
    let mut command = mpirun(&hosts, "mpirun");
    command.args(["-env", "PART", "1"]).args(&job).args([":", "-np", "2", "-env", "PART=10"]);
    assert_eq!(command.args(&job).finish().ok().lines(), ["21"; 3]);
}

#[test]
fn under_its_own_name_a_colon_stays_an_argument() {
    assert_eq!(bsprun().args("-n 1 echo a : b".split(' ')).finish().success(), "a : b\n");
    let ended = bsprun().args("-n 1 echo a : -np 2 b".split(' ')).finish().expect(0, &["mpirun"]);
    assert_eq!(ended.stdout, "a : -np 2 b\n");
}

#[test]
fn ranks_get_the_cores_that_a_flag_or_a_rankfile_gives_them() {
    let hosts = FakeHosts::new();
    let run = |line: &str| {
        let script = "echo $BSP_RANK $(sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status)";
        bsprun().current_dir(hosts.work_file("")).args(line.split(' ')).script(script).finish().ok()
    };
    let cores = |ended: &crate::support::Ended| {
        Vec::from_iter(ended.sorted_lines().iter().map(|line| line[2..].to_owned()))
    };
    let own = status_of(std::process::id(), "Cpus_allowed_list").unwrap();
    let too_many = run("-n 1 --cpus-per-rank 5000").expect(0, &["needs 5000 cores"]);
    assert_eq!(cores(&too_many), [own]);
    let single = cores(&run("-n 2 --cpus-per-rank 1"));
    if single[0] == single[1] {
        return eprintln!("skipped the rest: it needs two cores");
    }
    let double = cores(&run("-n 1 --cpus-per-rank 2")).remove(0);
    assert!(!single.contains(&double), "{double} against {single:?}");
    let ranks = "rank 0=localhost slot=1\nrank 1=localhost slot=0:0\nrank 2=localhost slot=0-1\n";
    fs::write(hosts.work_file("ranks"), ranks).unwrap();
    assert_eq!(cores(&run("-hostfile ranks")), [&*single[1], &single[0], &double]);
}
