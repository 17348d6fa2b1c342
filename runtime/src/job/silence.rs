//! When silence means that the other end is lost, and not that the network is congested.
//!
//! Heartbeats share their links with the job's data. A full queue delays them by its length, and
//! after each loss TCP waits twice as long, so on a slow link they can pause for longer than any
//! fixed timeout while data still flows.

use std::time::Duration;

use super::protocol::{CoordinatorMessage, FromRank, LinkReport, RankMessage, ToRank};

/// No traffic excuses a silence of more than this many timeouts.
const MOST_TIMEOUTS: u32 = 6;

/// Whether a connection that has delivered nothing for `silence` is lost.
///
/// `since_traffic` is the time since other traffic last showed that the connection may only be
/// starved. `round_trip` is that of the job's slowest link.
pub(crate) fn is_lost(
    timeout: Duration,
    silence: Duration,
    since_traffic: Duration,
    round_trip: Duration,
) -> bool {
    let starved = silence.saturating_sub(since_traffic);
    // What was in flight when a link was cut is still reported for a moment, and shows nothing.
    let extension = if starved < timeout / 2 {
        // A heartbeat that is lost in a full queue arrives up to two round trips late.
        2 * round_trip
    } else {
        // TCP's backoff can leave a connection idle for as long again as it was starved.
        round_trip.max(2 * starved)
    };
    silence >= timeout + extension || silence >= MOST_TIMEOUTS * (timeout + round_trip)
}

/// Times the silence of one control connection. It reads no clock, so that its owner can leave out
/// the time for which its own process was stopped.
#[derive(Debug)]
pub struct SilenceTimer {
    timeout: Duration,
    silence: Duration,
    pub(super) since_traffic: Duration,
    pub(super) round_trip: Duration,
}

impl SilenceTimer {
    /// A timer that expires after `timeout` on a network that is not congested.
    pub fn new(timeout: Duration) -> SilenceTimer {
        SilenceTimer {
            timeout,
            silence: Duration::ZERO,
            since_traffic: Duration::MAX,
            round_trip: Duration::ZERO,
        }
    }

    /// Bytes have arrived on the connection.
    pub fn reset(&mut self) {
        self.silence = Duration::ZERO;
    }

    /// Counts `time` as silent, and says whether the other end is now lost.
    pub fn advance(&mut self, time: Duration) -> bool {
        self.silence += time;
        self.since_traffic = self.since_traffic.saturating_add(time);
        is_lost(self.timeout, self.silence, self.since_traffic, self.round_trip)
    }

    /// For a connection to the coordinator: learns of the network from a rank of this host.
    pub fn observe_rank(&mut self, message: &FromRank) {
        if let RankMessage::Heartbeat { links, .. } = &message.0 {
            self.observe_links(links);
        }
    }

    /// For a connection to the coordinator: learns of the network from the coordinator.
    pub fn observe_coordinator(&mut self, message: &ToRank) {
        if let CoordinatorMessage::RoundTrip(round_trip) = message.0 {
            self.round_trip = round_trip;
        }
    }

    pub(super) fn observe_links(&mut self, links: &LinkReport) {
        if links.excuses_coordinator {
            self.since_traffic = Duration::ZERO;
        }
        // The coordinator sees the same report, and will say when it no longer holds.
        self.round_trip = self.round_trip.max(links.round_trip);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which a timeout of 10 s expires, if traffic goes on for `traffic` seconds.
    fn expiry(traffic: u64, round_trip: u64) -> u64 {
        let mut timer = SilenceTimer::new(Duration::from_secs(10));
        let round_trip = Duration::from_secs(round_trip);
        let links = LinkReport { excuses_coordinator: true, round_trip, ..LinkReport::default() };
        let expires = |second: &u64| {
            if *second <= traffic + 1 {
                timer.observe_links(&links);
            }
            timer.advance(Duration::from_secs(1))
        };
        (1..1000).find(expires).unwrap()
    }

    #[test]
    fn only_traffic_that_outlasts_the_cut_extends_the_timeout_and_not_for_ever() {
        assert_eq!([expiry(0, 0), expiry(2, 0)], [10, 10]);
        assert_eq!(expiry(0, 3), 16);
        assert_eq!([expiry(15, 0), expiry(15, 20), expiry(6, 20)], [40, 40, 30]);
        assert_eq!([expiry(900, 0), expiry(900, 5)], [60, 90]);
    }
}
