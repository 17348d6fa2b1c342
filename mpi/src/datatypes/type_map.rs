//! A type map: its bytes and its bounds. All constructors are made of the few operations here.

use std::ops::Range;

use super::layout::Layout;
use crate::failure::{Failure, Result, fail};

/// Sizes and offsets stay below this, so that no sum or difference of two overflows.
const LIMIT: u128 = 1 << 62;

#[derive(Clone)]
pub struct TypeMap {
    pub layout: Layout,
    /// `None` while it has no entry at all.
    bounds: Option<Bounds>,
    /// From its first byte to its last, if it has any.
    data: Option<Range<isize>>,
}

#[derive(Clone, Copy)]
struct Bounds {
    lower: Bound,
    upper: Bound,
}

#[derive(Clone, Copy)]
struct Bound {
    at: isize,
    /// The program has set it, so it outranks the bounds of mere data.
    is_explicit: bool,
}

impl Bound {
    fn merge(self, other: Bound, choose: fn(isize, isize) -> isize) -> Bound {
        match (self.is_explicit, other.is_explicit) {
            (true, false) => self,
            (false, true) => other,
            _ => Bound { at: choose(self.at, other.at), ..self },
        }
    }
}

/// `value`, unless a datatype could not hold it.
pub fn checked(value: i128) -> Result<isize> {
    if value.unsigned_abs() < LIMIT { Ok(value as isize) } else { Err(too_large()) }
}

#[cold]
fn too_large() -> Failure {
    fail!(ERR_ARG, "the datatype would reach past 2^62 bytes")
}

impl TypeMap {
    pub fn basic(size: usize) -> TypeMap {
        let [lower, upper] = [0, size as isize].map(|at| Bound { at, is_explicit: false });
        let data = (size > 0).then_some(0..size as isize);
        TypeMap { layout: Layout::run(size), bounds: Some(Bounds { lower, upper }), data }
    }

    /// That of `MPI_LB`, or else of `MPI_UB`.
    pub fn marker(is_lower: bool) -> TypeMap {
        let [lower, upper] = [is_lower, !is_lower].map(|is_explicit| Bound { at: 0, is_explicit });
        TypeMap { bounds: Some(Bounds { lower, upper }), ..TypeMap::empty() }
    }

    fn empty() -> TypeMap {
        TypeMap { layout: Layout::run(0), bounds: None, data: None }
    }

    pub fn lower_bound(&self) -> isize {
        self.bounds.map_or(0, |bounds| bounds.lower.at)
    }

    #[inline]
    pub fn extent(&self) -> isize {
        self.bounds.map_or(0, |bounds| bounds.upper.at - bounds.lower.at)
    }

    #[inline]
    pub fn true_bounds(&self) -> Range<isize> {
        self.data.clone().unwrap_or(0..0)
    }

    /// `elements` extents, in bytes.
    pub fn span_of(&self, elements: impl Into<i128>) -> Result<isize> {
        checked(elements.into().saturating_mul(self.extent() as i128))
    }

    pub fn shifted(self, by: isize) -> Result<TypeMap> {
        let moved = self.widened(by as i128, by as i128)?;
        Ok(TypeMap { layout: moved.layout.shifted(by), ..moved })
    }

    pub fn repeated(&self, count: usize, stride: isize) -> Result<TypeMap> {
        if count == 0 {
            return Ok(TypeMap::empty());
        }
        checked(count as i128 * self.layout.size as i128)?;
        let last = (count as i128 - 1) * stride as i128;
        let all = self.clone().widened(last.min(0), last.max(0))?;
        Ok(TypeMap { layout: all.layout.repeated(count, stride), ..all })
    }

    /// `count` of it in a row.
    pub fn times(&self, count: usize) -> Result<TypeMap> {
        self.repeated(count, self.extent())
    }

    /// Moves its lower and its upper bounds, but not its layout.
    fn widened(mut self, lower: i128, upper: i128) -> Result<TypeMap> {
        let bounds =
            self.bounds.as_mut().map(|bounds| (&mut bounds.lower.at, &mut bounds.upper.at));
        let data = self.data.as_mut().map(|data| (&mut data.start, &mut data.end));
        for (start, end) in bounds.into_iter().chain(data) {
            (*start, *end) = (checked(*start as i128 + lower)?, checked(*end as i128 + upper)?);
        }
        Ok(self)
    }

    pub fn joined(parts: impl IntoIterator<Item = Result<TypeMap>>) -> Result<TypeMap> {
        let (mut all, mut layouts, mut size) = (TypeMap::empty(), Vec::new(), 0);
        for part in parts {
            let TypeMap { layout, bounds, data } = part?;
            size = checked(size as i128 + layout.size as i128)?;
            all.bounds = all.bounds.into_iter().chain(bounds).reduce(|ours, theirs| Bounds {
                lower: ours.lower.merge(theirs.lower, isize::min),
                upper: ours.upper.merge(theirs.upper, isize::max),
            });
            let hull = |ours: Range<isize>, theirs: Range<isize>| {
                ours.start.min(theirs.start)..ours.end.max(theirs.end)
            };
            all.data = all.data.into_iter().chain(data).reduce(hull);
            layouts.push(layout);
        }
        Ok(TypeMap { layout: Layout::joined(layouts), ..all })
    }

    pub fn resized(self, lower: isize, extent: isize) -> Result<TypeMap> {
        let ends = [checked(lower as i128)?, checked(lower as i128 + extent as i128)?];
        let [lower, upper] = ends.map(|at| Bound { at, is_explicit: true });
        Ok(TypeMap { bounds: Some(Bounds { lower, upper }), ..self })
    }

    /// Rounds the extent up, as C does for a struct, unless the program has set a bound.
    pub fn padded(mut self, alignment: usize) -> TypeMap {
        let padding = (-self.extent()).rem_euclid(alignment as isize);
        if let Some(Bounds { lower, upper }) = &mut self.bounds
            && !(lower.is_explicit || upper.is_explicit)
        {
            upper.at += padding;
        }
        self
    }
}
