//! Collectives on arrays. Each is described once, and gets a blocking and a non-blocking method.

use futures_util::TryFutureExt;
use futures_util::future::Either;
use pyo3::prelude::*;
use pyo3::types::PyList;
use superstep_collectives::raw::{Collective, InputBlocks, OutputBlocks};
use superstep_runtime::{Comm, Result, Signature};

use crate::Object;
use crate::arrays::Array;
use crate::errors::invalid;
use crate::job::enter;
use crate::operators::{self, Combiner};
use crate::requests::{Arrays, Operation, Request};
use crate::signatures::with_array;
use crate::team::Bsp;

type Counts = Vec<usize>;

/// One call while its arguments are taken. The slices that it gives are valid for as long as its
/// arrays, which end up in the operation, beside the future that borrows them.
struct Draft<'a> {
    team: &'a Comm,
    name: &'static str,
    is_in_place: bool,
    arrays: Arrays,
}

impl<'a> Draft<'a> {
    /// All arrays of a call are like this one.
    fn first(&self) -> Option<&Array> {
        self.arrays.outputs.first().or(self.arrays.input.as_ref())
    }

    fn output(&mut self, object: Object) -> PyResult<&'static mut [u8]> {
        let array = Array::to_write(object)?;
        self.first().map(|first| array.require_dtype(first, "the first output")).transpose()?;
        // SAFETY: it is held, and `input` and `outputs` rule out overlaps.
        Ok(unsafe { self.arrays.outputs.push_mut(array).bytes_mut() })
    }

    /// An output that only the root needs.
    fn root_output(&mut self, root: usize, object: Object) -> PyResult<&'static mut [u8]> {
        if self.team.rank() == root { self.output(object) } else { Ok(&mut []) }
    }

    /// An output for each rank.
    fn outputs(&mut self, list: &Bound<'_, PyList>) -> PyResult<OutputBlocks<'static>> {
        let blocks =
            list.iter().map(|object| self.output(&object)).collect::<PyResult<Vec<_>>>()?;
        let mut arrays =
            Vec::from_iter(self.arrays.outputs.iter().filter(|array| array.length > 0));
        arrays.sort_unstable_by_key(|array| array.pointer());
        if arrays.windows(2).any(|pair| pair[0].overlaps(pair[1])) {
            return Err(invalid("two of the outputs overlap"));
        }
        Ok(OutputBlocks::separate(blocks))
    }

    /// It comes after the outputs.
    fn input(&mut self, object: Object) -> PyResult<&'static [u8]> {
        let mut array = Array::to_read(object)?;
        self.first().map(|first| array.require_dtype(first, "the output")).transpose()?;
        if self.arrays.outputs.iter().any(|output| output.overlaps(&array)) {
            array.detach()?;
        }
        // SAFETY: it is held.
        Ok(unsafe { self.arrays.input.insert(array).bytes() })
    }

    /// An input that is combined element by element into the output, if there is one.
    fn operand(&mut self, object: Object) -> PyResult<Option<&'static [u8]>> {
        let bytes = self.input(object)?;
        if let (Some(input), [output]) = (&self.arrays.input, &self.arrays.outputs[..])
            && let (from @ [_, _, ..], to @ [_, _, ..]) = (input.shape(), output.shape())
            && from != to
        {
            return Err(invalid(format!(
                "the input has the shape {from:?}, but the output has {to:?}"
            )));
        }
        Ok(Some(bytes))
    }

    /// What the root of a broadcast has.
    fn source(&mut self, object: Object) -> PyResult<&'static mut [u8]> {
        let array = self.arrays.input.insert(Array::to_read(object)?);
        // SAFETY: it is held, and is the call's only array.
        array.make_writable().map(|()| unsafe { array.bytes_mut() })
    }

    /// An input that only the root needs.
    fn root_input(&mut self, root: usize, object: Object) -> PyResult<&'static [u8]> {
        if self.team.rank() == root { self.input(object) } else { Ok(&[]) }
    }

    fn operator(&self, operator: Object) -> PyResult<Combiner> {
        operators::for_arrays(self.team, operator, self.first().expect("a reduction has an array"))
    }

    fn in_bytes(&self, counts: Counts) -> Counts {
        let size = self.first().map_or(1, |array| array.item_size);
        counts.into_iter().map(|count| count.saturating_mul(size)).collect()
    }

    /// A call in which all ranks must pass so many `bytes`, if that is given, and the same dtype.
    fn call(&self, bytes: Option<usize>) -> Collective<'a> {
        let (mut signature, mut size) = (Signature::new(self.name), 1);
        if let Some(array) = self.first() {
            size = array.item_size.max(1);
            signature = with_array(signature, array, bytes, self.is_in_place);
        }
        Collective::of_size(self.team, signature, size)
    }

    /// A call on one array, whose shape is the same on all ranks.
    fn call_in_place(&mut self, bytes: usize) -> Collective<'a> {
        self.is_in_place = true;
        self.call(Some(bytes))
    }

    fn ready(
        self,
        future: impl Future<Output = Result<()>> + Send + 'static,
    ) -> PyResult<Operation> {
        Ok(Operation { future: Box::pin(future.map_ok(|()| None)), arrays: self.arrays })
    }
}

