//! Through one leader a host: it collects its ranks' vectors, exchanges one message with each other
//! leader, and scatters the results. For short blocks of equal length, when many ranks share a host.
//!
//! Cost: 2(α′ + (l − 1)β′m) + α + βlm(h − 1)/h, for h hosts of l ranks, where α′ and β′ are those
//! within a host.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("leaders")
    .needing("needs equal blocks and a shared host", |case, layout| {
        !case.uneven && layout.most_per_host() > 1
    });

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let ((rank, p), (input, output), hosts) =
        (cx.rank_and_size(), data.into_input_and_output(), cx.layout.by_host());
    let (here, len, block) = (hosts.group_of(rank), input.len(), input.len() / p);
    let (leader, local) = (hosts.members(here)[0], hosts.members(here).len());
    if rank != leader {
        return cx.send_recv(0, (leader, input), (leader, output)).await;
    }
    let followers = || hosts.members(here).iter().copied().skip(1);
    let mut rows = cx.pool.take(local * len);
    rows[..len].copy_from_slice(input);
    let receives = followers().zip(split_equally(&mut rows, local).skip(1));
    join_all(receives.map(|(from, row)| cx.comm.recv_into(from, 0, row))).await?;

    // A host's share holds a block for each pair of ranks, by destination and then by source.
    let share = |host| hosts.start(host) * local * block..hosts.start(host + 1) * local * block;
    let mut outgoing = cx.pool.take(local * len);
    let pairs =
        hosts.ranks().iter().flat_map(|&to| (0..local).map(move |from| from * len + to * block));
    for (packed, start) in split_equally(&mut outgoing, p * local).zip(pairs) {
        packed.copy_from_slice(&rows[start..][..block]);
    }
    let mut incoming = cx.pool.take(if hosts.count() > 1 { local * len } else { 0 });
    if hosts.count() > 1 {
        let leaders = cx.comm.among(&hosts.leaders());
        let among = Context { comm: &leaders, degree: hosts.count(), ..*cx };
        let buffers = split_ranges(&mut incoming, (0..hosts.count()).map(share));
        among.exchange_with_all(0, |host| &outgoing[share(host)], buffers).await?;
    }

    for (to, row) in split_equally(&mut rows, local).enumerate() {
        for host in 0..hosts.count() {
            let (sources, shares) =
                (hosts.members(host), if host == here { &outgoing } else { &incoming });
            let blocks = &shares[share(host)][to * sources.len() * block..];
            for (index, &from) in sources.iter().enumerate() {
                row[cx.blocks.get(from)].copy_from_slice(&blocks[index * block..][..block]);
            }
        }
    }
    join_all(
        followers()
            .zip(split_equally(&mut rows, local).skip(1))
            .map(|(to, row)| cx.comm.send(to, 0, row)),
    )
    .await?;
    output.copy_from_slice(&rows[..len]);
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let ((p, m), hosts, local) =
        (model.ranks_and_bytes(), model.layout.hosts(), model.layout.most_per_host() as f64);
    let within = Cost::path(
        model.within_host().fan_out_time(local - 1.0, m) + model.combine_time(local * m),
    )
    .with_messages(p - hosts as f64, m)
    .with_memory_work(p * m)
    .with_scratch(3.0 * local * m);
    let among = Model { degree: hosts.max(2), ..*model };
    within.times(2.0)
        + among.all_pairs_exchange(hosts, model.unshared_link(), local * local * m / p)
}
