//! What the lock-free files are written with. `tests/loom.rs` compiles them with loom's instead.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
pub(super) use std::sync::atomic::{AtomicU32, AtomicU64, fence};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use crate::common::copy::copy;
pub(super) use crate::common::copy::{Copier, prepare_write, prepare_write_all};

/// As `fence(SeqCst)`, right after a read-modify-write. On x86-64 each of those is a full fence.
#[inline]
pub(super) fn fence_after_update() {
    if cfg!(target_arch = "x86_64") { compiler_fence(SeqCst) } else { fence(SeqCst) }
}

/// A byte that several processes use in turn.
#[repr(transparent)]
pub(crate) struct SharedByte(UnsafeCell<u8>);

// SAFETY: only the unsafe functions below reach the byte, and their callers rule out a race.
unsafe impl Sync for SharedByte {}

/// # Safety
/// Nobody may write to `shared` while the result lives.
#[inline]
pub(super) unsafe fn as_bytes(shared: &[SharedByte]) -> &[u8] {
    // SAFETY: the layouts are equal, and the caller rules out writes.
    unsafe { std::slice::from_raw_parts(shared.as_ptr().cast(), shared.len()) }
}

/// # Safety
/// Nobody else may use `shared` while the result lives.
#[inline]
#[allow(clippy::mut_from_ref)]
pub(super) unsafe fn as_bytes_mut(shared: &[SharedByte]) -> &mut [u8] {
    // SAFETY: the bytes are in cells, and the caller rules out any other use.
    unsafe { std::slice::from_raw_parts_mut(shared.as_ptr().cast_mut().cast(), shared.len()) }
}

/// # Safety
/// Nobody else may use `to` meanwhile.
#[inline]
pub(super) unsafe fn store(to: &[SharedByte], from: &[u8], copier: &mut Copier) {
    // SAFETY: the caller has promised it.
    copier.copy(unsafe { as_bytes_mut(to) }, from);
}

/// # Safety
/// Nobody may write to `from` meanwhile.
#[inline]
pub(super) unsafe fn load(from: &[SharedByte], to: &mut [u8]) {
    // SAFETY: the caller has promised it.
    copy(to, unsafe { as_bytes(from) });
}
