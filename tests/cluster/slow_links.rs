//! Links so slow that their queues hold seconds of data, on which jobs are only slow.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use superstep::{Bsp, Result};

use crate::harness::Cluster;
use crate::support::{Job, Launch, endless, eventually, program};

/// A cluster whose hosts all have the program already, which spares the slow links the copying.
fn prepared(hosts: usize, rate: &str, job: [String; 6]) -> (Cluster, [String; 6]) {
    let cluster = Cluster::with_links(hosts, rate);
    let job = cluster.install_program(job);
    for host in 2..=hosts {
        let home = cluster.home(&format!("node{host}"));
        cluster.sh(
            "node1",
            &format!("cp -rl '{}/bin' '{}'", cluster.home("node1").display(), home.display()),
        );
    }
    (cluster, job)
}

fn launch(cluster: &Cluster, hosts: &str, host_timeout: &str, job: &[String]) -> Job {
    cluster.bsprun(hosts).args(["--no-stage", "--host-timeout", host_timeout]).args(job).start()
}

fn at_rendezvous(cluster: &Cluster, rank: usize, size: usize, job: &[String]) -> Command {
    let mut command = cluster.command(&format!("node{}", rank + 1), "env");
    command.args([format!("BSP_RANK={rank}"), format!("BSP_SIZE={size}")]);
    command.args(["BSP_RENDEZVOUS=node1:7000", "BSP_SECRET=s", "BSP_HOST_TIMEOUT=4s"]).args(job);
    command
}

/// Every rank sends `length` bytes to every other at once.
async fn exchange(bsp: &Bsp, length: usize) -> Result<()> {
    let own = vec![bsp.rank() as u8; length];
    let peers = || (0..bsp.size()).filter(|&peer| peer != bsp.rank());
    let receive = async |peer: usize| {
        let mut block = vec![u8::MAX; length];
        bsp.recv_into(peer, 0, &mut block).await?;
        assert!(block == vec![peer as u8; length]);
        Ok(())
    };
    let sends = try_join_all(peers().map(|peer| bsp.send(peer, 0, &own)));
    tokio::try_join!(sends, try_join_all(peers().map(receive))).map(drop)
}

#[test]
#[ignore = "needs root and sshd, and takes most of a minute"]
fn a_late_rank_connects_through_a_full_queue() {
    const LENGTH: usize = 2_000_000;
    let job = program(async |bsp| {
        if bsp.rank() == 0 {
            for (index, message) in
                try_join_all((1..8).map(|peer| bsp.recv(peer, 0))).await?.iter().enumerate()
            {
                assert!(message.bytes().iter().all(|&byte| usize::from(byte) == index + 1));
            }
            return Ok(());
        }
        let mut length = LENGTH;
        if bsp.rank() == 7 {
            sleep(Duration::from_secs(10));
            length = 1;
        }
        bsp.send(0, 0, &vec![bsp.rank() as u8; length]).await
    });
    let (cluster, job) = prepared(8, "3mbit", job);
    launch(&cluster, "node[1-8]", "10s", &job).finish().ok();
}

#[test]
#[ignore = "needs root and sshd, and takes most of a minute"]
fn an_exchange_that_starves_the_heartbeats_kills_nobody() {
    let job = program(async |bsp| exchange(bsp, 400_000).await);
    let (cluster, job) = prepared(8, "1mbit", job);
    launch(&cluster, "node[1-8]", "4s", &job).finish().ok();
}

/// Keeps data flowing between all ranks until rank 0 has run for 15 s.
async fn chatter(bsp: &mut Bsp) -> Result<()> {
    use superstep::prelude::*;
    let began = Instant::now();
    exchange(bsp, 100).await?;
    println!("{} is up", bsp.host_name());
    let mut is_over = [0u8];
    while is_over == [0] {
        exchange(bsp, 100).await?;
        sleep(Duration::from_millis(20));
        is_over = [u8::from(began.elapsed() > Duration::from_secs(15))];
        bsp.allreduce(&mut is_over, Max).await?;
    }
    Ok(())
}

/// Drops all packets of `node2`'s connections with `port` for twice the host timeout.
fn starve(cluster: &Cluster, port: u16) {
    cluster.drop_incoming("node2", &format!("tcp dport {port}"));
    cluster.drop_incoming("node1", &format!("ip saddr 10.77.0.2 tcp sport {port}"));
    cluster.drop_incoming("node2", &format!("tcp sport {port}"));
    cluster.drop_incoming("node1", &format!("ip saddr 10.77.0.2 tcp dport {port}"));
    sleep(Duration::from_secs(8));
    for host in ["node1", "node2"] {
        cluster.sh(host, "nft flush ruleset");
    }
}

#[test]
#[ignore = "needs root, sshd and nftables"]
fn a_host_and_the_launcher_outlast_a_silent_login_while_data_arrives() {
    let (cluster, job) = prepared(3, "", program(async |bsp| chatter(bsp).await));
    let mut job = launch(&cluster, "node[1-3]", "4s", &job);
    job.stdout.expect("is up", 3);
    starve(&cluster, 22);
    job.finish().ok();
}

#[test]
#[ignore = "needs root, sshd and nftables"]
fn a_rank_and_rank_zero_outlast_a_silent_control_connection_while_data_arrives() {
    let (cluster, job) = prepared(3, "", program(async |bsp| chatter(bsp).await));
    let mut ranks = [0, 1, 2].map(|rank| at_rendezvous(&cluster, rank, 3, &job).start());
    ranks[1].stdout.expect("is up", 1);
    starve(&cluster, 7000);
    for rank in ranks {
        rank.finish().ok();
    }
}

#[test]
#[ignore = "needs root and sshd"]
fn hosts_end_their_ranks_when_the_launcher_is_cut_off_though_their_data_flows() {
    let (cluster, job) = prepared(3, "", program(async |bsp| endless(bsp).await));
    let mut job = launch(&cluster, "node[2-3]", "4s", &job);
    job.stdout.expect("is up", 2);
    cluster.testbed(["cut", "node1"]);
    let cut = Instant::now();
    job.finish().expect(125, &["silent for 4s"]);
    eventually("the hosts are clear", || {
        ["node2", "node3"].iter().all(|host| cluster.leftovers(host).is_empty())
    });
    // Had the data excused the silence, it would have lasted six host timeouts.
    assert!(cut.elapsed() < Duration::from_secs(16), "{:?}", cut.elapsed());
}
