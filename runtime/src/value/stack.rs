//! Turns nesting that would overflow the stack into an error.

use std::mem::MaybeUninit;
use std::ops::Range;

use rustix::process::{Resource, getpid, getrlimit};

use super::error::ValueError;

/// Values are rarely nested more deeply, so up to here the stack is not looked at.
const UNCHECKED_DEPTH: u32 = 32;
/// What is left for the frames of one more level, and for reporting the error.
const RESERVE: usize = 128 << 10;
/// What is also left for each level that serde buffers, as for an untagged enum. It walks the buffer
/// later, with no checks and in larger frames.
const RESERVE_FOR_A_BUFFERED_LEVEL: usize = 8 << 10;

/// The depth of the contents of a value at `depth`.
#[inline]
pub(super) fn descend(depth: u32) -> Result<u32, ValueError> {
    if depth >= UNCHECKED_DEPTH {
        require(RESERVE, depth)?;
    }
    Ok(depth + 1)
}

#[inline]
pub(super) fn check_buffering(depth: u32) -> Result<(), ValueError> {
    if depth >= UNCHECKED_DEPTH {
        require(RESERVE + depth as usize * RESERVE_FOR_A_BUFFERED_LEVEL, depth)?;
    }
    Ok(())
}

#[cold]
fn require(bytes: usize, depth: u32) -> Result<(), ValueError> {
    thread_local!(static STACK: Option<Range<usize>> = stack_of_this_thread());
    let here = std::ptr::from_ref(&depth).addr();
    let has_room = match STACK.with(Clone::clone) {
        Some(stack) if stack.contains(&here) => here - stack.start >= bytes,
        // The stack is unknown, as without /proc or in a coroutine. This is `serde_json`'s limit.
        _ => depth < 128,
    };
    if has_room { Ok(()) } else { Err(ValueError::too_deep(depth)) }
}

fn stack_of_this_thread() -> Option<Range<usize>> {
    let (mut attributes, mut start, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the pointers are to locals, and the attributes are used only once they are filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    let end = start.addr() + size;
    // Of the main thread's stack, musl reports only what has been used. It can grow to the limit,
    // less up to a quarter for the arguments and the environment.
    if cfg!(target_env = "musl") && rustix::thread::gettid() == getpid() {
        size = size.max(getrlimit(Resource::Stack).current? as usize / 4 * 3);
    }
    Some(end.saturating_sub(size)..end)
}
