//! Measures what `bspbench collectives` does not: `bsprun -npes 2 measure_runtime NAME…`.
//!
//! `bench/runtime` runs each on the ranks that suit it. `bench/against` also builds this file at
//! earlier commits, so it uses only the promised API.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::hint::black_box;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use superstep::prelude::*;
use superstep::{Aggregator, Error, Pacing, Result};

fn main() -> Result<()> {
    superstep::run(async |bsp| {
        for name in std::env::args().skip(1) {
            let rows = match name.as_str() {
                "once" => bsp.sync().await.map(|()| Rows::new())?,
                "empty" => empty(bsp).await?,
                "memory" => memory(bsp).await?,
                "overlap" => overlap(bsp).await?,
                "put" => put(bsp).await?,
                "idle" => idle(bsp).await?,
                "pacing" => pacing(bsp).await?,
                "aggregator" => aggregator(bsp).await?,
                "scaling" => scaling(bsp).await?,
                _ => return Err(Error::other(format!("there is no measurement named {name}"))),
            };
            if bsp.rank() == 0 {
                for (what, figure) in rows {
                    println!("| {what} | {figure} |");
                }
            }
        }
        Ok(())
    })
}

type Rows = Vec<(String, String)>;

/// The median seconds of `step`, which ends with a sync.
async fn median(
    bsp: &mut Bsp,
    runs: usize,
    mut step: impl AsyncFnMut(&mut Bsp) -> Result<()>,
) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..runs {
        bsp.sync().await?;
        let start = bsp.time();
        step(bsp).await?;
        times.push(bsp.time() - start);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[runs / 2])
}

/// The time on a team of one is all the bookkeeping of a superstep, and none of its messages.
async fn empty(bsp: &mut Bsp) -> Result<Rows> {
    const BATCH: usize = 100;
    let batch = async |bsp: &mut Bsp| {
        for _ in 0..BATCH {
            bsp.sync().await?;
        }
        Ok(())
    };
    let mut alone = bsp.split(bsp.rank() as u64, 0).await?;
    let times = [median(bsp, 99, batch).await?, median(&mut alone, 99, batch).await?];
    let row = |(what, seconds): (&str, f64)| {
        (what.to_owned(), format!("{:.3} µs", seconds / BATCH as f64 * 1e6))
    };
    Ok(["An empty superstep", "The same on a team of one"]
        .into_iter()
        .zip(times)
        .map(row)
        .collect())
}

/// The peak resident memory, shared code included, once every rank has a link to every other.
async fn memory(bsp: &mut Bsp) -> Result<Rows> {
    for distance in 1..bsp.size() {
        let [to, from] = [distance, bsp.size() - distance].map(|by| (bsp.rank() + by) % bsp.size());
        tokio::try_join!(bsp.send(to, 0, &[0u8]), bsp.recv(from, 0))?;
    }
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    let kibibytes: f64 = peak.unwrap_or_default().trim().parse().map_err(Error::other)?;
    let most = bsp.allreduce_value(kibibytes * 1024e-6, Max).await?;
    Ok(vec![(
        format!("The largest of {} ranks, all connected", bsp.size()),
        format!("{most:.1} MB"),
    )])
}

async fn overlap(bsp: &mut Bsp) -> Result<Rows> {
    let mut allreduce = async |blocked: f64| {
        let step = async |bsp: &mut Bsp| {
            let request = bsp.start_allreduce(vec![1f64; 1 << 17], Sum);
            std::thread::sleep(Duration::from_secs_f64(blocked));
            request.await?;
            bsp.sync().await
        };
        let seconds = median(bsp, 9, step).await?;
        bsp.allreduce_value(seconds, Max).await
    };
    let alone = allreduce(0.0).await?;
    let added = 100.0 * (allreduce(alone).await? / alone - 1.0);
    let what = format!("A 1 MiB allreduce of {:.0} ms, behind as long a sleep", alone * 1e3);
    Ok(vec![(what, format!("adds {added:.1}%"))])
}

async fn put(bsp: &mut Bsp) -> Result<Rows> {
    const PUTS: usize = 10_000;
    let area = bsp.register(vec![0u64; 2 * PUTS]);
    let empty = median(bsp, 999, async |bsp| bsp.sync().await).await?;
    let mut rows = Rows::new();
    for (layout, stride) in [("adjacent", 1), ("scattered", 2)] {
        let mut calls = Vec::new();
        let superstep = median(bsp, 499, async |bsp| {
            let (to, start) = (bsp.next(), bsp.time());
            for index in 0..PUTS {
                bsp.put(to, area, black_box(stride * index), &[index as u64]);
            }
            calls.push(bsp.time() - start);
            bsp.sync().await
        })
        .await?;
        calls.sort_by(f64::total_cmp);
        let [call, whole] =
            [calls[calls.len() / 2], superstep - empty].map(|seconds| seconds / PUTS as f64 * 1e9);
        rows.push((
            format!("A one-word put, {layout}"),
            format!("{call:.1} ns for the call, {whole:.1} ns with its delivery"),
        ));
    }
    Ok(rows)
}

