//! Finds a link's sustained rate from a few timed transfers.
//!
//! A shaped link lets a burst through at once, and TCP starts slowly. So transfers grow until one
//! is long enough to time. That one empties the token bucket and is discarded, so those that
//! follow it at once run at the sustained rate.

use superstep_runtime::raw::sorting;

const SMALLEST: usize = 16 << 10;
pub(super) const LARGEST: usize = 4 << 20;

/// The seconds that a transfer should last, against the jitter of scheduling.
const LEAST_SECONDS: f64 = 2e-3;
const MOST_SAMPLES: usize = 5;

/// The sizes to send, and the rate that their times show.
pub(super) struct BandwidthProbe {
    /// The seconds that a transfer of nothing takes.
    empty: f64,
    bytes: usize,
    /// Whether a transfer of this size has emptied the token bucket.
    drained: bool,
    samples: Vec<f64>,
}

impl BandwidthProbe {
    pub fn new(empty: f64) -> BandwidthProbe {
        BandwidthProbe { empty, bytes: SMALLEST, drained: false, samples: Vec::new() }
    }

    /// The bytes of the next transfer, if one is needed.
    pub fn next(&self) -> Option<usize> {
        let is_done = match self.samples[..] {
            [first, second] => first.max(second) <= 1.05 * first.min(second),
            _ => self.samples.len() == MOST_SAMPLES,
        };
        (!is_done).then_some(self.bytes)
    }

    pub fn record(&mut self, seconds: f64) {
        let moving = (seconds - self.empty).max(0.0);
        let enough = LEAST_SECONDS.max(2.0 * self.empty);
        if moving < enough && self.bytes < LARGEST {
            // The transfers before this one were slow for some other reason than the link.
            self.drained = false;
            self.bytes = (4 * self.bytes).min(LARGEST);
            self.samples.clear();
        } else if self.drained {
            self.samples.push(moving / self.bytes as f64);
        } else {
            self.drained = true;
        }
    }

    /// Seconds a byte. Disturbances mostly add time, so the second fastest is nearer the truth
    /// than the median. The fastest may have found the bucket refilled by a stall.
    pub fn beta(mut self) -> f64 {
        sorting::sort_by(&mut self.samples, f64::total_cmp);
        self.samples[1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The β found behind a full token bucket on a 20 Gbit/s line, and the seconds that took.
    fn through_bucket(rate: f64, burst: f64, stalled_transfer: Option<usize>) -> (f64, f64) {
        let (empty, line) = (50e-6, 2.5e9);
        let (mut probe, mut tokens, mut spent) = (BandwidthProbe::new(empty), burst, 0.0);
        for transfer in 0.. {
            let Some(bytes) = probe.next().map(|bytes| bytes as f64) else { break };
            let stall = if stalled_transfer == Some(transfer) { 0.02 } else { 0.0 };
            let moving = (bytes / line).max((bytes - tokens) / rate);
            tokens = (tokens - bytes + (moving + empty + stall) * rate).min(burst);
            spent += moving + empty + stall;
            probe.record(moving + empty + stall);
        }
        (probe.beta(), spent)
    }

    #[test]
    fn a_burst_does_not_pass_for_bandwidth() {
        for rate in [1.25e6, 12.5e6, 125e6, 1.25e9] {
            for burst in [0.0, 16e3, 60e3, 250e3, 1e6, 4e6] {
                let (beta, _) = through_bucket(rate, burst, None);
                assert!((beta * rate - 1.0).abs() < 0.05, "{rate} B/s, burst {burst}: {beta}");
            }
        }
    }

    #[test]
    fn one_stall_changes_nothing() {
        for stalled in 0..5 {
            let (beta, _) = through_bucket(12.5e6, 16e3, Some(stalled));
            assert!((beta * 12.5e6 - 1.0).abs() < 0.05, "stall in transfer {stalled}: {beta}");
        }
    }

    #[test]
    fn a_hundred_megabits_are_measured_in_twenty_milliseconds() {
        assert!(through_bucket(12.5e6, 16e3, None).1 < 0.02);
    }
}
