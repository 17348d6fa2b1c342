//! Makes one raw call with seeded arguments, and compares its buffers with a sequential answer.
#![allow(unsafe_code)]

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use superstep::prelude::*;
use superstep::{Error, Result, Signature};
use superstep_collectives::raw::tuning::Operation::*;
use superstep_collectives::raw::tuning::{Case, Order};
use superstep_collectives::raw::{
    Collective, Combine, InPlaceOperator, InputBlocks, OutputBlocks, WholeOperator, lend, lend_mut,
};

/// The bytes of an element of a reduction. No power of two is a multiple of it.
const ELEMENT: usize = 3;

/// What a buffer holds where nothing may be written.
const GAP: u8 = 0xee;

pub struct Scenario {
    pub case: Case,
    pub algorithm: Algorithm,
    pub root: usize,
    pub scale: usize,
    pub seed: u64,
}

/// Where one rank keeps a block for each rank.
struct Placement {
    counts: Vec<usize>,
    displacements: Vec<usize>,
    len: usize,
}

impl Placement {
    /// A buffer with the blocks that `block` gives.
    fn fill(&self, block: impl Fn(usize) -> Option<Vec<u8>>) -> Vec<u8> {
        let mut buffer = vec![GAP; self.len];
        for (rank, &start) in self.displacements.iter().enumerate() {
            if let Some(block) = block(rank).filter(|block| !block.is_empty()) {
                buffer[start..][..self.counts[rank]].copy_from_slice(&block);
            }
        }
        buffer
    }

    /// The displacements from the buffer's middle, of which some are negative.
    fn relative_to_middle(&self) -> impl Iterator<Item = isize> {
        self.displacements.iter().map(|start| start.wrapping_sub(self.len / 2).cast_signed())
    }
}

/// Sets `right = left ⊕ right`. The result is wrong if it is applied more freely than `order` allows.
fn prepend(order: Order, left: &[u8], right: &mut [u8]) {
    assert!(!left.is_empty() && left.len() == right.len() && left.len().is_multiple_of(ELEMENT));
    for (left, right) in left.chunks(ELEMENT).zip(right.chunks_mut(ELEMENT)) {
        let (factor, offset) = (right[0] | 1, right[1]);
        [right[0], right[1]] = match order {
            Order::Any => [left[0] ^ right[0], left[1].wrapping_add(offset)],
            // The composition of two maps x ↦ ax + b.
            Order::Rank => [
                (left[0] | 1).wrapping_mul(factor),
                left[1].wrapping_mul(factor).wrapping_add(offset),
            ],
            Order::Sequential => [left[0], left[1].wrapping_mul(31).wrapping_add(offset)],
        };
        right[2] = right[2].wrapping_add(left[2]);
    }
}

