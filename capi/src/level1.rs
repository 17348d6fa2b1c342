//! `bsp_level1.h`, on the collectives. `shims.c` gives these functions their names.

use std::ffi::{c_int, c_void};

use superstep_collectives::Collectives;
use superstep_collectives::raw::{fold_whole, scan_whole};
use superstep_runtime::raw::block_on;
use superstep_runtime::{Comm, Result, Signature};

use crate::arguments::{bytes, bytes_mut, null, present, process, size};
use crate::failure::Fault;
use crate::messages::Queue;
use crate::process::in_section;

type Operation = unsafe extern "C" fn(*mut u8, *const u8, *const u8, *mut c_int);

/// How many blocks a buffer holds on the root, and how many on the other processes.
type Blocks = [Count; 2];

#[derive(Clone, Copy)]
enum Count {
    None,
    One,
    OneForEach,
}

const ONE: Blocks = [Count::One; 2];
const ONE_AT_ROOT: Blocks = [Count::One, Count::None];
const ALL: Blocks = [Count::OneForEach; 2];
const ALL_AT_ROOT: Blocks = [Count::OneForEach, Count::None];

/// Ends the superstep, then runs `collective` on the team, the root, the input and the output.
unsafe fn run(
    primitive: &'static str,
    (root, nbytes): (Option<c_int>, c_int),
    (src, src_blocks): (*mut c_void, Blocks),
    (dst, dst_blocks): (*mut c_void, Blocks),
    collective: impl AsyncFnOnce(&Comm, usize, &[u8], &mut [u8]) -> Result<(), Fault>,
) {
    in_section(primitive, |section| {
        let (processes, block) = (section.team.size(), size("nbytes", nbytes)?);
        let root = root.map(|root| process("root", root, processes)).transpose()?;
        let length = |blocks: Blocks| match blocks[usize::from(root != Some(section.team.rank()))] {
            Count::None => 0,
            Count::One => block,
            Count::OneForEach => block * processes,
        };
        let (src_length, dst_length) = (length(src_blocks), length(dst_blocks));
        present("src", src, src_length)?;
        present("dst", dst, dst_length)?;

        let call = Signature::new(primitive.trim_start_matches("bsp_")).elements::<u8>(block);
        // Kept until the end, since the buffers may have come from `bsp_hpmove`.
        let _old_queue = section.sync(root.map_or(call, |root| call.root(root)))?;
        section.queue = Queue::default();

        // SAFETY: `src` is valid, and is copied before `dst` is touched if the two overlap.
        let mut input = unsafe { bytes("src", src, src_length)? };
        let copy;
        if src.addr() < dst.addr() + dst_length && dst.addr() < src.addr() + src_length {
            copy = input.to_vec();
            input = &copy;
        }
        // SAFETY: `dst` is valid, and `input` lies elsewhere.
        let output = unsafe { bytes_mut("dst", dst, dst_length)? };
        block_on(&section.team, collective(&section.team, root.unwrap_or(0), input, output))
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_bcast(
    root: c_int,
    src: *mut c_void,
    dst: *mut c_void,
    nbytes: c_int,
) {
    // In place, the root has nothing to copy.
    let source = (src, if src == dst { [Count::None; 2] } else { ONE_AT_ROOT });
    let bcast = async |team: &Comm, root, input: &[u8], output: &mut [u8]| {
        output[..input.len()].copy_from_slice(input);
        Ok(team.bcast(root, output).await?)
    };
    // SAFETY: the buffers hold what the header says.
    unsafe { run("bsp_bcast", (Some(root), nbytes), source, (dst, ONE), bcast) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_gather(
    root: c_int,
    src: *mut c_void,
    dst: *mut c_void,
    nbytes: c_int,
) {
    let gather = async |team: &Comm, root, input: &[u8], output: &mut [u8]| {
        Ok(team.gather(root, input, output).await?)
    };
    // SAFETY: the buffers hold what the header says.
    unsafe { run("bsp_gather", (Some(root), nbytes), (src, ONE), (dst, ALL_AT_ROOT), gather) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_scatter(
    root: c_int,
    src: *mut c_void,
    dst: *mut c_void,
    nbytes: c_int,
) {
    let scatter = async |team: &Comm, root, input: &[u8], output: &mut [u8]| {
        Ok(team.scatter(root, input, output).await?)
    };
    // SAFETY: the buffers hold what the header says.
    unsafe { run("bsp_scatter", (Some(root), nbytes), (src, ALL_AT_ROOT), (dst, ONE), scatter) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_exchange(src: *mut c_void, dst: *mut c_void, nbytes: c_int) {
    let exchange = async |team: &Comm, _, input: &[u8], output: &mut [u8]| {
        Ok(team.alltoall(input, output).await?)
    };
    // SAFETY: the buffers hold what the header says.
    unsafe { run("bsp_exchange", (None, nbytes), (src, ALL), (dst, ALL), exchange) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_fold(
    op: Option<Operation>,
    src: *mut c_void,
    dst: *mut c_void,
    nbytes: c_int,
) {
    // SAFETY: the promises are the same.
    unsafe { combine("bsp_fold", op, src, dst, nbytes) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_scan(
    op: Option<Operation>,
    src: *mut c_void,
    dst: *mut c_void,
    nbytes: c_int,
) {
    // SAFETY: the promises are the same.
    unsafe { combine("bsp_scan", op, src, dst, nbytes) }
}

unsafe fn combine(
    primitive: &'static str,
    op: Option<Operation>,
    src: *mut c_void,
    dst: *mut c_void,
    nbytes: c_int,
) {
    let combine = async |team: &Comm, _, input: &[u8], output: &mut [u8]| {
        let op = op.ok_or_else(|| null("op"))?;
        let apply = |result: &mut [u8], left: &[u8], right: &[u8]| {
            if nbytes > 0 {
                // SAFETY: all three hold `nbytes`, and `op` gets a length of its own to spoil.
                unsafe { op(result.as_mut_ptr(), left.as_ptr(), right.as_ptr(), &mut { nbytes }) }
            }
        };
        match primitive {
            "bsp_scan" => scan_whole(team, input, output, &apply).await,
            _ => fold_whole(team, input, output, &apply).await,
        }
        .map_err(Fault::from)
    };
    // SAFETY: the buffers hold what the header says.
    unsafe { run(primitive, (None, nbytes), (src, ONE), (dst, ONE), combine) }
}
