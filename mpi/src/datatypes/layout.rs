//! Where the bytes of a datatype lie, in the order in which they are sent.
//!
//! Neighbouring runs are merged and regular lists become strides, so the cost of packing depends on
//! the memory that a type describes and not on how the program has built it. Any range of the bytes
//! can be found without passing those before it, which lets a message be packed piece by piece.

use std::ops::Range;
use std::sync::Arc;

use crate::arguments::Address;

/// A list of up to so many runs is copied into the list that contains it.
const SHORT_LIST: usize = 16;

#[derive(Clone)]
pub struct Layout {
    offset: isize,
    pub size: usize,
    shape: Shape,
}

#[derive(Clone)]
enum Shape {
    Run,
    Repeat(Arc<Repeat>),
    Runs(Arc<[Run]>),
    /// Each with the number of bytes up to its end.
    Parts(Arc<[(usize, Layout)]>),
}

struct Repeat {
    count: usize,
    stride: isize,
    part: Layout,
}

#[derive(Clone, Copy)]
struct Run {
    offset: isize,
    length: usize,
    /// The number of bytes up to its end.
    end: usize,
}

/// Is shown runs of bytes, in order.
pub trait Visitor {
    fn run(&mut self, start: Address, length: usize);

    /// `count` runs that lie `stride` apart.
    fn runs(&mut self, start: Address, length: usize, count: usize, stride: isize) {
        for index in 0..count {
            self.run(step(start, index, stride), length);
        }
    }
}

impl<F: FnMut(Address, usize)> Visitor for F {
    fn run(&mut self, start: Address, length: usize) {
        self(start, length);
    }
}

#[inline(always)]
pub fn step(start: Address, index: usize, stride: isize) -> Address {
    start.offset(stride.wrapping_mul(index.cast_signed()))
}

/// The caller has checked that sizes and addresses do not overflow.
impl Layout {
    pub const fn run(size: usize) -> Layout {
        Layout { offset: 0, size, shape: Shape::Run }
    }

    /// Where it begins, if it is one run.
    #[inline]
    pub fn as_run(&self) -> Option<isize> {
        matches!(self.shape, Shape::Run).then_some(self.offset)
    }

    pub fn shifted(mut self, by: isize) -> Layout {
        self.offset = self.offset.wrapping_add(by);
        self
    }

    pub fn repeated(self, count: usize, stride: isize) -> Layout {
        let size = self.size * count;
        let repeat = match &self.shape {
            _ if size == 0 => return Layout::run(0),
            _ if count == 1 => return self,
            Shape::Run if stride == self.size.cast_signed() => return Layout { size, ..self },
            Shape::Repeat(inner)
                if inner.stride.checked_mul(inner.count as isize) == Some(stride) =>
            {
                Repeat {
                    count: count * inner.count,
                    stride: inner.stride,
                    part: inner.part.clone(),
                }
            }
            _ => Repeat { count, stride, part: Layout { offset: 0, ..self.clone() } },
        };
        Layout { offset: self.offset, size, shape: Shape::Repeat(Arc::new(repeat)) }
    }

    /// One part after the other.
    pub fn joined(parts: impl IntoIterator<Item = Layout>) -> Layout {
        let mut list: Vec<Layout> = Vec::new();
        let mut append = |part: Layout| match (list.last_mut(), part.as_run()) {
            (Some(last @ Layout { shape: Shape::Run, .. }), Some(start))
                if last.offset.wrapping_add_unsigned(last.size) == start =>
            {
                last.size += part.size;
            }
            _ => list.push(part),
        };
        for part in parts.into_iter().filter(|part| part.size > 0) {
            match &part.shape {
                Shape::Runs(runs) if runs.len() <= SHORT_LIST => {
                    for run in runs.iter() {
                        append(Layout::run(run.length).shifted(run.offset).shifted(part.offset));
                    }
                }
                _ => append(part),
            }
        }
        Layout::of_list(list)
    }

    fn of_list(mut list: Vec<Layout>) -> Layout {
        let [first, second, ..] = &list[..] else { return list.pop().unwrap_or(Layout::run(0)) };
        let distance = |from: &Layout, to: &Layout| to.offset.wrapping_sub(from.offset);
        let (stride, is_flat) =
            (distance(first, second), list.iter().all(|part| part.as_run().is_some()));
        let follows =
            |pair: &[Layout]| pair[1].size == first.size && distance(&pair[0], &pair[1]) == stride;
        if is_flat && list.windows(2).all(follows) {
            return first.clone().repeated(list.len(), stride);
        }
        let mut size = 0;
        let parts = list.into_iter().map(|part| {
            size += part.size;
            (size, part)
        });
        let run =
            |(end, part): (usize, Layout)| Run { offset: part.offset, length: part.size, end };
        let shape = if is_flat {
            Shape::Runs(parts.map(run).collect())
        } else {
            Shape::Parts(parts.collect())
        };
        Layout { offset: 0, size, shape }
    }

