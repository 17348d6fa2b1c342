//! The command line, the environment, and finding the program.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use serde_json::Value;
use tempfile::TempDir;

use crate::fake_hosts::FakeHosts;
use crate::support::{BSPRUN, Launch, bsprun, isolated, program, write_executable};

#[test]
fn every_spelling_of_the_rank_count_works() {
    for count in ["-npes 3", "-np 3", "-n 3", "-n3", "-p 3", "--nprocs=3", "-npes=3", "-n 9 -np 3"]
    {
        let ended =
            bsprun().args(count.split(' ')).script("echo $BSP_RANK/$BSP_SIZE").finish().ok();
        assert_eq!(ended.sorted_lines(), ["0/3", "1/3", "2/3"], "{count}");
    }
}

#[test]
fn the_default_count_is_bsp_procs_or_else_the_cores() {
    let ranks =
        |command: &mut std::process::Command| command.arg("--dry-run").finish().ok().lines().len();
    assert_eq!(ranks(bsprun().env("BSP_PROCS", "37")), 37);
    assert_eq!(ranks(bsprun().env("BSP_PROCS", "37").args(["-n", "2"])), 2);
    assert_eq!(ranks(&mut bsprun()), std::thread::available_parallelism().unwrap().get());
}

#[test]
fn options_end_at_the_program() {
    let ended =
        bsprun().args("-noload -local -npes 1 echo -npes 4 -- -v --help".split(' ')).finish().ok();
    assert_eq!(ended.stdout, "-npes 4 -- -v --help\n");
}