async fn idle(bsp: &mut Bsp) -> Result<Rows> {
    let processor_time =
        || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
    bsp.sync().await?;
    let before = processor_time();
    if bsp.rank() == 1 {
        std::thread::sleep(Duration::from_secs(5));
    }
    bsp.sync().await?;
    let share = (processor_time() - before).as_secs_f64() / 5.0;
    Ok(vec![(
        "A rank that waits 5 s at a sync".to_owned(),
        format!("{:.2}% of a core", 100.0 * share),
    )])
}

async fn pacing(bsp: &mut Bsp) -> Result<Rows> {
    let mut rows = Rows::new();
    for (slots, slot_size, send_latency, packet_size) in
        [(4, 40, 25, 1460), (16, 120, 0, 1460), (1, 0, 50, 8192)]
    {
        let mut pacing = Pacing::default();
        pacing.slots = slots;
        pacing.packet_size = packet_size;
        pacing.slot_size = Duration::from_micros(slot_size);
        pacing.send_latency = Duration::from_micros(send_latency);
        let rate = pacing.rate().unwrap_or_default();
        let data = vec![1u8; (rate / 2.0) as usize];
        let area = bsp.register(data.clone());
        bsp.set_pacing(pacing);
        let seconds = median(bsp, 3, async |bsp| {
            bsp.put(bsp.next(), area, 0, &data);
            bsp.sync().await
        })
        .await?;
        let (set, measured) = (rate / 1e6, data.len() as f64 / seconds / 1e6);
        let pacing = format!(
            "Paced: {slots} × {slot_size} µs, send latency {send_latency} µs, packets of {packet_size} bytes"
        );
        rows.push((pacing, format!("{measured:.2} MB/s, where the knobs say {set:.2}")));
    }
    bsp.set_pacing(Pacing::default());
    Ok(rows)
}

/// Each rank sends 16-byte messages to the next, and sums those that it gets.
async fn aggregator(bsp: &mut Bsp) -> Result<Rows> {
    const SINGLY: u64 = 20_000;
    const BATCHED: u64 = 2_000_000;
    // With the top bit set, no encoding makes it shorter.
    let message = |index: u64| [index | 1 << 63; 2];
    let check = |sum: u64, count: u64| {
        if sum == count * (count - 1) / 2 {
            Ok(())
        } else {
            Err(Error::other("messages were lost"))
        }
    };
    let singly = median(bsp, 5, async |bsp| {
        let (mut sum, mut received) = (0, [0u64; 2]);
        let send = async {
            for index in 0..SINGLY {
                bsp.send(bsp.next(), 0, &message(index)).await?;
            }
            Ok::<(), Error>(())
        };
        let receive = async {
            for _ in 0..SINGLY {
                bsp.recv_into(bsp.previous(), 0, &mut received).await?;
                sum += received[1] << 1 >> 1;
            }
            Ok(())
        };
        tokio::try_join!(send, receive)?;
        check(sum, SINGLY)?;
        bsp.sync().await
    })
    .await?;
    let batched = median(bsp, 5, async |bsp| {
        let mut sum = 0;
        let mut aggregator = Aggregator::new(bsp, |_, received: [u64; 2], _| {
            sum += received[1] << 1 >> 1;
            Ok(())
        });
        for index in 0..BATCHED {
            aggregator.send(bsp.next(), &message(index)).await?;
        }
        aggregator.finish().await?;
        check(sum, BATCHED)?;
        bsp.sync().await
    })
    .await?;
    let (singly, batched) = (singly / SINGLY as f64 * 1e9, batched / BATCHED as f64 * 1e9);
    let figure = format!(
        "{batched:.0} ns aggregated, {singly:.0} ns with a send each: {:.0} times as fast",
        singly / batched
    );
    Ok(vec![("A 16-byte message".to_owned(), figure)])
}