    /// Visits the `bytes` of a row of these, which begins at `base` and has a `stride`.
    pub fn visit_row(
        &self,
        base: Address,
        stride: isize,
        bytes: Range<usize>,
        visitor: &mut impl Visitor,
    ) {
        if bytes.is_empty() {
            return;
        }
        let (first, last) = (bytes.start.div_ceil(self.size), bytes.end / self.size);
        let (head, tail) = (bytes.start % self.size, bytes.end % self.size);
        if head > 0 {
            let end = if first > last { tail } else { self.size };
            self.visit(step(base, first - 1, stride), head..end, visitor);
        }
        if first > last {
            return;
        }
        let (start, count) = (step(base, first, stride), last - first);
        match &self.shape {
            Shape::Run => visitor.runs(start.offset(self.offset), self.size, count, stride),
            Shape::Runs(runs) => {
                for index in 0..count {
                    let start = step(start, index, stride).offset(self.offset);
                    for run in runs.iter() {
                        visitor.run(start.offset(run.offset), run.length);
                    }
                }
            }
            _ => {
                for index in 0..count {
                    self.visit(step(start, index, stride), 0..self.size, visitor);
                }
            }
        }
        if tail > 0 {
            self.visit(step(base, last, stride), 0..tail, visitor);
        }
    }

    /// `bytes` is not empty, and lies within this one.
    fn visit(&self, base: Address, bytes: Range<usize>, visitor: &mut impl Visitor) {
        let base = base.offset(self.offset);
        // The part of `bytes` within the `length` bytes before `end`, counted from their start.
        let within = |end: usize, length: usize| {
            let start = end - length;
            (start < bytes.end)
                .then(|| bytes.start.saturating_sub(start)..length.min(bytes.end - start))
        };
        match &self.shape {
            Shape::Run => visitor.run(base.offset(bytes.start.cast_signed()), bytes.len()),
            Shape::Repeat(repeat) => repeat.part.visit_row(base, repeat.stride, bytes, visitor),
            Shape::Runs(runs) => {
                for run in &runs[runs.partition_point(|run| run.end <= bytes.start)..] {
                    let Some(part) = within(run.end, run.length) else { break };
                    visitor
                        .run(base.offset(run.offset).offset(part.start.cast_signed()), part.len());
                }
            }
            Shape::Parts(parts) => {
                for (end, part) in &parts[parts.partition_point(|part| part.0 <= bytes.start)..] {
                    let Some(bytes) = within(*end, part.size) else { break };
                    part.visit(base, bytes, visitor);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A layout, and the address of each of its bytes.
    fn draw(random: &mut fastrand::Rng, depth: usize) -> (Layout, Vec<isize>) {
        let (layout, bytes): (Layout, Vec<isize>) =
            match if depth == 0 { 0 } else { random.u8(0..4) } {
                0 => {
                    let size = random.usize(0..4);
                    (Layout::run(size), (0..size as isize).collect())
                }
                1 | 2 => {
                    let (part, bytes) = draw(random, depth - 1);
                    let count = random.usize(0..4);
                    let stride = [part.size as isize, 2 * part.size as isize, random.isize(-9..9)]
                        [random.usize(0..3)];
                    let copies = (0..count as isize)
                        .flat_map(|index| bytes.iter().map(move |at| at + index * stride));
                    (part.repeated(count, stride), copies.collect())
                }
                _ => {
                    let (parts, bytes): (Vec<_>, Vec<_>) =
                        (0..random.usize(0..5)).map(|_| draw(random, depth - 1)).unzip();
                    (Layout::joined(parts), bytes.concat())
                }
            };
        let shift = random.isize(-3..4);
        (layout.shifted(shift), bytes.into_iter().map(|at| at + shift).collect())
    }

    #[test]
    fn any_range_of_any_layout_has_the_bytes_of_its_type_map() {
        for seed in 0..20_000 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (layout, bytes) = draw(random, 4);
            let row = Vec::from_iter(
                (0..3).flat_map(|index| bytes.iter().map(move |at| at + 100 * index)),
            );
            let start = random.usize(0..=row.len());
            let range = start..random.usize(start..=row.len());
            let mut seen = Vec::new();
            let mut note =
                |start: Address, length: usize| seen.extend(start.0..start.0 + length as isize);
            layout.visit_row(Address::NULL, 100, range.clone(), &mut note);
            assert_eq!(seen, row[range], "seed {seed}");
        }
    }

    #[test]
    fn runs_that_touch_become_one_however_they_were_built() {
        let pair = Layout::joined([Layout::run(4), Layout::run(8).shifted(4)]);
        let rows =
            Layout::joined((0..5).map(|row| pair.clone().repeated(3, 12).shifted(7 + 36 * row)));
        assert_eq!((rows.as_run(), rows.size), (Some(7), 180));
    }
}
