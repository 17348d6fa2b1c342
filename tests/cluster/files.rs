//! Files that go out and come back, on hosts with no shared disk.

use std::fs;

use crate::harness::Cluster;
use crate::support::{Launch, archive, isolated, noise};

/// The bytes that a host has sent on its link.
fn sent(cluster: &Cluster, host: &str) -> usize {
    let counters = cluster.sh(host, "grep eth0 /proc/net/dev").stdout;
    counters.split_whitespace().nth(9).unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs root and sshd"]
fn the_manuals_job_with_a_library_threads_inputs_and_results_runs() {
    let cluster = Cluster::up(5);
    let folder = cluster.home("node1").join("work");
    fs::create_dir_all(folder.join("texts")).unwrap();
    for number in 0..8 {
        fs::write(folder.join(format!("texts/{number}.txt")), "a b\n".repeat(number + 1)).unwrap();
    }
    let build = r#"cc -shared -fPIC "$0/tests/cluster/c/words.c" -o libwords.so
        cc -fopenmp -I"$0/capi/include" "$0/tests/cluster/c/count.c" "$1" -lm \
            -L. -lwords -Wl,-rpath,'$ORIGIN' -o count"#;
    let mut command = isolated("sh");
    command.current_dir(&folder).args(["-ec", build, env!("CARGO_MANIFEST_DIR")]).arg(archive("c"));
    command.finish().ok();

    let manual = include_str!("../../docs/cluster.md");
    let line = manual.lines().find(|line| line.contains("./count texts")).unwrap();
    let ended =
        cluster.sh("node1", &format!("cd work; {}", line.replace("ash,elm,fir,oak", "node[2-5]")));
    assert_eq!(ended.stdout, "72 words\n");
    for rank in 0..4 {
        let result = fs::read_to_string(folder.join(format!("counts/{rank}"))).unwrap();
        assert_eq!(result, format!("{} words by 2 threads\n", 8 * rank + 6));
    }
    assert!(!cluster.home("node2").join("texts").exists());
}

#[test]
#[ignore = "needs root and sshd"]
fn hosts_relay_files_sealed_and_the_logins_carry_them_past_a_firewall() {
    const LENGTH: usize = 6_000_000;
    let cluster = Cluster::up(5);
    cluster.bsprun("node[2-5]").arg("true").finish().ok();
    // It counts the packets between hosts that begin with a run of the file's one byte.
    let rules = "table inet seen { chain input { type filter hook input priority 0; \
        ip saddr 10.77.0.2 @th,800,64 0x4141414141414141 counter; }; }";
    cluster.sh("node3", &format!("nft '{rules}'"));
    let copies_sent = |content: Vec<u8>| {
        fs::write(cluster.home("node1").join("input"), content).unwrap();
        let (sum, before) = (cluster.sh("node1", "cksum input").stdout, sent(&cluster, "node1"));
        let ended =
            cluster.bsprun("node[2-5]").args(["--stage", "input", "cksum", "input"]).finish();
        assert_eq!(ended.ok().stdout, sum.repeat(4));
        (sent(&cluster, "node1") - before) / LENGTH
    };
    assert_eq!(copies_sent(vec![b'A'; LENGTH]), 1);
    assert!(sent(&cluster, "node2") > LENGTH);
    assert!(cluster.sh("node3", "nft list table inet seen").stdout.contains("packets 0 "));
    cluster.drop_incoming("node4", "ip saddr != 10.77.0.1");
    assert_eq!(copies_sent(noise(LENGTH)), 3);
}

#[test]
#[ignore = "needs root and sshd"]
fn a_relay_that_breaks_part_way_is_finished_over_the_login() {
    let cluster = Cluster::up(4);
    cluster.drop_incoming("node3", "ip saddr 10.77.0.2 quota over 1 mbytes");
    fs::write(cluster.home("node1").join("input"), noise(6_000_000)).unwrap();
    let mut command = cluster.bsprun("node[2-4]");
    let ended =
        command.args(["--host-timeout", "3s", "--stage", "input", "cksum", "input"]).finish();
    assert_eq!(ended.ok().stdout, cluster.sh("node1", "cksum input").stdout.repeat(3));
}

#[test]
#[ignore = "needs root and sshd"]
fn a_first_copy_outlasts_the_login_limit_on_a_slow_link() {
    let cluster = Cluster::with_links(5, "10mbit");
    let ended = cluster.bsprun("node[2-5]").args(["--host-timeout", "2s", "hostname"]).finish();
    assert_eq!(ended.ok().lines().len(), 4);
}

#[test]
#[ignore = "needs root and sshd"]
fn a_full_home_gives_way_to_tmp() {
    let cluster = Cluster::up(3);
    fs::write(cluster.home("node1").join("input"), noise(40_000_000)).unwrap();
    // One has no room for the agent, and the other none for the input.
    for (host, size) in [("node2", "100k"), ("node3", "39m")] {
        let keys =
            "cp -a .ssh /tmp; mount -t tmpfs -o mode=700,size=$0 home $HOME; cp -a /tmp/.ssh $HOME";
        cluster.command(host, "sh").args(["-ec", keys, size]).finish().ok();
    }
    let mut command = cluster.bsprun("node[2-3]");
    let ended =
        command.args(["--stage", "input"]).script("cksum input; readlink input").finish().ok();
    assert_eq!(ended.stdout.matches(&cluster.sh("node1", "cksum input").stdout).count(), 2);
    assert_eq!(ended.stdout.matches("/tmp/superstep-root/").count(), 2, "{}", ended.stdout);
}

#[test]
#[ignore = "needs root and sshd"]
fn a_library_of_the_system_travels_only_to_a_host_that_lacks_it() {
    let cluster = Cluster::up(3);
    let source = "int omp_get_num_procs(void); int main(void) { return !omp_get_num_procs(); }";
    cluster.sh("node1", &format!("echo '{source}' | cc -fopenmp -xc - -o prog"));
    let hide = r#"file=$(realpath "$(cc -print-file-name=libgomp.so.1)"); folder=${file%/*}
        mkdir /var/tmp/upper; mount -t tmpfs upper /var/tmp/upper; cd /var/tmp/upper; mkdir files work
        mount -t overlay -o "lowerdir=$folder,upperdir=files,workdir=work" libraries "$folder"; rm "$file""#;
    cluster.sh("node2", hide);
    cluster.bsprun("node[2-3]").arg("./prog").finish().ok();
    let cached =
        |host| cluster.sh(host, "cd .cache/superstep; basename -a */*").sorted_lines().join(" ");
    assert_eq!([cached("node2"), cached("node3")], ["bsprun libgomp.so.1 prog", "bsprun prog"]);
}

#[test]
#[ignore = "needs root and sshd"]
fn only_this_machines_own_names_and_addresses_need_no_login() {
    let cluster = Cluster::up(2);
    let names =
        r"printf '10.77.0.1 node1.here.test\n10.77.0.2 node1.far.test localhost.far.test\n'";
    cluster.sh("node1", &format!("{names} >/tmp/hosts; mount --bind /tmp/hosts /etc/hosts"));
    cluster.sh("node1", "echo 'HostKeyAlias node2' >>.ssh/config");
    let mut command = cluster.bsprun("node1.here.test,10.77.0.1,node1.far.test,localhost.far.test");
    let ended = command.arg("hostname").finish().ok();
    assert_eq!(ended.sorted_lines(), ["node1", "node1", "node2", "node2"]);
    assert_eq!(cluster.logins("node1"), 0);
}