/// Times each workload with n and with 10 n items. A cost that is linear gives a ratio of 10.
async fn scaling(bsp: &mut Bsp) -> Result<Rows> {
    const N: usize = 10_000;
    let mut workloads = Vec::new();
    for (name, wildcard) in [
        ("by source and tag", Wildcard::Neither),
        ("from any source", Wildcard::Source),
        ("with any tag", Wildcard::Tag),
    ] {
        for (order, shuffled) in [("in reverse", false), ("shuffled", true)] {
            let what = format!("Unmatched messages, received {name}, {order}");
            workloads.push((what, Workload::Messages { wildcard, shuffled }));
        }
    }
    // With two wildcards, the receiver has no say in the order.
    let anything = Workload::Messages { wildcard: Wildcard::Both, shuffled: false };
    workloads.push(("Unmatched messages, received from any source with any tag".into(), anything));
    workloads.push(("Queues with a message each".into(), Workload::Queues));
    workloads.push(("Areas with a put each".into(), Workload::Areas));

    let mut rows = Rows::new();
    for (what, workload) in workloads {
        let mut times = Vec::new();
        for count in [N, 10 * N] {
            // Each run has a team of its own, so that none finds what an earlier one has left.
            let run = async |bsp: &mut Bsp| {
                let mut team = Bsp::new(&bsp.duplicate());
                match workload {
                    Workload::Messages { wildcard, shuffled } => {
                        unmatched_messages(&team, count, wildcard, shuffled).await?
                    }
                    Workload::Queues => queues(&mut team, count).await?,
                    Workload::Areas => areas(&mut team, count).await?,
                }
                bsp.sync().await
            };
            times.push(median(bsp, 3, run).await? * 1e3);
        }
        let (few, many) = (times[0], times[1]);
        let figure = format!(
            "{few:.1} ms for {N}, {many:.1} ms for {}: {:.1} times as long",
            10 * N,
            many / few
        );
        rows.push((what, figure));
    }
    Ok(rows)
}

#[derive(Clone, Copy)]
enum Workload {
    Messages { wildcard: Wildcard, shuffled: bool },
    Queues,
    Areas,
}

/// What a receive leaves open.
#[derive(Clone, Copy)]
enum Wildcard {
    Neither,
    Source,
    Tag,
    Both,
}

/// Rank 0 gets `count` messages, each with its own tag, before it posts any receive. The ranks send
/// their shares one after another, so a receive that names only a source must pass over the others'.
async fn unmatched_messages(
    comm: &Comm,
    count: usize,
    wildcard: Wildcard,
    shuffled: bool,
) -> Result<()> {
    let source_of = |index: usize| index * comm.size() / count;
    let mut sends = Vec::new();
    for sender in 0..comm.size() {
        if sender == comm.rank() {
            for index in (0..count).filter(|&index| source_of(index) == sender) {
                sends.push(comm.start_send(0, index as u32, vec![index as u64]));
            }
        }
        comm.barrier().await?;
    }
    if comm.rank() == 0 {
        let mut order: Vec<usize> = (0..count).rev().collect();
        if shuffled {
            order.sort_by_cached_key(|index| {
                BuildHasherDefault::<DefaultHasher>::new().hash_one(index)
            });
        }
        let mut is_received = vec![false; count];
        for index in order {
            let (source, tag) = match wildcard {
                Wildcard::Neither => (Some(source_of(index)), Some(index as u32)),
                Wildcard::Source => (None, Some(index as u32)),
                Wildcard::Tag => (Some(source_of(index)), None),
                Wildcard::Both => (None, None),
            };
            let message = comm.recv(source, tag).await?;
            is_received[message.tag() as usize] = true;
        }
        if is_received.contains(&false) {
            return Err(Error::other("a message was received twice"));
        }
    }
    for send in sends {
        send.await?;
    }
    Ok(())
}

async fn queues(bsp: &mut Bsp, count: usize) -> Result<()> {
    let queues: Vec<_> = (0..count).map(|_| bsp.queue::<usize>()).collect();
    for (index, &queue) in queues.iter().enumerate() {
        bsp.enqueue(bsp.next(), queue, &index);
    }
    bsp.sync().await?;
    for (index, &queue) in queues.iter().enumerate() {
        if bsp.messages(queue)? != [(bsp.previous(), index)] {
            return Err(Error::other(format!("queue {index} holds the wrong messages")));
        }
    }
    Ok(())
}

async fn areas(bsp: &mut Bsp, count: usize) -> Result<()> {
    let areas: Vec<_> = (0..count).map(|_| bsp.register(vec![usize::MAX])).collect();
    for (index, &area) in areas.iter().enumerate() {
        bsp.put(bsp.next(), area, 0, &[index]);
    }
    bsp.sync().await?;
    for (index, &area) in areas.iter().enumerate() {
        if bsp[area] != [index] {
            return Err(Error::other(format!("area {index} holds the wrong value")));
        }
        bsp.deregister(area);
    }
    bsp.sync().await
}
