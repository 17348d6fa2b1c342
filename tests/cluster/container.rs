//! Minimal environments: a container, and a host with no C library.

use std::path::Path;

use crate::harness::Cluster;
use crate::support::{BSPRUN, Launch, all_to_all, isolated, program, write_executable};

#[test]
#[ignore = "needs root"]
fn a_loopback_job_runs_as_pid_1_of_a_read_only_container_without_ipv6_or_ssh() {
    let job = program(async |bsp| all_to_all(bsp).await);
    let root = tempfile::tempdir().unwrap();
    // Only the libraries and the two executables are there, and nothing can be written.
    let container = r#"root=$1 bsprun=$2 program=$3; shift 3
        ip link set lo up; echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6; hostname box
        mount -t tmpfs -o mode=755 root "$root"; cd "$root"
        mkdir proc dev; mount -t proc proc proc; mknod -m 666 dev/null c 1 3
        for libraries in /lib /lib64; do
            [ ! -e $libraries ] || { mkdir .$libraries; mount -o bind,ro $libraries .$libraries; }
        done
        install "$bsprun" bsprun; install "$program" program; mount -o remount,ro .
        exec env -i "$(command -v chroot)" --userspec=54321:54321 . /bsprun -n 4 /program "$@""#;
    let mut command = isolated("unshare");
    command.args(["--mount", "--net", "--uts", "--pid", "--fork", "sh", "-ec", container, "sh"]);
    assert_eq!(
        command.arg(root.path()).arg(BSPRUN).args(job).finish().ok().lines(),
        ["box is up"; 4]
    );
}

#[test]
#[ignore = "needs root, sshd and busybox-static, and builds the commands again"]
fn a_static_build_runs_on_a_host_with_no_c_library() {
    let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("static");
    let mut build = std::process::Command::new(env!("CARGO"));
    build
        .args([
            "build",
            "--quiet",
            "--bin",
            "bsprun",
            "--bin",
            "ppf",
            "--target",
            &target,
            "--target-dir",
        ])
        .arg(&folder);
    assert!(build.env("RUSTFLAGS", "-C target-feature=+crt-static").status().unwrap().success());

    // Every login to node2 lands in a root that holds BusyBox and nothing else.
    let cluster = Cluster::up(2);
    let enter = "#!/bin/sh\nexec chroot /tmp /bin/sh -c \"$SSH_ORIGINAL_COMMAND\"";
    write_executable(&cluster.home("node2").join("enter"), enter);
    cluster.sh(
        "node2",
        r#"sed -i 's|^|command="./enter" |' .ssh/authorized_keys
        cd /tmp; mkdir bin dev proc; mount --bind /dev dev; mount --bind /proc proc
        cp /bin/busybox bin; chroot . /bin/busybox --install /bin"#,
    );
    cluster.install(env!("CARGO_BIN_EXE_ppf"));
    let run = |flags: &[&str]| {
        cluster.bsprun("node[1-2]").args(flags).args(["ppf", "--json", "2", "100", "1"]).finish()
    };
    run(&[]).expect(125, &["node2", "cannot run the agent", "static build"]);

    let built = folder.join(target).join("debug");
    std::fs::copy(built.join("bsprun"), cluster.home("node1").join("static-bsprun")).unwrap();
    run(&["--agent", "static-bsprun"])
        .expect(125, &["node2", "ppf", "dynamic loader", "is missing", "static build"]);
    cluster.install(built.join("ppf"));
    assert!(run(&["--agent", "static-bsprun"]).ok().stdout.contains(r#""verified":true"#));
}
