//! A call's input and output, such that working out of place needs no copy.

use crate::toolkit::CopyFrom;
use superstep_runtime::Result;

use super::{Combine, Context};

/// The caller's buffers, or a chunk of them.
///
/// In a reduction they hold a running value. It starts in `input`, and moves to `output` with the
/// first combination.
pub(crate) struct Buffers<'a> {
    /// `None` once the value is in `output`, as it is from the start in a call that works in place.
    pub input: Option<&'a [u8]>,
    /// Empty on a rank that gets no result.
    pub output: &'a mut [u8],
}

impl<'a> Buffers<'a> {
    pub fn new(input: &'a [u8], output: &'a mut [u8]) -> Self {
        Buffers { input: Some(input), output }
    }

    pub fn in_place(output: &'a mut [u8]) -> Self {
        Buffers { input: None, output }
    }

    /// The input and the output of an algorithm that is never run in place.
    pub fn into_input_and_output(self) -> (&'a [u8], &'a mut [u8]) {
        (self.input.unwrap_or_default(), self.output)
    }

    #[inline]
    pub fn value(&self) -> &[u8] {
        self.input.unwrap_or(self.output)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.value().len()
    }

    /// Takes away the first `len` bytes.
    #[inline]
    pub fn split_off(&mut self, len: usize) -> Buffers<'a> {
        let input = self.input.as_mut().and_then(|input| input.split_off(..len));
        let output = self.output.split_off_mut(..len).unwrap_or_default();
        Buffers { input, output }
    }

    /// Lends the buffers to work that will leave the value in the output.
    pub fn lend_output(&mut self) -> Buffers<'_> {
        Buffers { input: self.input.take(), output: self.output }
    }

    /// The value, with `buffer` as its output, so that this output is free for something else.
    pub fn with_output<'b>(&self, buffer: &'b mut [u8]) -> Buffers<'b>
    where
        'a: 'b,
    {
        if self.input.is_none() {
            buffer.copy_from(self.output);
        }
        Buffers { input: self.input, output: buffer }
    }

    /// Chunks of `size` bytes, each with a tag of its own. Empty buffers are one chunk.
    #[inline]
    pub fn chunks(mut self, size: usize) -> impl Iterator<Item = (u32, Buffers<'a>)> + Send {
        let count = self.len().div_ceil(size).max(1);
        (0..count).map(move |index| (index as u32, self.split_off(size.min(self.len()))))
    }

    /// Copies the value to the output, unless it is there.
    #[inline]
    pub fn copy_to_output(&mut self) {
        if let Some(input) = self.input.take() {
            self.output.copy_from(input);
        }
    }

    /// The output, for a new value that replaces the running one.
    #[inline]
    pub fn overwrite(&mut self) -> &mut [u8] {
        self.input = None;
        self.output
    }

    /// `value = left ⊕ value`
    #[inline]
    pub fn prepend(&mut self, operator: &dyn Combine, left: &[u8]) {
        match self.input.take() {
            Some(input) => operator.combine(self.output, left, input),
            None => operator.prepend(left, self.output),
        }
    }

    /// `value = value ⊕ right`
    #[inline]
    pub fn append(&mut self, operator: &dyn Combine, right: &[u8]) {
        match self.input.take() {
            Some(input) => operator.combine(self.output, input, right),
            None => operator.append(self.output, right),
        }
    }

    /// Combines `others` and the value from left to right. The value comes after `position` of them.
    pub fn fold<'b>(
        &mut self,
        operator: &dyn Combine,
        mut others: impl Iterator<Item = &'b mut [u8]>,
        position: usize,
    ) {
        let mut before = others.by_ref().take(position);
        if let Some(total) = before.next() {
            for next in before {
                operator.append(total, next);
            }
            self.prepend(operator, total);
        }
        for next in others {
            self.append(operator, next);
        }
    }

    /// Receives a value and prepends it.
    pub async fn recv_and_prepend(
        &mut self,
        cx: &Context<'_>,
        from: usize,
        tag: u32,
    ) -> Result<()> {
        if let Some(input) = self.input.take() {
            cx.comm.recv_into(from, tag, self.output).await?;
            cx.operator.append(self.output, input);
        } else {
            let mut left = cx.pool.take(self.len());
            cx.comm.recv_into(from, tag, &mut left).await?;
            cx.operator.prepend(&left, self.output);
        }
        Ok(())
    }
}
