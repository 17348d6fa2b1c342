//! Makes one call of any operation, and compares its result with a sequential answer.

use std::fmt::Debug;

use bytemuck::{Pod, cast_slice};
use superstep::prelude::*;
use superstep::{Error, Result};
use superstep_collectives::raw::tuning::{Case, Operation, Order};

/// Test data that tells ranks and positions apart.
pub trait Element: Pod + Debug + Send + Sync {
    fn with_key(key: u64) -> Self;
    fn key(&self) -> u64;
}

impl Element for u64 {
    fn with_key(key: u64) -> u64 {
        key
    }

    fn key(&self) -> u64 {
        *self
    }
}

/// Makes long vectors that an unoptimised build still combines quickly.
pub type Wide = [u64; 125];

impl Element for Wide {
    fn with_key(key: u64) -> Wide {
        let mut wide = [0; 125];
        (wide[0], wide[124]) = (key, !key);
        wide
    }

    fn key(&self) -> u64 {
        self[0]
    }
}

fn key(rank: usize, index: usize) -> u64 {
    (((rank as u64 + 1) << 32) + index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) | (1 << 32)
}

/// An operator that gives a wrong answer if it is applied more freely than `order` allows.
fn combine(order: Order, left: u64, right: u64) -> u64 {
    match order {
        Order::Any => left.wrapping_add(right),
        // The composition of two maps x ↦ ax + b, with a in the upper half and b in the lower.
        Order::Rank => {
            let (factor, offset) = ((right >> 32) as u32, right as u32);
            let a = ((left >> 32) as u32).wrapping_mul(factor);
            u64::from(a) << 32 | u64::from((left as u32).wrapping_mul(factor).wrapping_add(offset))
        }
        Order::Sequential => left.wrapping_mul(31).wrapping_add(right),
    }
}

struct OrderSensitive(Order);

impl<T: Element> Operator<T> for OrderSensitive {
    fn combine(&self, left: T, right: T) -> T {
        T::with_key(combine(self.0, left.key(), right.key()))
    }

    fn commutes(&self) -> bool {
        self.0 != Order::Rank
    }
}

/// One call. `len` is the vector's length or, where ranks have blocks, a typical block's.
#[derive(Clone, Debug)]
pub struct TestCall {
    pub case: Case,
    pub algorithm: Algorithm,
    pub root: usize,
    pub len: usize,
}

impl TestCall {
    /// The elements that go from one rank to another, or that belong to `to` if `from` is 0.
    fn count(&self, from: usize, to: usize) -> usize {
        if self.case.uneven { self.len * ((2 * from + to + self.len) % 4) / 2 } else { self.len }
    }

    pub async fn check<T: Element>(&self, comm: &Comm) -> Result<()> {
        let (rank, p, root, len) = (comm.rank(), comm.size(), self.root, self.len);
        let Case { operation, order, in_place, uneven, .. } = self.case;
        let forced = comm.using(&self.algorithm);
        let team = if order == Order::Sequential { forced.reproducible() } else { forced.clone() };
        let op = OrderSensitive(order);

        let counts: Vec<_> = (0..p).map(|to| self.count(0, to)).collect();
        let (start, total) = (counts[..rank].iter().sum::<usize>(), counts.iter().sum());
        let own = start..start + counts[rank];
        let of = |rank, indices: std::ops::Range<usize>| -> Vec<T> {
            indices.map(|index| T::with_key(key(rank, index))).collect()
        };
        let folded = |ranks, indices: std::ops::Range<usize>| -> Vec<T> {
            let fold = |index| {
                (1..ranks).fold(key(0, index), |sum, rank| combine(order, sum, key(rank, index)))
            };
            indices.map(|index| T::with_key(fold(index))).collect()
        };
        let lined_up = || (0..p).flat_map(|from| of(from, 0..counts[from])).collect::<Vec<_>>();
        let blank = |len| vec![T::with_key(7); len];
        let sent: Vec<_> = (0..p).map(|to| self.count(rank, to)).collect();
        let received: Vec<_> = (0..p).map(|from| self.count(from, rank)).collect();

        use Operation::*;
        let input = match operation {
            Barrier => Vec::new(),
            Bcast | Reduce | Allreduce | Scan | Exscan => of(rank, 0..len),
            Gather | Allgather => of(rank, 0..own.len()),
            Scatter if rank != root => Vec::new(),
            Scatter | ReduceScatter => of(rank, 0..total),
            Alltoall => of(rank, 0..sent.iter().sum()),
        };
        let untouched = || if in_place { input.clone() } else { blank(len) };
        let expected = match operation {
            Barrier => Vec::new(),
            Bcast => of(root, 0..len),
            Reduce if rank != root => untouched(),
            Reduce | Allreduce => folded(p, 0..len),
            Scan => folded(rank + 1, 0..len),
            Exscan if rank == 0 => untouched(),
            Exscan => folded(rank, 0..len),
            Gather if rank != root => Vec::new(),
            Gather | Allgather => lined_up(),
            Scatter => of(root, own),
            ReduceScatter => folded(p, own),
            Alltoall => {
                let skipped = |from| (0..rank).map(|to| self.count(from, to)).sum::<usize>();
                (0..p)
                    .flat_map(|from| of(from, skipped(from)..skipped(from) + received[from]))
                    .collect()
            }
        };

        let mut result = if in_place { input.clone() } else { blank(expected.len()) };
        let (input, output) = (&input[..], &mut result[..]);
        let called = match operation {
            Barrier => team.barrier().await,
            Bcast => team.bcast(root, output).await,
            Reduce if in_place => team.reduce(root, output, op).await,
            Reduce => team.reduce_into(root, input, output, op).await,
            Allreduce if in_place => team.allreduce(output, op).await,
            Allreduce => team.allreduce_into(input, output, op).await,
            Scan if in_place => team.scan(output, op).await,
            Scan => team.scan_into(input, output, op).await,
            Exscan if in_place => team.exscan(output, op).await,
            Exscan => team.exscan_into(input, output, op).await,
            Gather if uneven => team.gatherv(root, input, output, &counts).await,
            Gather => team.gather(root, input, output).await,
            Scatter if uneven => team.scatterv(root, input, &counts, output).await,
            Scatter => team.scatter(root, input, output).await,
            Allgather if uneven => team.allgatherv(input, output, &counts).await,
            Allgather => team.allgather(input, output).await,
            Alltoall if uneven => team.alltoallv(input, &sent, output, &received).await,
            Alltoall => team.alltoall(input, output).await,
            ReduceScatter if uneven => team.reduce_scatterv(input, &counts, output, op).await,
            ReduceScatter => team.reduce_scatter(input, output, op).await,
        };
        called.map_err(|error| Error::other(format_args!("{self:?} failed: {error}")))?;
        if cast_slice::<T, u8>(&result) == cast_slice::<T, u8>(&expected) {
            return Ok(());
        }
        let wrong = (0..result.len()).find(|&index| result[index].key() != expected[index].key());
        Err(Error::other(format_args!("{self:?} among {p} ranks is wrong at element {wrong:?}")))
    }
}
