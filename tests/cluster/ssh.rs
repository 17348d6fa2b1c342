//! Starting jobs through OpenSSH, on hosts that have nothing installed.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use serde_json::Value;

use crate::harness::Cluster;
use crate::support::{Launch, all_to_all, program};

#[test]
#[ignore = "needs root and sshd"]
fn ppf_and_brd_are_right_on_16_hosts_from_an_oxford_host_file() {
    let cluster = Cluster::up(17);
    cluster.install(env!("CARGO_BIN_EXE_ppf"));
    cluster.install(env!("CARGO_BIN_EXE_brd"));
    let hosts: String = (2..=17).map(|n| format!("host(node{n});\n")).collect();
    fs::write(cluster.home("node1").join(".bsptcphosts"), hosts).unwrap();
    for line in
        ["bsprun -npes 16 ppf --json 2 128000 10", "bsprun -noload -npes 16 brd --json 16 15 14 13"]
    {
        let ended = cluster.sh("node1", line);
        assert!(ended.lines().len() > 2);
        for line in ended.lines() {
            let result: Value = serde_json::from_str(line).unwrap();
            assert!(result["ranks"] == 16 && result["verified"] == true, "{line}");
        }
    }
    for host in (2..=17).map(|n| format!("node{n}")) {
        assert_eq!(cluster.logins(&host), 2);
        assert_eq!(
            cluster.sh(&host, "cd .cache/superstep; basename -a */*").sorted_lines(),
            ["brd", "bsprun", "ppf"]
        );
    }
}

#[test]
#[ignore = "needs root and sshd"]
fn a_job_runs_on_128_hosts() {
    let cluster = Cluster::up(129);
    cluster.install(env!("CARGO_BIN_EXE_ppf"));
    let ended =
        cluster.bsprun("node[2-129]").args(["ppf", "--json", "2", "1000", "1"]).finish().ok();
    let result: Value = serde_json::from_str(ended.lines()[0]).unwrap();
    assert!(result["ranks"] == 128 && result["verified"] == true, "{result}");
}

#[test]
#[ignore = "needs root and sshd"]
fn sixty_four_ranks_take_one_login_and_hosts_need_not_reach_each_others_ssh() {
    let job = program(async |bsp| bsp.sync().await);
    let cluster = Cluster::up(3);
    cluster
        .command("node2", "ssh")
        .args(["-o", "BatchMode=yes", "node3", "true"])
        .finish()
        .expect(255, &[]);
    cluster.bsprun("node2:64,node3").args(cluster.install_program(job)).finish().ok();
    assert_eq!((cluster.logins("node2"), cluster.logins("node3")), (1, 1));
}

#[test]
#[ignore = "needs root and sshd"]
fn a_banner_and_awkward_arguments_pass_through_real_ssh() {
    let cluster = Cluster::up(2);
    fs::write(cluster.home("node2").join(".ssh/rc"), "printf 'Welcome to node2'").unwrap();
    let words: [&[u8]; 6] = [b"", b"a b", b"'\"", b"$HOME", b"one\n~.\ntwo", b"\xff"];
    let ended = cluster
        .bsprun("node2")
        .args(["printf", "%s|"])
        .args(words.map(OsStr::from_bytes))
        .finish()
        .ok();
    assert_eq!(ended.bytes, [&words.join(&b'|')[..], b"|"].concat());
}

#[test]
#[ignore = "needs root and sshd"]
fn ssh_never_prompts_and_its_refusals_come_with_a_remedy() {
    let cluster = Cluster::up(3);
    // `script` gives bsprun a terminal, on which ssh could ask.
    let refused = |hosts: &str, words: &[&str]| {
        let line = format!("bsprun --hosts '{hosts}' true");
        let ended = cluster
            .command("node1", "script")
            .args(["-qec", &line, "/dev/null"])
            .finish()
            .expect(125, &[]);
        assert!(words.iter().all(|word| ended.stdout.contains(word)), "{}", ended.stdout);
    };
    refused("node2 port=2222", &["node2", "Connection refused", "port=N"]);
    refused("node9", &["node9", "Could not resolve", "Check the name"]);
    fs::remove_file(cluster.home("node3").join(".ssh/authorized_keys")).unwrap();
    refused(
        "node2,node3",
        &["node3", "Permission denied (publickey,password", "ssh-copy-id node3"],
    );
    fs::write(cluster.home("node1").join(".ssh/known_hosts"), "").unwrap();
    refused("node2", &["node2", "Host key verification failed", "Run `ssh node2` once"]);
    assert_eq!(fs::read(cluster.home("node1").join(".ssh/known_hosts")).unwrap(), b"");
}

#[test]
#[ignore = "needs root and sshd"]
fn the_users_ssh_config_is_obeyed_even_with_a_shared_connection() {
    let job = program(async |bsp| all_to_all(bsp).await);
    let cluster = Cluster::up(3);
    let job = cluster.install_program(job);
    let config = "Host far\nHostName node3\nProxyJump node2\nRequestTTY force\nControlMaster auto\nControlPath /tmp/far\nControlPersist 60";
    cluster.sh("node1", &format!("echo '{config}' >>.ssh/config"));
    cluster.sh("node1", "ssh -T far true </dev/null >/dev/null 2>&1");
    for _ in 0..2 {
        assert_eq!(
            cluster.bsprun("node1,far").args(&job).finish().ok().sorted_lines(),
            ["far is up", "node1 is up"]
        );
    }
    assert_eq!(cluster.logins("node3"), 1);
}

#[test]
#[ignore = "needs root and sshd"]
fn noexec_folders_are_passed_over_and_named_if_all_are() {
    let cluster = Cluster::up(2);
    cluster.sh("node2", "mount -o remount,bind,noexec $HOME");
    let ended = cluster.bsprun("node2").script("readlink /proc/$PPID/exe").finish().ok();
    assert!(ended.stdout.starts_with("/tmp/superstep-root/"), "{}", ended.stdout);
    cluster.sh("node2", "mount -o remount,bind,noexec /tmp; mount -o remount,bind,noexec /var/tmp");
    cluster
        .bsprun("node2")
        .arg("true")
        .finish()
        .expect(125, &["node2", "noexec", "XDG_CACHE_HOME"]);
}

#[test]
#[ignore = "needs root and sshd"]
fn a_long_copy_shows_progress_on_a_terminal_only() {
    let cluster = Cluster::with_links(2, "100mbit");
    let line =
        "head -c 15000000 /dev/urandom >input; bsprun --hosts node2 --stage input wc -c input";
    let shown = cluster
        .command("node1", "env")
        .args(["TERM=xterm", "script", "-qec", line, "/dev/null"])
        .finish()
        .ok()
        .stdout;
    assert!(shown.contains("copying to the hosts") && shown.contains("15000000 input"), "{shown}");
    assert_eq!(cluster.sh("node1", line).stderr, "");
}

#[test]
#[ignore = "needs root and sshd"]
fn load_puts_the_least_loaded_host_first() {
    let cluster = Cluster::up(4);
    cluster.everywhere("echo $((n == 3 ? 1 : 10 * n)).00 >load; mount --bind load /proc/loadavg");
    let ended = cluster
        .bsprun("node[2-4]")
        .args(["-load", "-n", "2", "--tag-output", "hostname"])
        .finish()
        .ok();
    assert_eq!(ended.sorted_lines(), ["[0] node3", "[1] node2"]);
}