/// Each body gives the call's future. Both methods make the same call, since PyTorch lets ranks mix them.
macro_rules! collectives {
    ($draft:ident; $(#[doc = $doc:literal] $name:ident / $start:ident ($($argument:ident: $type:ty),*) $body:block)*) => {
        impl Draft<'_> {$(
            #[allow(unused_mut)]
            fn $name(self, $($argument: $type),*) -> PyResult<Operation> {
                let mut $draft = self;
                let future = $body;
                $draft.ready(future)
            }
        )*}

        #[pymethods]
        impl Bsp {$(
            #[doc = $doc]
            fn $name(&self, py: Python<'_>, $($argument: $type),*) -> PyResult<()> {
                let draft = self.draft(py, stringify!($name))?;
                draft.$name($($argument),*)?.run(py, &self.team).map(drop)
            }

            /// Starts the call of the same name without `start_`, and gives its `Request`.
            fn $start(&self, py: Python<'_>, $($argument: $type),*) -> PyResult<Request> {
                let draft = self.draft(py, stringify!($name))?;
                Ok(draft.$name($($argument),*)?.start(py, &self.team))
            }
        )*}
    };
}

impl Bsp {
    fn draft(&self, py: Python<'_>, name: &'static str) -> PyResult<Draft<'_>> {
        enter(py).map(|()| Draft {
            team: &self.team,
            name,
            is_in_place: false,
            arrays: Arrays::default(),
        })
    }
}

