//! The token bucket that holds a rank to its pacing.

use std::time::Duration;

use crate::Pacing;

/// Waking a sender for every packet would cost more than sending it, so it is woken this often.
const BURST: f64 = 0.5e-3;
/// How late a sender may wake without losing any of its rate, in seconds.
const DEPTH: f64 = 2e-3;

/// A token bucket of bytes.
pub(crate) struct TokenBucket {
    rate: f64,
    burst: f64,
    depth: f64,
    tokens: f64,
    filled_at: Duration,
}

impl TokenBucket {
    /// A bucket whose first packet is due in slot `first_slot` of the cycle, if there is a limit.
    pub(crate) fn new(pacing: &Pacing, now: Duration, first_slot: u32) -> Option<TokenBucket> {
        let rate = pacing.rate()?;
        let burst = (pacing.packet_size.max(1) as f64).max(rate * BURST);
        let delay = pacing.slot_size.as_secs_f64() * f64::from(first_slot % pacing.slots.max(1));
        Some(TokenBucket {
            rate,
            burst,
            depth: burst + rate * DEPTH,
            tokens: -delay * rate,
            filled_at: now,
        })
    }

    /// How many of `wanted` bytes may go now: all, at least a burst, or none.
    pub(crate) fn allowance(&mut self, wanted: usize, now: Duration) -> usize {
        let earned = now.saturating_sub(self.filled_at).as_secs_f64() * self.rate;
        self.tokens = (self.tokens + earned).min(self.depth);
        self.filled_at = now;
        if self.tokens < self.burst.min(wanted as f64) {
            0
        } else {
            wanted.min(self.tokens as usize)
        }
    }

    pub(crate) fn spend(&mut self, bytes: usize) {
        self.tokens -= bytes as f64;
    }

    /// The time until some of `wanted` bytes may go.
    pub(crate) fn delay(&self, wanted: usize) -> Duration {
        let missing = (self.burst.min(wanted as f64) - self.tokens).max(0.0);
        Duration::try_from_secs_f64(missing / self.rate)
            .unwrap_or(Duration::MAX)
            .saturating_add(Duration::from_nanos(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_that_wakes_late_still_gets_its_rate() {
        let pacing = Pacing { slots: 4, slot_size: Duration::from_micros(40), ..Pacing::default() };
        for lateness in [0, 300, 1900] {
            let (mut now, mut left) = (Duration::ZERO, 9_125_000);
            let mut bucket = TokenBucket::new(&pacing, now, 3).unwrap();
            while left > 0 {
                now += bucket.delay(left) + Duration::from_micros(lateness);
                let sent = bucket.allowance(left, now);
                bucket.spend(sent);
                left -= sent;
            }
            assert!((1.0..1.01).contains(&now.as_secs_f64()), "{now:?}");
        }
    }
}
