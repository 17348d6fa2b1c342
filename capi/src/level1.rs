//! `bsp_level1.h`, on the raw collectives. `shims.c` gives these functions their names.

use std::ffi::{c_int, c_void};

use superstep_collectives::raw::{Collective, Combine, WholeOperator};
use superstep_runtime::raw::block_on;
use superstep_runtime::{Comm, Result, Signature};

use crate::arguments::{bytes, bytes_mut, null, present, process, size};
use crate::failure::PrimitiveError;
use crate::messages::MessageQueue;
use crate::process::in_section;

type OperatorPointer = unsafe extern "C" fn(*mut u8, *const u8, *const u8, *mut c_int);

/// How many blocks of `nbytes` a buffer holds.
#[derive(Clone, Copy)]
enum BlockCount {
    One,
    OneAtRoot,
    /// One for each process.
    All,
    AllAtRoot,
}

impl BlockCount {
    fn count(self, is_root: bool, processes: usize) -> usize {
        match self {
            BlockCount::OneAtRoot | BlockCount::AllAtRoot if !is_root => 0,
            BlockCount::One | BlockCount::OneAtRoot => 1,
            BlockCount::All | BlockCount::AllAtRoot => processes,
        }
    }
}

/// A primitive's checked arguments.
struct CheckedCall<'a> {
    team: &'a Comm,
    call: Collective<'a>,
    root: usize,
    /// `None` if `src` and `dst` are the same bytes.
    input: Option<&'a [u8]>,
    output: &'a mut [u8],
}

/// Ends the superstep, then runs `collective`.
///
/// # Safety
/// `src` and `dst` must be NULL or hold their blocks.
unsafe fn run(
    primitive: &'static str,
    (root, nbytes): (Option<c_int>, c_int),
    (src, src_blocks): (*mut c_void, BlockCount),
    (dst, dst_blocks): (*mut c_void, BlockCount),
    collective: impl AsyncFnOnce(CheckedCall<'_>) -> Result<(), PrimitiveError>,
) {
    in_section(primitive, |section| {
        let (processes, block) = (section.team.size(), size("nbytes", nbytes)?);
        let root = root.map(|root| process("root", root, processes)).transpose()?;
        let is_root = root == Some(section.team.rank());
        let src_length = block * src_blocks.count(is_root, processes);
        let dst_length = block * dst_blocks.count(is_root, processes);
        present("src", src, src_length)?;
        present("dst", dst, dst_length)?;

        let signature = Signature::new(primitive).elements::<u8>(block);
        // Kept until the end, since the buffers may have come from `bsp_hpmove`.
        let _old_queue = section.sync(root.map_or(signature, |root| signature.root(root)))?;
        section.queue = MessageQueue::default();

        // SAFETY: `src` is valid, and this slice is not used once `dst` is borrowed if they overlap.
        let source = unsafe { bytes("src", src, src_length)? };
        let copy;
        let input = if src == dst && src_length == dst_length && block > 0 {
            None
        } else if src.addr() < dst.addr() + dst_length && dst.addr() < src.addr() + src_length {
            copy = source.to_vec();
            Some(&copy[..])
        } else {
            Some(source)
        };
        // SAFETY: `dst` is valid, and `input` lies elsewhere.
        let output = unsafe { bytes_mut("dst", dst, dst_length)? };
        let team = &section.team;
        let call = Collective::new(team, signature);
        block_on(
            team,
            collective(CheckedCall { team, call, root: root.unwrap_or(0), input, output }),
        )
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_bcast(
    root: c_int,
    src: *mut c_void,
    dst: *mut c_void,
    nbytes: c_int,
) {
    let bcast = async |CheckedCall { call, root, input, output, .. }: CheckedCall<'_>| {
        // It is empty on all but the root.
        if let Some(input) = input {
            output[..input.len()].copy_from_slice(input);
        }
        Ok(call.bcast(root, output).await?)
    };
    let (src, dst) = ((src, BlockCount::OneAtRoot), (dst, BlockCount::One));
    // SAFETY: the buffers hold what the header says.
    unsafe { run("bsp_bcast", (Some(root), nbytes), src, dst, bcast) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_gather(
    root: c_int,
    src: *mut c_void,
    dst: *mut c_void,
    nbytes: c_int,
) {
    let gather = async |CheckedCall { call, root, input, output, .. }: CheckedCall<'_>| {
        Ok(call.gather(root, input, output).await?)
    };
    let (src, dst) = ((src, BlockCount::One), (dst, BlockCount::AllAtRoot));
    // SAFETY: the buffers hold what the header says.
    unsafe { run("bsp_gather", (Some(root), nbytes), src, dst, gather) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_scatter(
    root: c_int,
    src: *mut c_void,
    dst: *mut c_void,
    nbytes: c_int,
) {
    let scatter = async |CheckedCall { call, root, input, output, .. }: CheckedCall<'_>| match input
    {
        Some(input) => Ok(call.scatter(root, input, Some(output)).await?),
        None => Ok(call.scatter(root, output, None).await?),
    };
    let (src, dst) = ((src, BlockCount::AllAtRoot), (dst, BlockCount::One));
    // SAFETY: the buffers hold what the header says.
    unsafe { run("bsp_scatter", (Some(root), nbytes), src, dst, scatter) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_exchange(src: *mut c_void, dst: *mut c_void, nbytes: c_int) {
    let exchange = async |CheckedCall { call, input, output, .. }: CheckedCall<'_>| {
        Ok(call.alltoall(input, output).await?)
    };
    // SAFETY: the buffers hold what the header says.
    unsafe {
        run(
            "bsp_exchange",
            (None, nbytes),
            (src, BlockCount::All),
            (dst, BlockCount::All),
            exchange,
        )
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_fold(
    op: Option<OperatorPointer>,
    src: *mut c_void,
    dst: *mut c_void,
    nbytes: c_int,
) {
    let fold = async |CheckedCall { team, call, input, output, .. }: CheckedCall<'_>| {
        // SAFETY: `op` is what the header says.
        let operator = unsafe { whole_operator(team, op)? };
        Ok(call.allreduce(input, output, operator).await?)
    };
    // SAFETY: the buffers hold what the header says.
    unsafe { run("bsp_fold", (None, nbytes), (src, BlockCount::One), (dst, BlockCount::One), fold) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_scan(
    op: Option<OperatorPointer>,
    src: *mut c_void,
    dst: *mut c_void,
    nbytes: c_int,
) {
    let scan = async |CheckedCall { team, call, input, output, .. }: CheckedCall<'_>| {
        // SAFETY: `op` is what the header says.
        let operator = unsafe { whole_operator(team, op)? };
        Ok(call.scan(input, output, operator).await?)
    };
    // SAFETY: the buffers hold what the header says.
    unsafe { run("bsp_scan", (None, nbytes), (src, BlockCount::One), (dst, BlockCount::One), scan) }
}

/// # Safety
/// `op` must be NULL or safe to call on three operands of the call's `nbytes`, and the result must
/// be given no others.
unsafe fn whole_operator(team: &Comm, op: Option<OperatorPointer>) -> Result<impl Combine, String> {
    let op = op.ok_or_else(|| null("op"))?;
    Ok(WholeOperator::new(team, move |result: &mut [u8], left: &[u8], right: &[u8]| {
        // `op` may overwrite it. It fits, since it came from a `c_int`.
        let mut nbytes = result.len() as c_int;
        // SAFETY: all three hold `nbytes`.
        unsafe { op(result.as_mut_ptr(), left.as_ptr(), right.as_ptr(), &mut nbytes) }
    }))
}
