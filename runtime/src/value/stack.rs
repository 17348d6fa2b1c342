//! Deeply nested values: they get a larger stack, and an error where even that would overflow.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;

use corosensei::stack::{DefaultStack, Stack};
use rustix::process::{Resource, getpid, getrlimit};

use super::error::ValueError;

/// Values are rarely nested more deeply, so up to here the stack is not looked at.
const UNCHECKED_DEPTH: u32 = 32;
/// What is left for the frames of one more level, and for reporting the error.
const RESERVE: usize = 128 << 10;
/// What is also left for each level that serde buffers, as for an untagged enum. It walks the buffer
/// later, with no checks and in larger frames.
const RESERVE_FOR_A_BUFFERED_LEVEL: usize = 8 << 10;

/// The size of the larger stack, in multiples of the thread's. The codec's frames are a few times
/// those of a plain recursion, so this takes about the values that the program can walk and drop.
const GROWTH: usize = if cfg!(debug_assertions) { 8 } else { 4 };

thread_local! {
    static THREAD_STACK: Range<usize> = stack_of_this_thread().unwrap_or_default();
    /// The lowest and the highest address of another stack than the thread's, while one is in use.
    static OTHER_STACK: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

pub(crate) fn thread_stack_size() -> usize {
    THREAD_STACK.with(|stack| stack.len())
}

/// Says that this thread now runs on a stack with these bounds, and returns the earlier ones.
pub(crate) fn use_stack(bounds: (usize, usize)) -> (usize, usize) {
    OTHER_STACK.replace(bounds)
}

/// Runs `attempt` on a larger stack if `error` is for lack of one. Otherwise `error` stands.
#[cold]
pub(super) fn retry_if_too_deep<T>(
    error: ValueError,
    attempt: impl FnOnce() -> Result<T, ValueError>,
) -> Result<T, ValueError> {
    if !error.is_too_deep() {
        return Err(error);
    }
    let size = thread_stack_size().saturating_mul(GROWTH);
    let Ok(stack) = DefaultStack::new(size.clamp(4 * RESERVE, isize::MAX as usize)) else {
        return Err(error);
    };
    let outer = OTHER_STACK.replace((stack.limit().get(), stack.base().get()));
    let result = corosensei::on_stack(stack, attempt);
    OTHER_STACK.set(outer);
    result
}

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
    let (here, (lowest, highest)) = (std::ptr::from_ref(&depth).addr(), OTHER_STACK.get());
    let stacks = [lowest..highest, THREAD_STACK.with(Clone::clone)];
    let has_room = match stacks.iter().find(|stack| stack.contains(&here)) {
        Some(stack) => here - stack.start >= bytes,
        // The stack is unknown, as without /proc or in a coroutine. This is `serde_json`'s limit.
        None => depth < 128,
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