impl Scenario {
    /// A number below `limit` that depends on the seed, `what` and `keys`, so any rank can know it.
    fn draw(&self, what: &str, keys: &[usize], limit: usize) -> usize {
        let words = what.bytes().map(u64::from).chain(keys.iter().map(|&key| key as u64));
        let mix = |state: u64, word: u64| {
            let product = (state ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            product ^ product >> 29
        };
        (words.chain([0]).fold(mix(self.seed, 0), mix) >> 16) as usize % limit
    }

    /// The bytes of the block that `keys` name. A quarter of all blocks are empty.
    fn count(&self, keys: &[usize]) -> usize {
        let keys = if self.case.uneven { keys } else { &[] };
        let elements = 1 + self.draw("count", keys, self.scale);
        let unit = if self.case.operation.combines() { ELEMENT } else { 1 };
        if self.draw("empty", keys, 4) == 0 { 0 } else { elements * unit }
    }

    fn data(&self, from: usize, to: usize, len: usize) -> Vec<u8> {
        let first = self.draw("data", &[from, to], 251);
        (0..len).map(|index| ((first + index * (7 + from)) % 251) as u8).collect()
    }

    /// Uneven blocks are in rank order after a gap, or else in any order with any gaps.
    fn place(&self, what: &str, rank: usize, counts: Vec<usize>) -> Placement {
        let has_displacements = self.case.uneven && self.case.operation != ReduceScatter;
        let is_shuffled = has_displacements && self.draw(what, &[rank], 3) > 0;
        let mut order = Vec::from_iter(0..counts.len());
        if is_shuffled {
            order.sort_by_key(|&block| self.draw(what, &[rank, block], 1000));
        }
        let margin = if has_displacements { 2 } else { 0 };
        // The displacement of an empty block must be ignored.
        let (mut displacements, mut end) = (vec![usize::MAX; counts.len()], margin);
        for block in order.into_iter().filter(|&block| counts[block] > 0) {
            displacements[block] = end;
            end +=
                counts[block] + if is_shuffled { self.draw("gap", &[rank, block], 3) } else { 0 };
        }
        Placement { counts, displacements, len: end + margin }
    }

    /// The combination of the blocks that the first `ranks` ranks have for `to`.
    fn fold(&self, ranks: usize, to: usize, len: usize) -> Vec<u8> {
        let mut total = self.data(0, to, len);
        for from in (1..ranks).filter(|_| len > 0) {
            let left = std::mem::replace(&mut total, self.data(from, to, len));
            prepend(self.case.order, &left, &mut total);
        }
        total
    }

    fn operator(&self, comm: &Comm) -> Box<dyn Combine> {
        let order = self.case.order;
        if order != Order::Any
            && self.case.operation != ReduceScatter
            && self.draw("whole", &[], 3) == 0
        {
            let len = self.count(&[]);
            return Box::new(WholeOperator::new(comm, move |result: &mut [u8], left, right| {
                assert_eq!(result.len(), len);
                result.copy_from_slice(right);
                prepend(order, left, result);
            }));
        }
        let function = move |left: &[u8], right: &mut [u8]| prepend(order, left, right);
        Box::new(InPlaceOperator::new(comm, ELEMENT, order == Order::Any, function))
    }

    pub async fn check(&self, comm: &Comm) -> Result<()> {
        let (rank, p, root) = (comm.rank(), comm.size(), self.root);
        let Case { operation, order, uneven, counts_at_root, .. } = self.case;
        let is_root = rank == root;
        // Blocks that are swapped in place must be as long both ways.
        let is_symmetric = self.draw("symmetric", &[], 2) == 0;
        let in_place = self.draw("in place", &[rank], 2) == 0
            && match operation {
                Gather | Scatter => is_root,
                Alltoall => is_symmetric,
                _ => true,
            };
        let count = |from: usize, to: usize| match operation {
            Alltoall if is_symmetric => self.count(&[from.min(to), from.max(to)]),
            Alltoall => self.count(&[from, to]),
            Gather | Allgather => self.count(&[from]),
            _ => self.count(&[to]),
        };
        let block = |from, to| self.data(from, to, count(from, to));
        let sent = self.place("sent", rank, (0..p).map(|to| count(rank, to)).collect());
        let received = self.place("received", rank, (0..p).map(|from| count(from, rank)).collect());
        let len = count(rank, rank);

        let input = match operation {
            Barrier => Vec::new(),
            Scatter if !is_root => Vec::new(),
            Scatter | Alltoall | ReduceScatter => sent.fill(|to| Some(block(rank, to))),
            _ => block(rank, 0),
        };
        let mut output = match operation {
            Barrier => Vec::new(),
            Gather if !is_root => Vec::new(),
            Gather | Allgather => {
                received.fill(|from| (in_place && from == rank).then(|| input.clone()))
            }
            Alltoall => received.fill(|to| in_place.then(|| block(rank, to))),
            Bcast if is_root => input.clone(),
            Reduce | Allreduce | Scan | Exscan | ReduceScatter if in_place => input.clone(),
            _ => vec![GAP; len],
        };
        let expected = match operation {
            Reduce | Gather if !is_root => output.clone(),
            Exscan if rank == 0 => output.clone(),
            Scatter if in_place => output.clone(),
            Barrier => Vec::new(),
            Bcast => block(root, 0),
            Reduce | Allreduce => self.fold(p, 0, len),
            Scan => self.fold(rank + 1, 0, len),
            Exscan => self.fold(rank, 0, len),
            Gather | Allgather => received.fill(|from| Some(block(from, 0))),
            Scatter => block(root, rank),
            Alltoall => received.fill(|from| Some(block(from, rank))),
            ReduceScatter => [&self.fold(p, rank, len)[..], &output[len..]].concat(),
        };

        let forced = comm.using(&self.algorithm);
        let team = if order == Order::Sequential { forced.reproducible() } else { forced.clone() };
        let is_spawned = self.draw("spawned", &[], 2) == 0;
        let mut call = Collective::new(&team, Signature::new("scenario"));
        if is_spawned {
            call = call.non_blocking();
        }
        let (output_start, output_len) = (output.as_mut_ptr(), output.len());
        // SAFETY: the vectors are left alone until the call has ended, and it borrows each once.
        let input_bytes = unsafe { lend(input.as_ptr(), input.len()) };
        let output_bytes = || unsafe { lend_mut(output_start, output_len) };
        let by_pointer = self.draw("by pointer", &[rank], 2) == 0;
        let input_blocks = || {
            let counts = sent.counts.clone();
            if by_pointer && !input.is_empty() {
                // SAFETY: as above, and the blocks lie in the vector.
                unsafe {
                    InputBlocks::lent(
                        input.as_ptr().add(sent.len / 2),
                        counts,
                        sent.relative_to_middle(),
                    )
                }
            } else {
                InputBlocks::displaced(input_bytes, counts, sent.displacements.clone())
            }
        };
        let output_blocks = || {
            let counts = received.counts.clone();
            if by_pointer && output_len > 0 {
                // SAFETY: as above, and the blocks lie in the vector.
                unsafe {
                    OutputBlocks::lent(
                        output_start.add(received.len / 2),
                        counts,
                        received.relative_to_middle(),
                    )
                }
            } else {
                OutputBlocks::displaced(output_bytes(), counts, received.displacements.clone())
            }
        };
        let source = (!in_place).then_some(input_bytes);
        let destination = || (!in_place).then(output_bytes);
        let operator = self.operator(comm);
        let future: BoxFuture<'static, Result<()>> = match operation {
            Barrier => call.barrier().boxed(),
            Bcast => call.bcast(root, output_bytes()).boxed(),
            Reduce => call.reduce(root, source, output_bytes(), operator).boxed(),
            Allreduce => call.allreduce(source, output_bytes(), operator).boxed(),
            Scan => call.scan(source, output_bytes(), operator).boxed(),
            Exscan => call.exscan(source, output_bytes(), operator).boxed(),
            Gather if counts_at_root => {
                call.gatherv_counts_at_root(root, source, is_root.then(output_blocks)).boxed()
            }
            Gather if uneven => call.gatherv(root, source, output_blocks()).boxed(),
            Gather => call.gather(root, source, output_bytes()).boxed(),
            Scatter if counts_at_root => call
                .scatterv_counts_at_root(root, is_root.then(input_blocks), destination())
                .boxed(),
            Scatter if uneven => call.scatterv(root, input_blocks(), destination()).boxed(),
            Scatter => call.scatter(root, input_bytes, destination()).boxed(),
            Allgather if uneven => call.allgatherv(source, output_blocks()).boxed(),
            Allgather => call.allgather(source, output_bytes()).boxed(),
            Alltoall if uneven => {
                call.alltoallv((!in_place).then(input_blocks), output_blocks()).boxed()
            }
            Alltoall => call.alltoall(source, output_bytes()).boxed(),
            ReduceScatter if uneven => {
                call.reduce_scatterv(source, &sent.counts, output_bytes(), operator).boxed()
            }
            ReduceScatter => call.reduce_scatter(source, output_bytes(), operator).boxed(),
        };
        let ended = if is_spawned { comm.spawn(future).await } else { future.await };

        let Scenario { case, algorithm, seed, .. } = self;
        let name = || format!("{case:?}, {algorithm:?}, root {root} of {p}, seed {seed}");
        ended.map_err(|error| Error::other(format_args!("{} failed: {error}", name())))?;
        assert_eq!(output, expected, "rank {rank}, in place: {in_place}, {}", name());
        Ok(())
    }
}
