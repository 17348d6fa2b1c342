//! A rank's data, and the check of its result.

use std::fmt::Display;
use std::ops::Add;

use superstep::{Error, Result};

use super::Problem;

/// A prime, so that a misplaced block or chunk shows. Sums of values below it stay exact in an
/// `f32` up to 16,000 ranks, whatever their order.
pub const PERIOD: usize = 1021;

/// What an element holds until it is written. No answer is negative.
pub const UNSET: i32 = -1;

pub trait Number: bytemuck::Pod + Add<Output = Self> + PartialEq + Display + Send + Sync {
    fn of(value: i32) -> Self;
}

macro_rules! elements {
    ($($type:ty),*) => {$(
        impl Number for $type {
            fn of(value: i32) -> $type {
                value as $type
            }
        }
    )*};
}
elements!(i32, i64, f32, f64);

pub struct Vectors<T> {
    /// Two periods, so that one can start at any phase.
    input_pattern: Vec<T>,
    answer_pattern: Vec<T>,
    phase: usize,
    input: Option<Vec<T>>,
    output: Vec<T>,
}

impl<T: Number> Vectors<T> {
    pub fn new(
        problem: &impl Problem,
        rank: usize,
        elements: usize,
        in_place: bool,
    ) -> Result<Self> {
        let pattern = |value: &dyn Fn(usize) -> i32| {
            (0..PERIOD).map(|phase| T::of(value(phase))).collect::<Vec<T>>().repeat(2)
        };
        let vector = || {
            bytemuck::try_zeroed_vec(elements)
                .map_err(|()| Error::other(format!("there is no memory for {elements} elements")))
        };
        Ok(Vectors {
            input_pattern: pattern(&|phase| problem.input(rank, phase)),
            answer_pattern: pattern(&|phase| problem.answer(rank, phase)),
            phase: 0,
            input: if in_place { None } else { Some(vector()?) },
            output: vector()?,
        })
    }

    /// The vectors for a run. Each `shift` gives other values, so that no old result passes.
    pub fn prepare(&mut self, shift: usize) -> (Option<&[T]>, &mut [T]) {
        self.phase = shift % PERIOD;
        if self.input.is_some() {
            self.output.fill(T::of(UNSET));
        }
        for period in self.input.as_mut().unwrap_or(&mut self.output).chunks_mut(PERIOD) {
            period.copy_from_slice(&self.input_pattern[self.phase..][..period.len()]);
        }
        (self.input.as_deref(), &mut self.output)
    }

    /// Names the first wrong element of the last run.
    pub fn check(&self) -> Result<(), String> {
        let answer = &self.answer_pattern[self.phase..][..PERIOD];
        let bytes = bytemuck::cast_slice::<T, u8>;
        if self.output.chunks(PERIOD).all(|period| bytes(answer).starts_with(bytes(period))) {
            return Ok(());
        }
        let mut pairs = self.output.iter().zip(answer.iter().cycle()).enumerate();
        match pairs.find(|(_, (found, right))| found != right) {
            Some((index, (found, right))) => {
                Err(format!("element {index} is {found}, not {right}"))
            }
            None => Ok(()),
        }
    }

    pub fn show(&self) -> String {
        self.output.iter().map(T::to_string).collect::<Vec<_>>().join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_element_and_an_old_result_are_named() {
        let pattern = (0..PERIOD as i32).collect::<Vec<_>>().repeat(2);
        let mut vectors = Vectors {
            input_pattern: pattern.clone(),
            answer_pattern: pattern,
            phase: 0,
            input: None,
            output: vec![0; 3000],
        };
        let old = vectors.prepare(1).1.to_vec();
        assert_eq!(vectors.check(), Ok(()));
        vectors.prepare(0).1[2999] = 7;
        assert_eq!(vectors.check().unwrap_err(), "element 2999 is 7, not 957");
        vectors.output = old;
        assert_eq!(vectors.check().unwrap_err(), "element 0 is 1, not 0");
    }
}
