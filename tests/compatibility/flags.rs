//! Every flag of every command of the release, in every spelling.

use tempfile::TempDir;

use crate::support::{BSPRUN, Ended, Launch, isolated};

const BSPBENCH: &str = env!("CARGO_BIN_EXE_bspbench");
pub const BSPCC: &str = env!("CARGO_BIN_EXE_bspcc");
const BCAST: &str = env!("CARGO_BIN_EXE_bcast");
const BRD: &str = env!("CARGO_BIN_EXE_brd");
pub const PPF: &str = env!("CARGO_BIN_EXE_ppf");

/// Each flag's long names, and the values that it must take.
const BSPRUN_FLAGS: &[(&str, &[&str])] = &[
    ("nprocs npes np", &["3"]),
    ("hostfile hostlist machinefile", &["hosts"]),
    ("hosts", &["ash,elm:2,node[1-8]"]),
    ("loopback local load noload dry-run no-stage tag-output splitio verbose", &[]),
    ("check-syncs search explain help version", &[]),
    ("map-by", &["slot", "host", "node"]),
    ("bind-to", &["none", "core"]),
    ("platform", &["ring:4,1Gbps,1us", "switch:4,100Mbps,50us"]),
    ("rsh", &["ssh"]),
    ("export", &["HOME", "NAME=value"]),
    ("stage agent output-dir profile tuning-file save-tuning", &["file"]),
    ("interface", &["lo", "127.0.0.0/8,lo"]),
    ("ports", &["7000-7100"]),
    ("stdin", &["0", "none"]),
    ("timeout host-timeout", &["90", "1.5", "500ms", "2h"]),
    ("bspslotsize bspnoslots bspsendlatency bsproundtrip", &["10"]),
    ("bspbuffer", &["1460", "8K"]),
];

/// Runs `command` in `folder`, which must succeed. `line` is split at spaces.
#[track_caller]
fn accepts(folder: &TempDir, command: &str, line: &str) -> Ended {
    isolated(command).current_dir(folder).args(line.split_whitespace()).finish().ok()
}

#[test]
fn bsprun() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("hosts"), "ash\nelm\n").unwrap();
    let dry_run = |flag: &str| accepts(&folder, BSPRUN, &format!("--dry-run {flag}"));
    for dashes in ["-", "--"] {
        for (names, values) in BSPRUN_FLAGS {
            for name in names.split(' ') {
                if values.is_empty() {
                    dry_run(&format!("{dashes}{name}"));
                }
                for value in *values {
                    dry_run(&format!("{dashes}{name} {value}"));
                    dry_run(&format!("{dashes}{name}={value}"));
                }
            }
        }
        dry_run(&format!("--hosts ash {dashes}nolocal"));
        accepts(&folder, BSPRUN, &format!("{dashes}check --loopback --interface lo"));
    }
    for short in ["-n 3", "-n3", "-p 3", "-p3", "-vn 3"] {
        assert_eq!(dry_run(short).lines().len(), 3, "{short}");
    }
    for short in ["-x HOME", "-xHOME", "-v"] {
        dry_run(short);
    }
}

#[test]
fn help_versions_manuals_and_completions() {
    let folder = TempDir::new().unwrap();
    for command in [BSPRUN, BSPBENCH, PPF, BRD, BCAST] {
        for flag in ["-h", "--help", "-V", "--version", "--man"] {
            accepts(&folder, command, flag);
        }
        for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
            accepts(&folder, command, &format!("--completions {shell}"));
        }
    }
    for subcommand in ["collectives", "params", "tune", "platform", "report"] {
        for line in ["help SUBCOMMAND", "SUBCOMMAND -h", "SUBCOMMAND --help"] {
            accepts(&folder, BSPBENCH, &line.replace("SUBCOMMAND", subcommand));
        }
    }
}

