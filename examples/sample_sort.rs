//! Sorting by regular sampling: no rank ends with more than about twice its share.
//!
//! `bsprun -npes 4 sample_sort [KEYS_PER_RANK]`

use superstep::Error;
use superstep::prelude::*;

fn main() -> superstep::Result<()> {
    let count: u64 = std::env::args()
        .nth(1)
        .map_or(Ok(1_000_000), |text| text.parse())
        .map_err(|error| Error::other(format!("KEYS_PER_RANK: {error}")))?;
    superstep::run(async |bsp| {
        let first = bsp.rank() as u64 * count;
        let keys: Vec<u64> = (first..first + count).map(scramble).collect();
        let before = fingerprint(bsp, &keys).await?;

        let start = bsp.time();
        let sorted = sort(bsp, keys).await?;
        let seconds = bsp.time() - start;

        let largest_below = bsp.exscan_value(sorted.last().copied().unwrap_or(0), Max).await?;
        let is_ordered =
            sorted.is_sorted() && sorted.first().is_none_or(|&least| Some(least) >= largest_below);
        if !is_ordered || fingerprint(bsp, &sorted).await? != before {
            return Err(bsp.abort("the result is not the input in order"));
        }
        if bsp.rank() == 0 {
            println!("{} keys sorted in {seconds:.3} s: correct", before[0]);
        }
        Ok(())
    })
}

async fn sort(team: &Comm, mut keys: Vec<u64>) -> superstep::Result<Vec<u64>> {
    let ranks = team.size();
    keys.sort_unstable();

    let own_samples: Vec<u64> = (0..ranks)
        .map(|index| keys.get(index * keys.len() / ranks).copied().unwrap_or(0))
        .collect();
    let mut samples = vec![0; ranks * ranks];
    team.allgather(&own_samples, &mut samples).await?;
    samples.sort_unstable();

    // Rank r gets the keys from sample r × p up to the next such sample.
    let start = |rank: usize| {
        samples
            .get(rank * ranks)
            .map_or(keys.len(), |&splitter| keys.partition_point(|&key| key < splitter))
    };
    let sent: Vec<usize> = (0..ranks).map(|rank| start(rank + 1) - start(rank)).collect();
    let mut received = vec![0; ranks];
    team.alltoall(&sent, &mut received).await?;

    let mut bucket = vec![0; received.iter().sum()];
    team.alltoallv(&keys, &sent, &mut bucket, &received).await?;
    // The stable sort finds the p runs and merges them.
    bucket.sort();
    Ok(bucket)
}

/// The number of keys on all ranks, and a hash of them that does not depend on their order.
async fn fingerprint(team: &Comm, keys: &[u64]) -> superstep::Result<[u64; 2]> {
    let mut totals =
        [keys.len() as u64, keys.iter().map(|&key| scramble(key)).fold(0, u64::wrapping_add)];
    team.allreduce(&mut totals, u64::wrapping_add).await?;
    Ok(totals)
}

fn scramble(number: u64) -> u64 {
    let mixed = number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ (mixed >> 31)).wrapping_mul(0xd6e8_feb8_6659_fd93)
}
