//! Sets of ranks, as people read them.

use std::fmt;

/// The most runs of ranks that are spelt out.
const MOST_RUNS: usize = 12;

/// Ascending ranks, shown as `rank 3` or `ranks 0-2, 5`.
pub(crate) struct RankList(pub(crate) Vec<usize>);

impl fmt::Display for RankList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.len() == 1 { "rank " } else { "ranks " })?;
        let mut shown = 0;
        for run in self.0.chunk_by(|a, b| a + 1 == *b).take(MOST_RUNS) {
            write!(f, "{}{}", if shown == 0 { "" } else { ", " }, run[0])?;
            if let [_, .., last] = run {
                write!(f, "-{last}")?;
            }
            shown += run.len();
        }
        if shown < self.0.len() {
            write!(f, " and {} more", self.0.len() - shown)?;
        }
        Ok(())
    }
}
