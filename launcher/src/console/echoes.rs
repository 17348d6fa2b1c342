//! Naming a failure once, though every rank's `main` prints it as it ends.

use std::collections::BTreeMap;

use superstep_runtime::Error;

/// A line longer than this is let through unexamined.
const LONGEST_LINE: usize = 64 << 10;

pub(super) struct Echoes {
    failure: String,
    unfinished: BTreeMap<usize, Vec<u8>>,
}

impl Echoes {
    pub fn of(failure: &Error) -> Echoes {
        Echoes { failure: failure.to_string(), unfinished: BTreeMap::new() }
    }

    /// The lines that `bytes` finish on a rank's stderr, less the echoes. No bytes end the stream.
    pub fn filter(&mut self, rank: usize, bytes: &[u8]) -> Vec<u8> {
        let text = self.unfinished.entry(rank).or_default();
        text.extend(bytes);
        let finished = match bytes.is_empty() || text.len() > LONGEST_LINE {
            true => text.len(),
            false => text.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1),
        };
        let lines = text[..finished].split_inclusive(|&byte| byte == b'\n');
        let kept = lines.filter(|line| !is_echo(&self.failure, line)).flatten().copied().collect();
        text.drain(..finished);
        kept
    }
}

/// Whether a rank's line of output only repeats a line of `failure`.
fn is_echo(failure: &str, line: &[u8]) -> bool {
    let line = line.trim_ascii_end();
    let mut own_lines = failure.lines().map(|own| own.trim_ascii_end().as_bytes());
    own_lines.any(|own| if own.is_empty() { line.is_empty() } else { line.ends_with(own) })
}