collectives! { it;
    /// Returns when all ranks have called it.
    barrier / start_barrier () {
        it.call(None).barrier()
    }

    /// Copies the root's `data` to all ranks.
    bcast / start_bcast (root: usize, data: Object) {
        let data = if it.team.rank() == root { it.source(data)? } else { it.output(data)? };
        it.call_in_place(data.len()).bcast(root, data)
    }

    /// Combines all ranks' `data` in the root's. The others' stays as it is.
    reduce / start_reduce (root: usize, data: Object, operator: Object) {
        let output = it.root_output(root, data)?;
        let input = if it.team.rank() == root { None } else { Some(it.input(data)?) };
        let call = it.call_in_place(input.unwrap_or(output).len()).tuned_in_place();
        call.reduce(root, input, output, it.operator(operator)?)
    }

    /// Combines all ranks' `input` in the root's `output`. The others' `output` may be `None`.
    reduce_into / start_reduce_into (root: usize, input: Object, output: Object, operator: Object) {
        let (output, input) = (it.root_output(root, output)?, it.operand(input)?);
        it.call(input.map(<[u8]>::len)).reduce(root, input, output, it.operator(operator)?)
    }

    /// Replaces `data` by the combination of all ranks'.
    allreduce / start_allreduce (data: Object, operator: Object) {
        let data = it.output(data)?;
        it.call_in_place(data.len()).tuned_in_place().allreduce(None, data, it.operator(operator)?)
    }

    /// Combines all ranks' `input` in every rank's `output`.
    allreduce_into / start_allreduce_into (input: Object, output: Object, operator: Object) {
        let (output, input) = (it.output(output)?, it.operand(input)?);
        it.call(input.map(<[u8]>::len)).allreduce(input, output, it.operator(operator)?)
    }

    /// Replaces `data` by the combination of that of all ranks up to and including this one.
    scan / start_scan (data: Object, operator: Object) {
        let data = it.output(data)?;
        it.call_in_place(data.len()).tuned_in_place().scan(None, data, it.operator(operator)?)
    }

    /// Combines the `input` of all ranks up to and including this one in `output`.
    scan_into / start_scan_into (input: Object, output: Object, operator: Object) {
        let (output, input) = (it.output(output)?, it.operand(input)?);
        it.call(input.map(<[u8]>::len)).scan(input, output, it.operator(operator)?)
    }

    /// Replaces `data` by the combination of that of all lower ranks. Rank 0's stays as it is.
    exscan / start_exscan (data: Object, operator: Object) {
        let data = it.output(data)?;
        it.call_in_place(data.len()).tuned_in_place().exscan(None, data, it.operator(operator)?)
    }

    /// Combines the `input` of all lower ranks in `output`. Rank 0's stays as it is.
    exscan_into / start_exscan_into (input: Object, output: Object, operator: Object) {
        let (output, input) = (it.output(output)?, it.operand(input)?);
        it.call(input.map(<[u8]>::len)).exscan(input, output, it.operator(operator)?)
    }

    /// Lines up all ranks' `input` in the root's `output`. The others' `output` may be `None`.
    gather / start_gather (root: usize, input: Object, output: Object) {
        let (output, input) = (it.root_output(root, output)?, it.input(input)?);
        it.call(Some(input.len())).gather(root, Some(input), output)
    }

    /// As `gather`, with `counts[i]` elements from rank i. All ranks pass the same counts.
    gatherv / start_gatherv (root: usize, input: Object, output: Object, counts: Counts) {
        let (output, input) = (it.root_output(root, output)?, it.input(input)?);
        it.call(None).gatherv(root, Some(input), OutputBlocks::packed(output, it.in_bytes(counts)))
    }

    /// Copies block i of the root's `input` to rank i's `output`. The others' `input` may be `None`.
    scatter / start_scatter (root: usize, input: Object, output: Object) {
        let (output, input) = (it.output(output)?, it.root_input(root, input)?);
        it.call(Some(output.len())).scatter(root, input, Some(output))
    }

    /// As `scatter`, with `counts[i]` elements for rank i. All ranks pass the same counts.
    scatterv / start_scatterv (root: usize, input: Object, counts: Counts, output: Object) {
        let (output, input) = (it.output(output)?, it.root_input(root, input)?);
        it.call(None).scatterv(root, InputBlocks::packed(input, it.in_bytes(counts)), Some(output))
    }

    /// Lines up all ranks' `input` in every rank's `output`, which may be a list with an array for each.
    allgather / start_allgather (input: Object, output: Object) {
        if let Ok(list) = output.cast::<PyList>() {
            let (output, input) = (it.outputs(list)?, it.input(input)?);
            Either::Left(it.call(None).allgatherv(Some(input), output))
        } else {
            let (output, input) = (it.output(output)?, it.input(input)?);
            Either::Right(it.call(Some(input.len())).allgather(Some(input), output))
        }
    }

    /// As `allgather`, with `counts[i]` elements from rank i. All ranks pass the same counts.
    allgatherv / start_allgatherv (input: Object, output: Object, counts: Counts) {
        let (output, input) = (it.output(output)?, it.input(input)?);
        it.call(None).allgatherv(Some(input), OutputBlocks::packed(output, it.in_bytes(counts)))
    }

    /// Copies block j of rank i's `input` to block i of rank j's `output`.
    alltoall / start_alltoall (input: Object, output: Object) {
        let (output, input) = (it.output(output)?, it.input(input)?);
        it.call(Some(input.len())).alltoall(Some(input), output)
    }

    /// As `alltoall`, with `sent[i]` elements for rank i and `received[i]` from it.
    alltoallv / start_alltoallv (input: Object, sent: Counts, output: Object, received: Counts) {
        let (output, input) = (it.output(output)?, it.input(input)?);
        let input = InputBlocks::packed(input, it.in_bytes(sent));
        it.call(None).alltoallv(Some(input), OutputBlocks::packed(output, it.in_bytes(received)))
    }

    /// Combines all ranks' `input`, and leaves block i of the result in rank i's `output`.
    reduce_scatter / start_reduce_scatter (input: Object, output: Object, operator: Object) {
        let (output, input) = (it.output(output)?, it.input(input)?);
        it.call(Some(output.len())).reduce_scatter(Some(input), output, it.operator(operator)?)
    }

    /// As `reduce_scatter`, with `counts[i]` elements for rank i. All ranks pass the same counts.
    reduce_scatterv / start_reduce_scatterv (input: Object, counts: Counts, output: Object, operator: Object) {
        let (output, input) = (it.output(output)?, it.input(input)?);
        it.call(None).reduce_scatterv(Some(input), &it.in_bytes(counts), output, it.operator(operator)?)
    }
}
