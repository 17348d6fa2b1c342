//! Temporary memory. A rank reuses it, since fresh pages cost more than the copy that fills them.

use crate::toolkit::CopyFrom;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use superstep_runtime::Comm;
use superstep_runtime::raw::CommInternals;

/// The most bytes that a pool keeps while nobody uses them.
const KEPT: usize = 8 << 20;

/// Aligned for any C type.
pub(super) type Word = u128;

/// A rank's idle buffers, the most recently used last. Their sizes are powers of two.
#[derive(Default)]
pub(crate) struct Pool(Mutex<Idle>);

#[derive(Default)]
struct Idle {
    buffers: Vec<Box<[Word]>>,
    bytes: usize,
}

impl Idle {
    fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes {
            self.bytes -= size_of_val(&*self.buffers.remove(0));
        }
    }
}

impl Pool {
    /// The pool of `comm`'s rank.
    pub fn of(comm: &Comm) -> Arc<Pool> {
        comm.rank_state(Pool::default).clone()
    }

    /// `len` bytes of unspecified content.
    pub fn take(&self, len: usize) -> Scratch<'_> {
        let words = match len {
            0 => Box::default(),
            1..=KEPT => self.reuse(len.next_power_of_two().max(256)),
            _ => bytemuck::zeroed_slice_box(len.div_ceil(size_of::<Word>())),
        };
        Scratch { pool: self, words, len }
    }

    pub fn copy_of(&self, bytes: &[u8]) -> Scratch<'_> {
        let mut copy = self.take(bytes.len());
        copy.copy_from(bytes);
        copy
    }

    fn reuse(&self, bytes: usize) -> Box<[Word]> {
        let mut idle = self.idle();
        match idle.buffers.iter().rposition(|buffer| size_of_val(&**buffer) == bytes) {
            Some(index) => {
                idle.bytes -= bytes;
                idle.buffers.remove(index)
            }
            None => {
                // What another algorithm has left must not add much to this one's peak.
                idle.shrink_to(KEPT / 4);
                bytemuck::zeroed_slice_box(bytes / size_of::<Word>())
            }
        }
    }

    fn idle(&self) -> MutexGuard<'_, Idle> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Bytes on loan from a [`Pool`].
pub(crate) struct Scratch<'a> {
    pool: &'a Pool,
    words: Box<[Word]>,
    len: usize,
}

impl Deref for Scratch<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }
}

impl DerefMut for Scratch<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len]
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if (1..=KEPT).contains(&self.len) {
            let mut idle = self.pool.idle();
            idle.bytes += size_of_val(&*self.words);
            idle.buffers.push(std::mem::take(&mut self.words));
            idle.shrink_to(KEPT);
        }
    }
}
