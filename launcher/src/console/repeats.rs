//! Printing a job's failure once: every rank's `main` prints it too, and those lines are dropped.

use std::collections::BTreeMap;

use superstep_runtime::Error;

/// A line longer than this is let through unexamined.
const LONGEST_LINE: usize = 64 << 10;

pub(super) struct RepeatFilter {
    failure: String,
    unfinished: BTreeMap<usize, Vec<u8>>,
}

impl RepeatFilter {
    pub fn new(failure: &Error) -> RepeatFilter {
        RepeatFilter { failure: failure.to_string(), unfinished: BTreeMap::new() }
    }

    /// Takes more of a rank's stderr, and returns the finished lines that do not repeat the
    /// failure. Empty `bytes` mean the end of the stream.
    pub fn filter(&mut self, rank: usize, bytes: &[u8]) -> Vec<u8> {
        let text = self.unfinished.entry(rank).or_default();
        text.extend(bytes);
        let finished = if bytes.is_empty() || text.len() > LONGEST_LINE {
            text.len()
        } else {
            text.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1)
        };
        let lines = text[..finished].split_inclusive(|&byte| byte == b'\n');
        let kept =
            lines.filter(|line| !is_repeat(&self.failure, line)).flatten().copied().collect();
        text.drain(..finished);
        kept
    }
}

/// Whether a rank's line of output only repeats a line of `failure`.
fn is_repeat(failure: &str, line: &[u8]) -> bool {
    let line = line.trim_ascii_end();
    let mut own_lines = failure.lines().map(|own| own.trim_ascii_end().as_bytes());
    own_lines.any(|own| if own.is_empty() { line.is_empty() } else { line.ends_with(own) })
}
