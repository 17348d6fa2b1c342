//! What the one-step form of an algorithm is written with. That form serves short calls in shared
//! memory, with no future and no allocation.
//!
//! It must publish the bytes that its algorithm would, and combine in the same order. Then a rank
//! that has to wait long can go on with the algorithm itself, whatever the other ranks do.

use std::ops::Range;

use superstep_runtime::Comm;
use superstep_runtime::raw::{Arrivals, Step};

use super::{Buffers, Combine, CopyFrom, Pool};

/// A call whose blocks are equal, and that fits in one chunk.
pub(crate) struct OneStep<'a> {
    pub comm: &'a Comm,
    pub step: Step<'a>,
    pub operator: &'a dyn Combine,
    pub exclusive: bool,
    pub root: usize,
    /// The bytes of a block, or of the whole vector if the operation has no blocks.
    pub unit: usize,
}

impl OneStep<'_> {
    #[inline]
    pub fn rank(&self) -> usize {
        self.comm.rank()
    }

    /// All ranks of the team.
    #[inline]
    pub fn all(&self) -> Range<usize> {
        0..self.comm.size()
    }

    #[inline]
    pub fn others(&self) -> impl Iterator<Item = usize> {
        self.all().filter(|&other| other != self.rank())
    }

    #[inline]
    pub fn block(&self, rank: usize) -> Range<usize> {
        rank * self.unit..(rank + 1) * self.unit
    }

    /// Says whether there was room. `readers` must hold another rank than this.
    #[inline(always)]
    pub fn publish(&self, readers: Range<usize>, bytes: &[u8]) -> bool {
        self.step.publish(readers, [bytes, &[]])
    }

    /// The same for all blocks of `vector` but this rank's.
    #[inline(always)]
    pub fn publish_row(&self, vector: &[u8]) -> bool {
        let own = self.block(self.rank());
        self.step.publish(self.all(), [&vector[..own.start], &vector[own.end..]])
    }

    /// Calls `read` if those of `writers` that are not this rank all publish in a moment, and says
    /// whether it has. Nothing may be written to the output before.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn read(&self, writers: Range<usize>, read: impl FnOnce(&Arrivals<'_>)) -> bool {
        // SAFETY: the algorithm has not begun, and these are the ranks that it would view.
        let Some(arrivals) = (unsafe { self.step.wait(writers) }) else { return false };
        read(&arrivals);
        arrivals.release();
        true
    }

    /// This rank's block in the row of `writer`.
    #[inline(always)]
    pub fn own_in<'a>(&self, arrivals: &'a Arrivals<'_>, writer: usize) -> &'a [u8] {
        &arrivals.of(writer)[self.block(self.rank() - usize::from(writer < self.rank()))]
    }

    /// Sets each rank's block of the output to what it has published, or to the input.
    #[inline(always)]
    pub fn gather(&self, data: Buffers<'_>) -> bool {
        self.read(self.all(), |arrivals| {
            if let Some(own) = data.input {
                data.output[self.block(self.rank())].copy_from(own);
            }
            for from in self.others() {
                data.output[self.block(from)].copy_from(arrivals.of(from));
            }
        })
    }

    /// Combines this rank's `value` with the operands of the others below `end`, in rank order.
    #[inline(always)]
    pub fn fold<'a>(
        &self,
        mut value: Buffers<'_>,
        end: usize,
        operand: impl Fn(usize) -> &'a [u8],
    ) {
        match (self.rank(), value.input) {
            (0, _) => {}
            (1, _) => value.prepend(self.operator, operand(0)),
            (_, Some(input)) => {
                self.fold_lower(value.overwrite(), &operand);
                value.append(self.operator, input);
            }
            (_, None) => {
                let pool = Pool::of(self.comm);
                let mut lower = pool.take(value.len());
                self.fold_lower(&mut lower, &operand);
                value.prepend(self.operator, &lower);
            }
        }
        for from in self.rank() + 1..end {
            value.append(self.operator, operand(from));
        }
        value.copy_to_output();
    }

    /// Sets `total` to the combination of the operands of the lower ranks. There must be one.
    #[inline]
    pub fn fold_lower<'a>(&self, total: &mut [u8], operand: &impl Fn(usize) -> &'a [u8]) {
        if self.rank() == 1 {
            return total.copy_from(operand(0));
        }
        self.operator.combine(total, operand(0), operand(1));
        for from in 2..self.rank() {
            self.operator.append(total, operand(from));
        }
    }
}