#[test]
fn awkward_arguments_and_variables_arrive_intact_here_and_elsewhere() {
    let words: [&[u8]; 8] = [b"", b"a b", b"'", b"\"", b"$x `y`", b"one\ntwo", b"\xff\xfe", b"*"];
    let hosts = FakeHosts::new();
    for mut command in [bsprun(), hosts.bsprun("ash")] {
        command.args(["-n", "1", "-x"]).arg(OsStr::from_bytes(b"ODD=\xff '$x\n="));
        command.script(r#"printf '%s|' "$@" "$ODD""#).arg("sh").args(words.map(OsStr::from_bytes));
        assert_eq!(
            command.finish().ok().bytes,
            [&words.join(&b'|')[..], b"|\xff '$x\n=|"].concat()
        );
    }
}

#[test]
fn bad_usage_is_named_and_gives_status_2() {
    for (line, words) in [
        ("", "PROGRAM"),
        ("-npes 0 true", "at least 1"),
        ("-npes 2000000 true", "1 to 1000000"),
        ("-npse 4 true", "--npes"),
        ("--timeout soon true", "30s"),
        ("--ports 9-1 true", "--ports"),
        ("-bspslotsize fast true", "fast"),
        ("-bspnoslots 0 true", "BSP_SLOTS"),
        ("-hostfile /no/such true", "/no/such"),
        ("--rsh ' true", "unclosed quote"),
        ("-x UNSET true", "UNSET is not set"),
        ("--stage /no/such true", "/no/such"),
        ("--stage /dev/null true", "not a regular file"),
        ("-n 2 --stdin 2 true", "the last rank is 1"),
        ("-n 2 --debug 2 true", "the last rank is 1"),
        ("--stdin all true", "a rank, or none"),
        ("--cpus-per-rank 0 true", "at least 1"),
        ("--output-dir /dev/null/x true", "/dev/null/x"),
        ("no-such-program", "cannot find the program no-such-program"),
        ("/etc/passwd", "execute permission"),
        ("/etc", "it is a directory"),
    ] {
        bsprun().args(line.split_whitespace()).finish().expect(2, &[words]);
    }
}

#[test]
fn the_working_directory_comes_before_bspruns_own_and_that_before_path() {
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    write_executable(&folder.path().join("bsprun"), "#!/bin/sh\necho mine");
    let run = |command: &mut std::process::Command| {
        command.args(["-n", "1", "bsprun", "--version"]).finish().ok().stdout
    };
    assert_eq!(run(bsprun().current_dir(&folder)), "mine\n");
    assert_eq!(
        run(bsprun().env("PATH", folder.path())),
        concat!("bsprun ", env!("CARGO_PKG_VERSION"), "\n")
    );
}

#[test]
fn help_has_one_dash_too_and_gives_examples() {
    assert!(bsprun().arg("-help").finish().ok().stdout.contains("bsprun -npes 16 ppf 2 128000 10"));
}

#[test]
fn every_host_file_case_gives_its_map_or_its_error() {
    let folder = TempDir::new().unwrap();
    let cases: Vec<Value> = serde_json::from_str(include_str!("../hostfiles/cases.json")).unwrap();
    let strings = |list: &Value| {
        Vec::from_iter(
            list.as_array().unwrap().iter().map(|word| word.as_str().unwrap().to_owned()),
        )
    };
    for case in cases {
        fs::write(folder.path().join("list"), case["text"].as_str().unwrap()).unwrap();
        let ended = bsprun()
            .current_dir(&folder)
            .args(["--dry-run", "-hostfile", "list"])
            .args(strings(&case["args"]))
            .finish();
        if case["hosts"].is_array() {
            let map = strings(&case["hosts"])
                .into_iter()
                .enumerate()
                .map(|(rank, host)| format!("{rank} {host}\n"));
            assert_eq!(ended.ok().stdout, map.collect::<String>(), "{case}");
        } else {
            let mut words = strings(&case["error"]);
            if let Some(line) = case["line"].as_u64() {
                words.push(format!("list:{line}"));
            }
            ended.expect(2, &Vec::from_iter(words.iter().map(String::as_str)));
        }
    }
}

#[test]
fn the_host_file_in_the_home_is_used_unless_loopback_is_asked_for() {
    let home = TempDir::new().unwrap();
    fs::write(home.path().join(".bsptcphosts"), "host(ash) ncpus(2); host(elm);").unwrap();
    let map = |flags: &[&str]| {
        bsprun().env("HOME", home.path()).arg("--dry-run").args(flags).finish().ok().stdout
    };
    let here = rustix::system::uname().nodename().to_str().unwrap().to_owned();
    assert_eq!(map(&[]), "0 ash\n1 ash\n2 elm\n");
    assert_eq!(map(&["--map-by", "host"]), "0 ash\n1 elm\n2 ash\n");
    assert_eq!(map(&["-local", "-n", "2"]), format!("0 {here}\n1 ash\n"));
    assert_eq!(map(&["--loopback", "-n", "1"]), format!("0 {here}\n"));
    assert_eq!(map(&["-nolocal", "--hosts", "localhost,oak"]), "0 oak\n");
}

#[test]
fn ranks_are_bound_to_cores_only_on_request() {
    let allowed = |flags: &[&str]| {
        let script = "sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status";
        let ended = bsprun().args(["-n", "2"]).args(flags).script(script).finish().ok();
        [0, 1].map(|line| ended.lines()[line].to_owned())
    };
    let own = crate::support::status_of(std::process::id(), "Cpus_allowed_list").unwrap();
    assert_eq!(allowed(&[]), [own.clone(), own.clone()]);
    let cores =
        isolated("sh").args(["-c", "lscpu --parse=CPU,CORE | grep -v '^#'"]).finish().ok().stdout;
    let affinity = rustix::thread::sched_getaffinity(None).unwrap();
    let cores: std::collections::BTreeSet<_> =
        (cores.lines().flat_map(|line| line.split_once(',')))
            .filter_map(|(cpu, core)| affinity.is_set(cpu.parse().unwrap()).then_some(core))
            .collect();
    let [first, second] = allowed(&["--bind-to", "core"]);
    assert_eq!(first != second, cores.len() > 1, "{first} and {second} of {own}");
}

#[test]
fn twenty_jobs_start_at_once() {
    let ring = program(async |bsp| {
        let inbox = bsp.register(vec![0usize]);
        bsp.put(bsp.next(), inbox, 0, &[bsp.rank()]);
        bsp.sync().await?;
        println!("{} from {}", bsp.rank(), bsp[inbox][0]);
        Ok(())
    });
    let jobs: Vec<_> = (0..20).map(|_| bsprun().args(["-n", "3"]).args(&ring).start()).collect();
    for job in jobs {
        assert_eq!(job.finish().ok().sorted_lines(), ["0 from 2", "1 from 0", "2 from 1"]);
    }
}

#[test]
fn a_low_descriptor_limit_is_raised_or_else_the_need_is_stated() {
    let under = |limit: &str| {
        isolated("sh")
            .args(["-c", &format!(r#"ulimit {limit} 64 && exec "$0" -n 40 echo up"#), BSPRUN])
            .finish()
    };
    assert_eq!(under("-Sn").ok().lines().len(), 40);
    assert_eq!(under("-n").expect(125, &["40 ranks need", "open files", "limit is 64"]).stdout, "");
}

#[test]
fn too_narrow_a_port_range_is_told_how_many_are_needed() {
    let idle = program(async |bsp| bsp.sync().await);
    let ended = bsprun().args(["-n", "5", "--ports", "40000-40001"]).args(idle).finish();
    ended.expect(125, &["--ports", "5"]);
}
