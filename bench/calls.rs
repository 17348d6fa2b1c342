//! Times calls beside what they replace. `bench/halos` and `bench/python` run it.
//!
//!     measure_calls halos DIMENSIONS SIDE    `Halo`, and the same exchange packed by hand
//!     measure_calls calls                    `block_on` and `send_value`, on two ranks
//!     measure_calls arrays BYTES             the calls that `python_calls.py` makes on arrays

use std::array::from_fn;
use std::hint::black_box;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use superstep::prelude::*;
use superstep::{Grid, Result, Stencil};

fn main() -> anyhow::Result<()> {
    let words = Vec::from_iter(std::env::args().skip(1));
    superstep::try_run(async |bsp| {
        let rows = match Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["halos", "2", side] => halos::<2>(bsp, side.parse()?).await?,
            ["halos", "3", side] => halos::<3>(bsp, side.parse()?).await?,
            ["calls"] => calls(bsp).await?,
            ["arrays", bytes] => arrays(bsp, bytes.parse()?).await?,
            _ => anyhow::bail!("give `halos DIMENSIONS SIDE`, `calls` or `arrays BYTES`"),
        };
        for (name, seconds) in rows.into_iter().filter(|_| bsp.rank() == 0) {
            println!("{name} {:.3}", seconds * 1e6);
        }
        Ok(())
    })
}

type Rows = Vec<(&'static str, f64)>;

/// The median seconds of a step, in nine batches of at least 5 ms, as `mpi_halos.c` takes it.
async fn time(team: &Comm, mut step: impl AsyncFnMut() -> Result<()>) -> Result<f64> {
    let (mut steps, mut times) = (1, Vec::new());
    while times.len() < 9 {
        team.barrier().await?;
        let start = team.time();
        for _ in 0..steps {
            step().await?;
        }
        let mut seconds = [team.time() - start];
        team.allreduce(&mut seconds, Max).await?;
        if times.is_empty() && seconds[0] < 5e-3 {
            steps *= 2;
        } else {
            times.push(seconds[0] / f64::from(steps));
        }
    }
    times.sort_by(f64::total_cmp);
    Ok(times[4])
}

/// Calls `visit` with the range of each row of the layer `at` along `axis`, in a cube with a halo.
#[inline(always)]
fn rows<const N: usize>(side: usize, axis: usize, at: usize, mut visit: impl FnMut(usize, usize)) {
    let range = |index: usize| match (index + N).checked_sub(3) {
        None => 0..1,
        Some(own) if own == axis => at..at + 1,
        Some(_) => 1..side + 1,
    };
    let (whole, last) = (side + 2, range(2));
    for x in range(0) {
        for y in range(1) {
            visit((x * whole + y) * whole + last.start, last.len());
        }
    }
}

/// A star of width 1 on a periodic grid, where each rank has `side` cells along each dimension.
async fn halos<const N: usize>(team: &Comm, side: usize) -> Result<Rows> {
    let grid = Grid::new(team, [0; N], [true; N])?;
    let mut cells =
        Vec::from_iter((0..(side + 2).pow(N as u32)).map(|at| (at + team.rank()) as f64));
    let mut copy = cells.clone();
    let mut halo = grid.halo([side + 2; N], [1; N], Stencil::Star).await?;
    let library = time(team, async || halo.exchange(&mut cells).await).await?;

    let peers =
        Vec::from_iter((0..2 * N).flat_map(|face| grid.neighbour(face / 2, [-1, 1][face % 2])));
    let [mut sent, mut received] = from_fn(|_| vec![vec![0.0; side.pow(N as u32 - 1)]; 2 * N]);
    let by_hand = async || {
        for (face, packed) in sent.iter_mut().enumerate() {
            let mut done = 0;
            rows::<N>(side, face / 2, [1, side][face % 2], |start, length| {
                match length {
                    1 => packed[done] = copy[start],
                    _ => packed[done..][..length].copy_from_slice(&copy[start..][..length]),
                }
                done += length;
            });
        }
        let remote = |&(face, _): &(usize, _)| peers[face] != team.rank();
        let sends = sent.iter().enumerate().filter(|&(face, _)| remote(&(face, ())));
        let sends = sends.map(|(face, packed)| team.send(peers[face], face as u32, packed));
        let receives = received.iter_mut().enumerate().filter(|&(face, _)| remote(&(face, ())));
        let receives =
            receives.map(|(face, into)| team.recv_into(peers[face], face as u32 ^ 1, into));
        tokio::try_join!(biased; try_join_all(sends), try_join_all(receives))?;
        for face in 0..2 * N {
            let packed = if remote(&(face, ())) { &received[face] } else { &sent[face ^ 1] };
            let mut done = 0;
            rows::<N>(side, face / 2, [0, side + 1][face % 2], |start, length| {
                match length {
                    1 => copy[start] = packed[done],
                    _ => copy[start..][..length].copy_from_slice(&packed[done..][..length]),
                }
                done += length;
            });
        }
        Ok(())
    };
    let by_hand = time(team, by_hand).await?;
    assert!(cells == copy, "the two exchanges differ");
    Ok(vec![("halo", library), ("hand", by_hand)])
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Task {
    number: u64,
    low: f64,
    high: f64,
}

/// Half the time of a round trip in which both ranks `send` and `receive`.
async fn one_way(
    team: &Comm,
    send: impl AsyncFn() -> Result<()>,
    receive: impl AsyncFn() -> Result<()>,
) -> Result<f64> {
    let trip = async || {
        if team.rank() == 0 {
            send().await?;
            receive().await
        } else {
            receive().await?;
            send().await
        }
    };
    Ok(time(team, trip).await? / 2.0)
}

async fn calls(team: &Comm) -> Result<Rows> {
    let (peer, task) = (team.next(), Task { number: 12345, low: 0.5, high: 1.5 });
    let send = async || team.send(peer, 0, black_box(&[1u64; 3])).await;
    let receive = async || team.recv_into(peer, 0, black_box(&mut [0u64; 3])).await;
    let owned = async || team.recv(peer, 0).await.map(|it| drop(black_box(it)));
    let number = async || team.recv_value::<u64>(peer, 0).await.map(|it| _ = black_box(it));
    let whole = async || team.recv_value::<Task>(peer, 0).await.map(|it| _ = black_box(it));
    let (blocking_send, blocking_receive) =
        (async || team.block_on(send()), async || team.block_on(receive()));
    Ok(vec![
        ("recv_into", one_way(team, send, receive).await?),
        ("recv", one_way(team, send, owned).await?),
        ("block_on", one_way(team, blocking_send, blocking_receive).await?),
        (
            "u64",
            one_way(team, async || team.send_value(peer, 0, black_box(&7u64)).await, number)
                .await?,
        ),
        (
            "struct",
            one_way(team, async || team.send_value(peer, 0, black_box(&task)).await, whole).await?,
        ),
    ])
}

async fn arrays(team: &Comm, bytes: usize) -> Result<Rows> {
    let (mut data, block) = (vec![-0.0; bytes / 8], vec![1.0; (bytes / 8 / team.size()).max(1)]);
    let [mut blocks, mut more] = from_fn(|_| block.repeat(team.size()));
    Ok(vec![
        ("bcast", time(team, async || team.bcast(0, &mut data).await).await?),
        ("allreduce", time(team, async || team.allreduce(&mut data, Sum).await).await?),
        ("gather", time(team, async || team.gather(0, &block, &mut blocks).await).await?),
        ("allgather", time(team, async || team.allgather(&block, &mut blocks).await).await?),
        ("alltoall", time(team, async || team.alltoall(&blocks, &mut more).await).await?),
    ])
}
