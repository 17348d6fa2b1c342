//! Running a given choice on scratch buffers, to time it.

use bytemuck::{cast_slice, cast_slice_mut};
use superstep_runtime::{Comm, Result, Signature};

use crate::Sum;
use crate::call::{BegunCall, Geometry};
use crate::model::{Case, Operation};
use crate::table::Choice;
use crate::toolkit::{Blocks, Buffers, Combine, Elementwise};
use crate::tuning::Choosing;

/// Buffers for one case.
pub struct Trial {
    case: Case,
    ranks: usize,
    /// Zeros, so that sums leave them as they are. They are written once, or all their pages would
    /// be the kernel's one zero page.
    input: Vec<u64>,
    output: Vec<u64>,
}

impl Trial {
    /// Buffers for `case` among this many ranks. Its blocks are even, and its operator is a sum.
    pub fn new(case: &Case, ranks: usize) -> Trial {
        use Operation::*;
        let has_blocks =
            matches!(case.operation, Gather | Scatter | Allgather | Alltoall | ReduceScatter);
        let element = case.element.max(1);
        let bytes = case.bytes.next_multiple_of(if has_blocks { ranks * element } else { element });
        let zeros = || {
            let mut words = vec![1u64; bytes.div_ceil(8)];
            std::hint::black_box(&mut words).fill(0);
            words
        };
        Trial {
            case: Case { bytes, element, uneven: false, counts_at_root: false, skew: 0, ..*case },
            ranks,
            input: zeros(),
            output: zeros(),
        }
    }

    /// Makes one call with root 0. All ranks must pass the same choice.
    pub async fn run(&mut self, comm: &Comm, choice: Choice) -> Result<()> {
        let case = self.case;
        let signature = Signature::new(case.operation.name()).elements::<u8>(case.bytes);
        let call = comm.begin(signature.detail(choice.degree as u64).detail(choice.chunk as u64));
        let operator: &dyn Combine = match case.element % 8 {
            0 => &Elementwise::<u64, _>::new(Sum),
            _ => &Elementwise::<u8, _>::new(Sum),
        };
        let (choosing, geometry) = (Ok(Choosing::Known(choice)), Geometry::new(case));
        BegunCall { call, choosing, geometry }.combining(self.buffers().into(), operator).await
    }

    fn buffers(&mut self) -> Buffers<'_> {
        let Case { operation, bytes, element, .. } = self.case;
        let input = &cast_slice(&self.input)[..bytes];
        let output = &mut cast_slice_mut(&mut self.output)[..bytes];
        let block = Blocks::even(bytes, element, self.ranks).get(0);
        match operation {
            Operation::Barrier => Buffers::in_place(&mut []),
            Operation::Bcast => Buffers::in_place(output),
            Operation::Gather | Operation::Allgather => Buffers::new(&input[block], output),
            Operation::Scatter | Operation::ReduceScatter => {
                Buffers::new(input, &mut output[block])
            }
            _ if self.case.in_place && operation.combines() => Buffers::in_place(output),
            _ => Buffers::new(input, output),
        }
    }
}
