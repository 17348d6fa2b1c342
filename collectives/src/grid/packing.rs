//! Copying between runs of bytes that lie apart and the same bytes packed.
#![allow(unsafe_code)]

use std::ptr::copy_nonoverlapping;

/// Copies each run to the packed bytes, or from them, and moves on in those.
pub struct Packer<const PACKS: bool>(*mut u8);

impl<const PACKS: bool> Packer<PACKS> {
    /// # Safety
    /// The runs that it is shown, and as many bytes at `packed`, must be valid and must not overlap.
    pub unsafe fn new(packed: *mut u8) -> Self {
        Packer(packed)
    }

    #[inline(always)]
    fn copy(run: *mut u8, packed: *mut u8, length: usize) {
        let (from, to) = if PACKS { (run, packed) } else { (packed, run) };
        // SAFETY: see `new`.
        unsafe { copy_nonoverlapping(from, to, length) };
    }

    /// Copies `PIECE` to twice as many bytes with two moves, which may overlap.
    #[inline(always)]
    fn copy_ends<const PIECE: usize>(run: *mut u8, packed: *mut u8, length: usize) {
        Self::copy(run, packed, PIECE);
        Self::copy(run.wrapping_add(length - PIECE), packed.wrapping_add(length - PIECE), PIECE);
    }

    #[inline(always)]
    fn copy_each(
        &mut self,
        start: *mut u8,
        length: usize,
        count: usize,
        stride: isize,
        copy: impl Fn(*mut u8, *mut u8, usize),
    ) {
        let packed = self.0;
        for index in 0..count {
            copy(
                start.wrapping_offset((index as isize).wrapping_mul(stride)),
                packed.wrapping_add(index * length),
                length,
            );
        }
        self.0 = packed.wrapping_add(count * length);
    }

    /// Copies one run. A call of `memcpy` would take longer than a short one does.
    #[inline(always)]
    pub fn run(&mut self, start: *mut u8, length: usize) {
        let (run, packed) = (start, self.0);
        match length {
            33.. => Self::copy(run, packed, length),
            16.. => Self::copy_ends::<16>(run, packed, length),
            8.. => Self::copy_ends::<8>(run, packed, length),
            4.. => Self::copy_ends::<4>(run, packed, length),
            2.. => Self::copy_ends::<2>(run, packed, length),
            1 => Self::copy(run, packed, 1),
            0 => {}
        }
        self.0 = packed.wrapping_add(length);
    }

    /// Copies the runs of an array. `loops` has a count and a stride for each dimension, outermost first.
    #[inline]
    pub fn nested_runs(&mut self, start: *mut u8, length: usize, loops: &[(usize, isize)]) {
        match *loops {
            [] => self.run(start, length),
            [(count, stride)] => self.runs(start, length, count, stride),
            [(count, stride), ref inner @ ..] => {
                for index in 0..count as isize {
                    self.nested_runs(start.wrapping_offset(index * stride), length, inner);
                }
            }
        }
    }

    /// Copies `count` runs whose starts are `stride` apart.
    #[inline]
    pub fn runs(&mut self, start: *mut u8, length: usize, count: usize, stride: isize) {
        match length {
            1 => self.copy_each(start, 1, count, stride, Self::copy),
            2 => self.copy_each(start, 2, count, stride, Self::copy),
            4 => self.copy_each(start, 4, count, stride, Self::copy),
            8 => self.copy_each(start, 8, count, stride, Self::copy),
            16 => self.copy_each(start, 16, count, stride, Self::copy),
            3 => self.copy_each(start, 3, count, stride, Self::copy),
            5..8 => self.copy_each(start, length, count, stride, Self::copy_ends::<4>),
            9..16 => self.copy_each(start, length, count, stride, Self::copy_ends::<8>),
            17..=32 => self.copy_each(start, length, count, stride, Self::copy_ends::<16>),
            33..=64 => self.copy_each(start, length, count, stride, Self::copy_ends::<32>),
            _ => self.copy_each(start, length, count, stride, Self::copy),
        }
    }
}
