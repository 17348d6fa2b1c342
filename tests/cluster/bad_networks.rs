//! Networks that lose packets or pause, on which jobs must still finish.

use std::time::Duration;

use crate::campaign::workload;
use crate::harness::Cluster;
use crate::support::{Job, Launch, program};

fn start(cluster: &Cluster, program: &[String]) -> Job {
    cluster.bsprun("node[2-4]:2").args(program).start()
}

fn assert_right(job: Job) {
    let ended = job.finish().ok();
    assert_eq!(ended.sorted_lines()[..workload::RANKS], workload::answers());
    assert_eq!(ended.stderr, "");
}

#[test]
#[ignore = "needs root, sshd and nftables"]
fn jobs_finish_when_one_packet_in_a_hundred_is_lost() {
    let job = program(async |bsp| workload::run(bsp).await);
    let cluster = Cluster::up(4);
    let job = cluster.install_program(job);
    // Otherwise the kernel passes many segments on as one packet.
    cluster.everywhere("ip link set eth0 gso_max_segs 1");
    for host in cluster.testbed(["hosts"]).lines() {
        cluster.drop_incoming(host, "numgen random mod 100 0 counter");
    }
    for _ in 0..3 {
        assert_right(start(&cluster, &job));
    }
    let rules = cluster.sh("node3", "nft list ruleset").stdout;
    assert!(rules.contains("counter packets") && !rules.contains("packets 0 "), "{rules}");
}

#[test]
#[ignore = "needs root and sshd"]
fn jobs_outlast_a_cut_of_nearly_half_the_host_timeout() {
    let job = program(async |bsp| {
        // Rank 0 holds the job up until the cut is made.
        let has_links = std::env::var_os("BSP_LINKS_FIRST").is_some();
        if has_links {
            crate::support::all_to_all(bsp).await?;
        }
        if bsp.rank() == 0 {
            println!("waiting");
            std::io::stdin().read_line(&mut String::new())?;
        }
        workload::run(bsp).await
    });
    let cluster = Cluster::up(4);
    let job = cluster.install_program(job);
    // The cut falls on links that are being opened, and then on open ones.
    for options in [&[][..], &["-x".to_owned(), "BSP_LINKS_FIRST=1".to_owned()]] {
        let mut job = start(&cluster, &[options, &job].concat());
        job.stdout.expect("waiting", 1);
        cluster.testbed(["cut", "node3"]);
        job.write(b"\n");
        std::thread::sleep(Duration::from_millis(4500));
        cluster.testbed(["mend", "node3"]);
        assert_right(job);
    }
}
