//! Ranks finding one another, on networks with common quirks.

use std::fs;

use crate::harness::Cluster;
use crate::support::{Launch, all_to_all, program};

const ALL_UP: [&str; 3] = ["node1 is up", "node2 is up", "node3 is up"];

#[test]
#[ignore = "needs root and sshd"]
fn a_docker0_with_the_same_address_everywhere_does_no_harm() {
    let job = program(async |bsp| all_to_all(bsp).await);
    let cluster = Cluster::up(3);
    cluster
        .everywhere("ip link add docker0 up type bridge; ip address add 10.0.0.1/16 dev docker0");
    // With one port everywhere, a rank that dials docker0 reaches a live rank: itself.
    let ended = cluster
        .bsprun("node[1-3]")
        .args(["--ports", "7000-7000"])
        .args(cluster.install_program(job))
        .finish();
    assert_eq!(ended.ok().sorted_lines(), ALL_UP);
}

#[test]
#[ignore = "needs root and sshd"]
fn names_that_resolve_to_loopback_or_to_nothing_do_no_harm() {
    let job = program(async |bsp| all_to_all(bsp).await);
    let cluster = Cluster::up(3);
    cluster.sh("node2", "echo 127.0.1.1 node2 >/etc/hosts");
    cluster.sh("node3", ": >/etc/hosts");
    assert_eq!(
        cluster.bsprun("node[1-3]").args(cluster.install_program(job)).finish().ok().sorted_lines(),
        ALL_UP
    );
}

#[test]
#[ignore = "needs root and sshd"]
fn interface_and_adapter_choose_the_network() {
    let job = program(async |bsp| all_to_all(bsp).await);
    let cluster = Cluster::up(3);
    let job = cluster.install_program(job);
    cluster.add_network();
    cluster.everywhere("for i in 1 2 3; do echo 10.88.0.$i node$i-fast; done >>/etc/hosts");
    let hosts: String =
        (1..=3).map(|n| format!("host(node{n}) adapter(node{n}-fast);\n")).collect();
    fs::write(cluster.home("node1").join("fast"), hosts).unwrap();
    let received = || {
        cluster.sh("node2", "cat /sys/class/net/data0/statistics/rx_bytes").lines()[0]
            .parse::<u64>()
            .unwrap()
    };
    for (flags, uses_data0) in [
        ("--hosts node[1-3] --interface data0", true),
        ("--hosts node[1-3] --interface 10.88.0.0/16", true),
        ("-hostfile fast", true),
        ("--hosts node[1-3] --interface eth0", false),
    ] {
        let before = received();
        let ended = cluster.command("node1", "bsprun").args(flags.split(' ')).args(&job).finish();
        assert_eq!(ended.ok().sorted_lines(), ALL_UP);
        assert_eq!(received() - before > 100_000, uses_data0, "{flags}");
    }
    cluster
        .bsprun("node[2-3]")
        .args(["--interface", "ib0"])
        .args(&job)
        .finish()
        .expect(125, &["ib0", "eth0"]);
}

#[test]
#[ignore = "needs root and sshd"]
fn a_cluster_with_ipv6_alone_works() {
    let job = program(async |bsp| all_to_all(bsp).await);
    let cluster = Cluster::up(3);
    cluster.everywhere("ip -4 address flush dev eth0; ip address add fd77::$n/64 dev eth0 nodad");
    cluster.sh("node1", "sed -i 's/^node/fd77::*,node/' .ssh/known_hosts");
    let ended =
        cluster.bsprun("node1,fd77::2,[fd77::3]:1").args(cluster.install_program(job)).finish();
    assert_eq!(ended.ok().sorted_lines(), ["fd77::2 is up", "fd77::3 is up", "node1 is up"]);
}

#[test]
#[ignore = "needs root, sshd and nftables"]
fn a_firewall_is_diagnosed_and_ports_gets_through_it() {
    let job = program(async |bsp| all_to_all(bsp).await);
    let cluster = Cluster::up(3);
    let job = cluster.install_program(job);
    for host in ["node2", "node3"] {
        cluster.drop_incoming(host, "tcp flags syn / syn,ack tcp dport != { 22, 7000-7001 }");
    }
    cluster
        .bsprun("node[2-3]")
        .args(&job)
        .finish()
        .expect(125, &["node2", "node3", "10.77.0.", "--ports"]);
    let ended = cluster.bsprun("node[2-3]:2").args(["--ports", "7000-7001"]).args(&job).finish();
    assert_eq!(ended.ok().lines().len(), 4);
}

