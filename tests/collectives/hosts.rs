//! Ranks that share hosts, and so links.

use superstep::prelude::*;
use superstep::testing::Simulated;

use crate::grid::{lengths, sample};

#[test]
fn every_algorithm_is_right_however_ranks_are_mapped() {
    let mappings: [&[usize]; 4] =
        [&[0, 0, 1, 1, 2, 2], &[0, 1, 2, 0, 1, 2, 0], &[0, 1, 1, 1, 0, 0, 2, 1], &[0, 1, 2, 3, 4]];
    for (seed, hosts) in mappings.into_iter().enumerate() {
        let job = Simulated::new(hosts.len()).hosts(hosts).seed(seed as u64);
        job.run(async |bsp| sample::<u64>(bsp, &lengths(hosts.len(), 2, 300), seed).await).unwrap();
    }
}

/// The simulated seconds of a long broadcast, allreduce, allgather and reduce-scatter, on a
/// 100 Mbit/s switch.
fn times(hosts: &[usize]) -> [f64; 4] {
    let job = Simulated::new(hosts.len())
        .hosts(hosts)
        .switch(12.5e6, std::time::Duration::from_micros(25));
    let times = job.run(async |bsp| {
        let (mut data, mut times) = (vec![[0u8; 512]; 2048], [0.0; 4]);
        let mut block = vec![[0u8; 512]; 2048 / bsp.size()];
        // The first round lets the ranks measure their network.
        for call in [0, 1, 0, 1, 2, 3] {
            bsp.barrier().await?;
            let start = bsp.time();
            match call {
                0 => bsp.bcast(bsp.size() - 2, &mut data).await?,
                1 => bsp.allreduce(&mut data, Commutative(|left, _| left)).await?,
                2 => bsp.allgather(&block, &mut data).await?,
                _ => bsp.reduce_scatter(&data, &mut block, Commutative(|left, _| left)).await?,
            }
            times[call] = bsp.allreduce_value(bsp.time() - start, Max).await?;
        }
        Ok(times)
    });
    times.unwrap()[0]
}

/// The links are the bottleneck, so a byte that crossed one more often would show as time.
#[test]
fn four_ranks_a_host_load_the_links_no_more_than_one() {
    let (alone, wire) = (times(&[0, 1, 2, 3]), f64::from(1 << 20) / 12.5e6);
    let vectors_on_link = [1.0, 1.5, 0.75, 0.75];
    assert!((0..4).all(|call| alone[call] < 1.06 * vectors_on_link[call] * wire), "{alone:?}");
    let by_slot: Vec<_> = (0..16).map(|rank| rank / 4).collect();
    let by_host: Vec<_> = (0..16).map(|rank| rank % 4).collect();
    for hosts in [by_slot, by_host, vec![0, 1, 1, 2, 0, 3, 3, 3, 2, 0, 1, 2, 2, 1, 3, 0]] {
        let shared = times(&hosts);
        assert!((0..4).all(|call| shared[call] < 1.03 * alone[call]), "{hosts:?}: {shared:?}");
    }
}
