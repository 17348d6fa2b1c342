//! Long copies, where the C library's way can be several times too slow.
#![allow(unsafe_code)]

use std::time::Instant;

use super::adaptive::Trials;

/// The bytes of a cache line.
const LINE: usize = 64;
/// Up to this length, the C library copies with vector registers.
const VECTOR_COPY: usize = 2048;

/// As `to.copy_from_slice(from)`.
///
/// On AMD's processors `rep movsb`, which the C library takes for long copies, runs at a fifth of
/// its speed when the two addresses are aligned differently.
#[inline]
pub fn copy(to: &mut [u8], from: &[u8]) {
    assert_eq!(to.len(), from.len());
    match from.len() {
        0 => {}
        // A few words take less than the call of the library would.
        8..=16 => {
            let last = from.len() - 8;
            to[..8].copy_from_slice(&from[..8]);
            to[last..][..8].copy_from_slice(&from[last..][..8]);
        }
        32..=64 => {
            let last = from.len() - 32;
            to[..32].copy_from_slice(&from[..32]);
            to[last..][..32].copy_from_slice(&from[last..][..32]);
        }
        length if length <= VECTOR_COPY => to.copy_from_slice(from),
        _ => copy_long(to, from),
    }
}

#[inline(never)]
fn copy_long(to: &mut [u8], from: &[u8]) {
    assert_eq!(to.len(), from.len());
    // SAFETY: the two are as long, and one is borrowed mutably, so they do not overlap.
    unsafe { processor::copy(to.as_mut_ptr(), from) }
}

/// As `to.extend_from_slice(from)`, by the same way as [`copy`].
pub(crate) fn append(to: &mut Vec<u8>, from: &[u8]) {
    if from.len() <= VECTOR_COPY {
        return to.extend_from_slice(from);
    }
    to.reserve(from.len());
    // SAFETY: there is room for `from`, which cannot borrow from `to`, and all of it is written.
    unsafe {
        processor::copy(to.as_mut_ptr().add(to.len()), from);
        to.set_len(to.len() + from.len());
    }
}

/// Copies bytes that another core will read.
///
/// Between cores that share no cache, an ordinary store must first take its line from the last
/// reader, and it is far quicker to stream the bytes past the caches to memory. Between other cores
/// it is slower. A virtual machine is not told which holds, and threads move, so both are timed now
/// and then.
pub struct Copier {
    /// In seconds a byte, with ordinary and with streaming stores.
    trials: Trials,
}

impl Default for Copier {
    fn default() -> Copier {
        Copier::new()
    }
}

impl Copier {
    /// Shorter copies are never streamed: the wait for those stores to finish would not be repaid.
    pub const STREAMING_FROM: usize = 4096;

    /// One that has timed nothing yet.
    pub const fn new() -> Copier {
        Copier { trials: Trials::NEW }
    }

    /// As `to.copy_from_slice(from)`.
    #[inline]
    pub fn copy(&mut self, to: &mut [u8], from: &[u8]) {
        if from.len() < Copier::STREAMING_FROM { copy(to, from) } else { self.copy_long(to, from) }
    }

    fn copy_long(&mut self, to: &mut [u8], from: &[u8]) {
        let ways = [copy_long, processor::stream];
        let Some(way) = self.trials.begin() else {
            // The reader pays about as much again to fetch streamed bytes from memory.
            let [ordinary, streaming] = self.trials.quickest;
            return ways[usize::from(2.0 * streaming < ordinary)](to, from);
        };
        let start = Instant::now();
        ways[way](to, from);
        self.trials.note(way, start.elapsed().as_secs_f32() / from.len() as f32);
    }
}

/// Starts to take the cache line of `value` from other cores, so that a later write need not wait.
#[inline]
pub(crate) fn prepare_write<T>(value: &T) {
    prepare_line(std::ptr::from_ref(value).cast());
}

/// The same for a value of several lines.
#[inline]
pub(crate) fn prepare_write_all<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    for offset in (0..size_of_val(value)).step_by(LINE) {
        prepare_line(start.wrapping_add(offset));
    }
}

/// Starts to fetch the cache lines of `value`, so that a later read need not wait for each.
#[inline]
pub(crate) fn prepare_read<T>(value: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of_val(value)).step_by(LINE) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: it is only a hint.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(value.as_ptr().cast::<i8>().wrapping_add(offset)) };
    }
    let _ = value;
}