#[test]
#[ignore = "needs root, sshd and nftables"]
fn check_finds_a_firewall_and_a_refused_login_in_one_run() {
    let cluster = Cluster::up(4);
    let good = cluster.bsprun("node[1-4]").arg("--check").finish().ok().stdout;
    assert_eq!(good.matches("3 of 3").count(), 4, "{good}");

    cluster.drop_incoming("node3", "tcp flags syn / syn,ack tcp dport != 22");
    fs::remove_file(cluster.home("node4").join(".ssh/authorized_keys")).unwrap();
    let bad = cluster.bsprun("node[1-4]").arg("--check").finish().expect(125, &[]).stdout;
    for words in [
        "node1: cannot reach node3",
        "node2: cannot reach node3",
        "10.77.0.3",
        "--ports",
        "ssh-copy-id node4",
    ] {
        assert!(bad.contains(words), "no {words:?} in {bad}");
    }
    assert!(!bad.contains("node3: cannot reach"), "{bad}");
}

#[test]
#[ignore = "needs root and sshd"]
fn a_saturated_link_with_short_writes_kills_nobody() {
    let job = program(async |bsp| {
        let pattern =
            |rank: usize| Vec::from_iter((0..2_000_000).map(|index| (index * 31 + rank) as u32));
        let inbox = bsp.register(vec![0; 2_000_000]);
        bsp.put_owned(bsp.next(), inbox, 0, pattern(bsp.rank()));
        bsp.sync().await?;
        assert!(bsp[inbox] == pattern(bsp.previous()));
        Ok(())
    });
    let cluster = Cluster::with_links(2, "10mbit");
    cluster.everywhere("echo 4096 16384 262144 >/proc/sys/net/ipv4/tcp_wmem");
    // With the same files on both hosts, nothing is copied over the slow link.
    let job = cluster.install_program(job);
    cluster.sh("node1", &format!("cp -r bin '{}'", cluster.home("node2").display()));
    cluster
        .bsprun("node[1-2]")
        .args(["--no-stage", "--host-timeout", "4s"])
        .args(job)
        .finish()
        .ok();
}

#[test]
#[ignore = "needs root, sshd and 5 GB of memory"]
fn a_transfer_above_4_gib_is_right() {
    let job = program(async |bsp| {
        const LENGTH: usize = (4 << 30) + 123_457;
        let marks = (0..LENGTH)
            .step_by(9_999_991)
            .chain([LENGTH - 1])
            .map(|index| (index, (index % 255 + 1) as u8));
        let mut bytes = vec![0u8; LENGTH];
        if bsp.rank() == 0 {
            for (index, mark) in marks {
                bytes[index] = mark;
            }
            return bsp.send(1, 0, &bytes).await;
        }
        bsp.recv_into(0, 0, &mut bytes).await?;
        for (index, mark) in marks {
            assert_eq!(bytes[index], mark, "at {index}");
            bytes[index] = 0;
        }
        let zeros = vec![0; 1 << 20];
        assert!(bytes.chunks(zeros.len()).all(|chunk| chunk == &zeros[..chunk.len()]));
        Ok(())
    });
    let cluster = Cluster::up(2);
    cluster.bsprun("node[1-2]").args(cluster.install_program(job)).finish().ok();
}

#[test]
#[ignore = "needs root and sshd"]
fn ranks_that_a_platform_starts_meet_at_the_rendezvous() {
    let job = program(async |bsp| all_to_all(bsp).await);
    let cluster = Cluster::up(4);
    let job = cluster.install_program(job);
    let executable = cluster.home("node1").join("bin").join(&job[0]);
    let start = |rank: usize| {
        let mut command = cluster.command(&format!("node{}", rank + 1), "env");
        command.arg(format!("BSP_RANK={rank}")).args(["BSP_SIZE=4", "BSP_RENDEZVOUS=node1:7000"]);
        command
            .arg(format!("BSP_SECRET={}", "5e".repeat(32)))
            .arg(&executable)
            .args(&job[1..])
            .start()
    };
    for (rank, job) in [3, 2, 1, 0].map(|rank| (rank, start(rank))) {
        assert_eq!(job.finish().ok().lines(), [format!("node{} is up", rank + 1)]);
    }
}
