//! Gives an algorithm its buffers in the form that it needs. All copies that this takes are here.

use crate::toolkit::CopyFrom;
use futures_util::future::BoxFuture;
use superstep_runtime::Result;

use crate::model::Operation;
use crate::table::{Run, RunPacked};
use crate::toolkit::{BlockBuffers, Buffers, Context, InputMemory, OutputMemory, Scratch};

#[inline(always)]
pub(super) fn run<'a>(
    cx: &'a Context<'a>,
    operation: Operation,
    algorithm: Run,
    data: BlockBuffers<'a>,
) -> BoxFuture<'a, Result<()>> {
    let needs_copy = matches!(operation, Operation::Alltoall | Operation::ReduceScatter)
        && matches!(data.input, InputMemory::InPlace);
    match (algorithm, data) {
        (Run::Blockwise(run), data) if !needs_copy => run(cx, data),
        (
            Run::Packed(run),
            BlockBuffers {
                input: input @ (InputMemory::InPlace | InputMemory::Packed(_)),
                output: OutputMemory::Packed(output),
            },
        ) if !needs_copy => run(cx, Buffers { input: input.packed(), output }),
        (_, data) => run_with_copies(cx, operation, algorithm, data),
    }
}

fn run_with_copies<'a>(
    cx: &'a Context<'a>,
    operation: Operation,
    algorithm: Run,
    data: BlockBuffers<'a>,
) -> BoxFuture<'a, Result<()>> {
    match (operation, algorithm, data.input, data.output) {
        (Operation::Alltoall, _, InputMemory::InPlace, output) => {
            Box::pin(alltoall_in_place(cx, algorithm, output))
        }
        (Operation::ReduceScatter, _, InputMemory::InPlace, output) => {
            Box::pin(reduce_scatter_in_place(cx, algorithm, output.into_packed()))
        }
        (_, Run::Packed(run), InputMemory::Separate(input), output) => {
            Box::pin(from_separate_blocks(cx, run, input, output.into_packed()))
        }
        (_, Run::Packed(run), input, OutputMemory::Separate(output)) => {
            Box::pin(into_separate_blocks(cx, run, input.packed(), output))
        }
        _ => unreachable!("these buffers need no copy"),
    }
}

/// Sends from a copy, since a block may be received before the one in its place has been sent.
async fn alltoall_in_place(
    cx: &Context<'_>,
    algorithm: Run,
    output: OutputMemory<'_>,
) -> Result<()> {
    let copy = match &output {
        OutputMemory::Packed(bytes) => cx.pool.copy_of(bytes),
        OutputMemory::Separate(slices) => pack(cx, slices),
    };
    run(
        cx,
        Operation::Alltoall,
        algorithm,
        BlockBuffers { input: InputMemory::Packed(&copy), output },
    )
    .await
}

/// The result replaces the front of the vector, which other ranks need until the call ends.
async fn reduce_scatter_in_place(
    cx: &Context<'_>,
    algorithm: Run,
    vector: &mut [u8],
) -> Result<()> {
    let mut result = cx.pool.take(cx.blocks.get(cx.comm.rank()).len());
    let data = BlockBuffers::packed(Some(vector), &mut result);
    run(cx, Operation::ReduceScatter, algorithm, data).await?;
    vector[..result.len()].copy_from(&result);
    Ok(())
}

/// A scatter by an algorithm that sends several blocks in one message.
async fn from_separate_blocks(
    cx: &Context<'_>,
    run: RunPacked,
    input: Vec<&[u8]>,
    output: &mut [u8],
) -> Result<()> {
    run(cx, Buffers::new(&pack(cx, &input), output)).await
}

/// A gather or an allgather by an algorithm that receives several blocks in one message.
async fn into_separate_blocks(
    cx: &Context<'_>,
    run: RunPacked,
    input: Option<&[u8]>,
    output: Vec<&mut [u8]>,
) -> Result<()> {
    let mut packed = scratch_for_all_blocks(cx);
    let own = input.unwrap_or(output[cx.comm.rank()]);
    run(cx, Buffers::new(own, &mut packed)).await?;
    for (slice, block) in output.into_iter().zip(cx.blocks.iter()) {
        slice.copy_from(&packed[block]);
    }
    Ok(())
}

fn pack<'a>(cx: &Context<'a>, slices: &[impl AsRef<[u8]>]) -> Scratch<'a> {
    let mut packed = scratch_for_all_blocks(cx);
    for (slice, block) in slices.iter().zip(cx.blocks.iter()) {
        packed[block].copy_from(slice.as_ref());
    }
    packed
}

fn scratch_for_all_blocks<'a>(cx: &Context<'a>) -> Scratch<'a> {
    cx.pool.take(cx.blocks.span(0..cx.comm.size()).len())
}