#[test]
fn bspbench() {
    let folder = TempDir::new().unwrap();
    accepts(&folder, BSPRUN, &format!("--loopback -n 1 --profile job.json {PPF} 2 1 1"));
    for line in [
        "collectives all 8 0 --json",
        "collectives barrier,bcast,reduce,allreduce,scan,exscan,gather,scatter 8,1K 0",
        "collectives allgather,alltoall,reduce_scatter,sync 8",
        "collectives bcast 8 0 --algorithm auto --algorithm all --algorithm chain,chunk=8K",
        "params -o tuning.toml",
        "params --output tuning.toml --json",
        "tune -o tuning.toml bcast 8",
        "tune --output tuning.toml --budget 0.01 --json bcast",
        "platform ring 4 100Gbps 1us",
        "platform switch 4 125MBps 1us --output-dir .",
        "report job.json",
        "report job.json -o page.html",
        "report job.json --output page.html",
    ] {
        accepts(&folder, BSPBENCH, line);
    }
}

#[test]
fn ppf_and_brd() {
    let folder = TempDir::new().unwrap();
    for (command, operands) in [(PPF, "2 10 1"), (BRD, "2 10 0 1")] {
        for element in ["i32", "i64", "f32", "f64"] {
            accepts(&folder, command, &format!("{operands} --type {element}"));
        }
        let flags = "--in-place --algorithm two-phase,auto --print --json";
        accepts(&folder, command, &format!("{operands} {flags}"));
    }
}

#[test]
fn bcast() {
    let folder = TempDir::new().unwrap();
    for line in [
        "default_bcast",
        "naive_bcast --root 0",
        "ring_bcast --json",
        "pipelined_ring_bcast -c 100",
        "asynchronous_pipelined_ring_bcast --chunk 1K",
        "asynchronous_pipelined_bintree_bcast --sweep-chunks --plot plot.svg",
    ] {
        accepts(&folder, BCAST, &format!("{line} --bytes 1000"));
    }
}

/// `bspcc` hands every flag that it does not know to the compiler. So it has accepted a flag if the
/// compiler's command line has neither the flag nor its value.
#[test]
fn bspcc() {
    let folder = TempDir::new().unwrap();
    let compiler_line = |flag: &str| {
        let shown = accepts(&folder, BSPCC, &format!("--show -c {flag} program.c")).stdout;
        let words = shown.split_whitespace().filter(|word| !word.contains("SUPERSTEP_DEFAULTS"));
        words.collect::<Vec<_>>().join(" ")
    };
    let plain = compiler_line("");
    let is_taken = |flag: &str| assert_eq!(compiler_line(flag), plain, "{flag}");
    let takes_a_value = |flag: &str| {
        is_taken(&format!("{flag} 2"));
        is_taken(&format!("{flag}=2"));
    };
    for dashes in ["-", "--"] {
        for name in
            "bspbuffer bspslotsize bspnoslots bspsendlatency bsproundtrip ldflags".split(' ')
        {
            takes_a_value(&format!("{dashes}{name}"));
        }
        for name in ["prof", "cgprof", "stat", "show"] {
            is_taken(&format!("{dashes}{name}"));
        }
        assert_eq!(compiler_line(&format!("{dashes}cflags -O2")), compiler_line("-O2"));
        for (name, text) in [("help", "Usage: bspcc"), ("man", ".TH"), ("version", "Superstep")] {
            assert!(accepts(&folder, BSPCC, &format!("{dashes}{name}")).stdout.contains(text));
        }
    }
    let with_a_value = "-flibrary-level -bspfifo -bspnobuffers -bspbufferstalls \
                        -ffixed-bsmp-buffers -fcombine-puts-buffer -fcontention-resolve";
    for flag in with_a_value.split(' ') {
        takes_a_value(flag);
    }
    let alone = "-finfinite-bsmp-buffers -fcombine-puts -fnocombine-puts -fcheck-syncs \
                 -fnocheck-syncs -fthrottle-procs -fnothrottle-procs -tcpip -udpip -shmemsysv -mpi \
                 -lbsponmpi -keep -debug";
    for flag in alone.split(' ') {
        is_taken(flag);
    }
}
