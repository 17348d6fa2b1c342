//! The parameters of the BSP cost model, and how they are measured.

use std::hint::black_box;

use serde::{Deserialize, Serialize};
use superstep_runtime::raw::{CommInternals, sorting};
use superstep_runtime::{Area, Bsp, Comm, Result};

use super::probe::observe;
use crate::model::{Case, Layout, ModelParameters, Operation};
use crate::table::cheapest;
use crate::tuning::agree;

const WORD: f64 = 8.0;

/// Stands for r where none was measured. Computation takes no simulated time.
const NOMINAL_RATE: f64 = 1e9;

/// Stands for the seconds that one more put costs, where that was not measured.
const NOMINAL_PUT: f64 = 20e-9;

/// A machine's parameters. A word is 8 bytes.
///
/// A superstep in which a rank computes at most `w` flops, and sends or receives at most `h` words
/// in puts of `x` words, takes about `(w + h * g * (1 + n_half / x) + l) / r` seconds. A message of
/// `m` bytes takes about `alpha + m * beta` seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameters {
    /// The flops that a rank computes in a second, while all ranks compute.
    pub r: f64,
    /// The cost in flops of a word, when all ranks exchange long puts.
    pub g: f64,
    /// The cost in flops of an empty superstep.
    pub l: f64,
    /// The words in a put that gets half the rate of long puts.
    pub n_half: f64,
    /// The seconds that an empty message takes one way, between hosts if there are several.
    pub alpha: f64,
    /// The seconds that each further byte takes.
    pub beta: f64,
}

impl Parameters {
    /// What the cost model implies for ranks that compute `r` flops a second.
    pub(crate) fn estimate(model: &ModelParameters, layout: &Layout, r: Option<f64>) -> Parameters {
        let seconds = |operation, bytes| {
            let case = Case::new(operation, bytes);
            cheapest(&case, layout, model).cost(&case, layout, model)
        };
        let (alpha, beta) = match layout.hosts() {
            1 => (model.overhead, model.copy),
            _ => (model.alpha, model.beta),
        };
        let long = 16 << 20;
        let word = WORD * beta.max(seconds(Operation::Alltoall, long) / long as f64);
        let r = r.unwrap_or(NOMINAL_RATE);
        let n_half = if word > 0.0 { NOMINAL_PUT / word } else { 0.0 };
        // Programs divide by it, and even one rank's sync takes time.
        let empty = seconds(Operation::Barrier, 0).max(NOMINAL_PUT);
        Parameters { r, g: word * r, l: empty * r, n_half, alpha, beta }
    }
}

/// Measures all the parameters, alike on all ranks. `comm` must be private to the call.
pub(crate) async fn measure_parameters(comm: &Comm) -> Result<Parameters> {
    let link = observe(comm).await?;
    let r = computing_rate(comm).await?;
    let mut relation = HRelation::new(comm);
    let empty = relation.median_seconds(0, 1).await?;
    // Long enough to dwarf the empty superstep and a token bucket's burst.
    let mut words = 4 << 10;
    while words < relation.most_words && relation.seconds(words, words).await? < 0.02 + 4.0 * empty
    {
        words *= 2;
    }
    let long = (relation.median_seconds(words, words).await? - empty).max(f64::MIN_POSITIVE);
    let single = relation.median_seconds(words, 1).await? - empty;
    Ok(Parameters {
        r,
        g: long / words as f64 * r,
        l: empty * r,
        n_half: (single / long - 1.0).max(0.0),
        alpha: link.alpha,
        beta: link.beta,
    })
}

/// The slowest rank's rate in `y += a * x` on vectors that fit the cache.
async fn computing_rate(comm: &Comm) -> Result<f64> {
    const LENGTH: usize = 1024;
    if comm.roster().simulated {
        return Ok(NOMINAL_RATE);
    }
    let (x, mut y) = (vec![1.0f64; LENGTH], vec![0.0f64; LENGTH]);
    // Ranks that share a core must each get several turns on it.
    let least = 0.05 * comm.roster().ranks_per_core(comm.job_rank(0)).clamp(1.0, 10.0);
    let (start, mut flops) = (comm.time(), 0.0);
    while comm.time() - start < least {
        for _ in 0..16 {
            for (y, x) in y.iter_mut().zip(black_box(&x)) {
                *y += 0.5 * x;
            }
            black_box(&mut y);
            flops += 2.0 * LENGTH as f64;
        }
    }
    let mut flop = [(comm.time() - start) / flops];
    agree::maximum(comm, &mut flop).await?;
    Ok(1.0 / flop[0])
}

/// Supersteps in which each rank sends and receives the same number of words.
struct HRelation<'a> {
    comm: &'a Comm,
    bsp: Bsp,
    area: Area<u64>,
    most_words: usize,
    source: Vec<u64>,
}

impl<'a> HRelation<'a> {
    fn new(comm: &'a Comm) -> HRelation<'a> {
        let most_words = 128 << 10;
        let mut bsp = Bsp::new(comm);
        let area = bsp.register(vec![0; most_words]);
        HRelation { comm, bsp, area, most_words, source: vec![1; most_words] }
    }

    /// The slowest rank's time for `words` words, in puts of at most `put_words`.
    async fn seconds(&mut self, words: usize, put_words: usize) -> Result<f64> {
        let (rank, size) = (self.comm.rank(), self.comm.size());
        let peers = (size - 1).max(1);
        self.bsp.sync().await?;
        let start = self.comm.time();
        for peer in 0..peers {
            let block = words * peer / peers..words * (peer + 1) / peers;
            // Backwards, since the runtime would merge adjacent puts into one.
            for offset in block.clone().step_by(put_words).rev() {
                let put = &self.source[offset..block.end.min(offset + put_words)];
                self.bsp.put((rank + 1 + peer) % size, self.area, offset, put);
            }
        }
        self.bsp.sync().await?;
        let mut seconds = [self.comm.time() - start];
        agree::maximum(self.comm, &mut seconds).await?;
        Ok(seconds[0])
    }

    async fn median_seconds(&mut self, words: usize, put_words: usize) -> Result<f64> {
        let mut times = Vec::new();
        while times.len() < 3 || (times.len() < 51 && times.iter().sum::<f64>() < 0.1) {
            times.push(self.seconds(words, put_words).await?);
        }
        sorting::sort_by(&mut times, f64::total_cmp);
        Ok(times[times.len() / 2])
    }
}