#[inline]
fn prepare_line(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is only a hint, which processors that lack it pass over.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

#[cfg(target_arch = "x86_64")]
mod processor {
    use std::arch::x86_64::{__cpuid, __m128i, __m256i, _mm_sfence, _mm_stream_si128};
    use std::sync::LazyLock;

    /// # Safety
    ///
    /// `to` must have room for `from`, and not overlap it.
    pub(super) unsafe fn copy(to: *mut u8, from: &[u8]) {
        static IS_AMD: LazyLock<bool> = LazyLock::new(|| __cpuid(0).ebx.to_le_bytes() == *b"Auth");
        // SAFETY: the caller's promise, and the check for AVX2.
        unsafe {
            if *IS_AMD && is_x86_feature_detected!("avx2") {
                copy_forwards(to, from)
            } else {
                to.copy_from_nonoverlapping(from.as_ptr(), from.len())
            }
        }
    }

    /// Short calls of the C library would avoid `rep movsb` too. But each of them may run backwards,
    /// which defeats prefetching, and is several times slower beyond the caches.
    #[target_feature(enable = "avx2")]
    unsafe fn copy_forwards(to: *mut u8, from: &[u8]) {
        let (head, rest) = from.split_at(to.align_offset(super::LINE).min(from.len()));
        let (lines, tail) = rest.as_chunks::<{ super::LINE }>();
        // SAFETY: each part goes to its own offset in `from`, and the lines are aligned there.
        unsafe {
            to.copy_from_nonoverlapping(head.as_ptr(), head.len());
            let mut next = to.add(head.len()).cast::<__m256i>();
            for line in lines {
                for half in line.as_ptr().cast::<[__m256i; 2]>().read_unaligned() {
                    // Volatile, or the compiler would make a call of the library of this loop.
                    next.write_volatile(half);
                    next = next.add(1);
                }
            }
            next.cast::<u8>().copy_from_nonoverlapping(tail.as_ptr(), tail.len());
        }
    }

    pub(super) fn stream(to: &mut [u8], from: &[u8]) {
        assert_eq!(to.len(), from.len());
        #[derive(Clone, Copy)]
        #[repr(C, align(64))]
        struct Line([__m128i; 4]);
        // SAFETY: any bytes are a line, and any line is bytes.
        let (head, lines, tail) = unsafe { to.align_to_mut::<Line>() };
        let (first, rest) = from.split_at(head.len());
        let (middle, last) = rest.split_at(size_of_val(lines));
        head.copy_from_slice(first);
        tail.copy_from_slice(last);
        for (line, bytes) in lines.iter_mut().zip(middle.as_chunks::<64>().0) {
            for (place, &vector) in line.0.iter_mut().zip(bytes.as_chunks::<16>().0) {
                // SAFETY: the place is aligned, and is not used again before the fence.
                unsafe { _mm_stream_si128(place, bytemuck::cast(vector)) };
            }
        }
        // SAFETY: every x86-64 processor has it. Only it orders streaming stores before later ones.
        unsafe { _mm_sfence() };
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod processor {
    /// # Safety
    ///
    /// `to` must have room for `from`, and not overlap it.
    pub(super) unsafe fn copy(to: *mut u8, from: &[u8]) {
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(from.as_ptr(), from.len()) }
    }

    pub(super) fn stream(to: &mut [u8], from: &[u8]) {
        to.copy_from_slice(from);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Way<'a> = &'a mut dyn FnMut(&mut [u8], &[u8]);

    #[test]
    fn every_way_copies_exactly_its_bytes_at_any_alignment() {
        let source = Vec::from_iter((0..9000).map(|index| (index % 251) as u8 + 1));
        let mut copier = Copier::default();
        for (offset, length) in
            (0..70).flat_map(|offset| [0, 63, 2049, 4096, 8191].map(|n| (offset, n)))
        {
            let from = &source[offset / 3..][..length];
            let mut appended = vec![0; offset];
            append(&mut appended, from);
            assert!(appended == [&vec![0; offset], from].concat());
            let ways: [Way<'_>; 3] =
                [&mut copy, &mut processor::stream, &mut |to, from| copier.copy(to, from)];
            for way in ways {
                let mut target = vec![0; 8300];
                way(&mut target[offset..][..length], from);
                assert!(
                    target == [&vec![0; offset], from, &vec![0; 8300 - offset - length]].concat()
                );
            }
        }
    }
}
