//! All that the page shows, in memory that does not grow with the job's length.

use anyhow::{Result, ensure};

use super::bins::Bins;
use super::steps::{BspModel, Steps};
use super::trace::{Category, TraceEvent};

/// With more ranks than this, neighbours share a row of each chart.
const MOST_ROWS: usize = 64;
const MOST_RANKS: usize = 1 << 20;
/// With more slices than this, the timeline shows shares of time instead.
const MOST_SLICES: usize = 4000;
/// Microseconds: about thirty years.
const LATEST: f64 = 1e15;

pub const BINS: usize = 480;

#[derive(Default)]
pub struct Summary {
    pub ranks: usize,
    pub simulated: bool,
    pub rows: Vec<RankRow>,
    /// The events of every rank's main track, up to `MOST_SLICES`.
    pub slices: Vec<TraceEvent>,
    pub is_condensed: bool,
    pub end: f64,
    pub steps: Steps,
    pub model: BspModel,
    pub failure: Option<String>,
}

/// One rank, or a few neighbours added up. Times are microseconds.
#[derive(Clone, Default)]
pub struct RankRow {
    pub host: String,
    pub computing: Bins<f64, BINS>,
    pub waiting: Bins<f64, BINS>,
    /// Bytes sent to each row.
    pub sent: Vec<f64>,
}

impl Summary {
    pub fn ranks_per_row(&self) -> usize {
        self.ranks.div_ceil(MOST_ROWS)
    }

    /// The ranks of a row.
    pub fn ranks_of(&self, row: usize) -> std::ops::Range<usize> {
        row * self.ranks_per_row()..((row + 1) * self.ranks_per_row()).min(self.ranks)
    }

    pub fn add(&mut self, event: TraceEvent) -> Result<()> {
        if event.cat == Category::Rank && self.ranks == 0 {
            self.ranks = event.args.ranks;
            ensure!((1..=MOST_RANKS).contains(&self.ranks), "a job of {} ranks", self.ranks);
            let rows = self.ranks.div_ceil(self.ranks_per_row());
            self.rows = vec![RankRow { sent: vec![0.0; rows], ..RankRow::default() }; rows];
        }
        match event.cat {
            Category::Other => {}
            Category::Failure => self.failure = Some(event.args.error),
            Category::Machine => {
                self.model = BspModel { l: event.args.l_us, g: event.args.g_us_per_byte };
            }
            Category::Rank => {
                let row = self.row_of(event.pid)?;
                self.rows[row].host = event.args.host;
                self.simulated = event.args.simulated;
            }
            Category::Traffic => {
                for (peer, bytes) in event.args.bytes_to {
                    let (from, to) = (self.row_of(event.pid)?, self.row_of(peer)?);
                    self.rows[from].sent[to] += bytes;
                }
            }
            Category::Compute | Category::Wait | Category::Superstep | Category::Collective => {
                self.add_slice(event)?;
            }
        }
        Ok(())
    }

    fn add_slice(&mut self, mut event: TraceEvent) -> Result<()> {
        if !event.args.site.is_empty() {
            event.name = format!("{} at {}", event.name, event.args.site);
        }
        let (start, end) = (event.ts, event.ts + event.dur);
        ensure!(0.0 <= start && start <= end && end < LATEST, "an event from {start} to {end} µs");
        self.end = self.end.max(end);
        match event.cat {
            Category::Compute => self.steps.add_computation(&event),
            Category::Wait => self.steps.add_wait(&event),
            _ if event.args.unfinished => {}
            _ => self.steps.add(&event),
        }
        if event.tid != 0 {
            return Ok(());
        }
        let row = self.row_of(event.pid)?;
        match event.cat {
            Category::Compute => self.rows[row].computing.cover(start, end),
            _ => self.rows[row].waiting.cover(start, end),
        }
        self.is_condensed |= self.slices.len() == MOST_SLICES || self.ranks_per_row() > 1;
        if !self.is_condensed {
            self.slices.push(event);
        }
        Ok(())
    }

    fn row_of(&self, rank: usize) -> Result<usize> {
        ensure!(rank < self.ranks, "rank {rank} is not among the job's {}", self.ranks);
        Ok(rank / self.ranks_per_row())
    }

    /// Ends the reading, and gives all rows the same bins.
    pub fn close(&mut self) -> Result<()> {
        ensure!(self.ranks > 0, "it is empty: no rank joined the job");
        self.steps.close(self.ranks);
        for row in &mut self.rows {
            row.computing.reach(self.end);
            row.waiting.reach(self.end);
        }
        Ok(())
    }
}
