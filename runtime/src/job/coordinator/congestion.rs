//! What the ranks' heartbeats show of the load on the network.

use std::collections::HashMap;
use std::time::Duration;

use crate::job::protocol::LinkReport;

/// A host that moves this many bytes within [`BUSY_WINDOW`] may be starving one of its links.
const BUSY_BYTES: u64 = 16 << 10;
const BUSY_WINDOW: Duration = Duration::from_secs(1);
/// Round trips are rounded up to this many milliseconds, so that the job's rarely changes.
const ROUND_TRIP_STEP: u64 = 250;
/// TCP's longest retransmission timeout, beyond which a round trip cannot be measured.
const LONGEST_ROUND_TRIP: Duration = Duration::from_secs(120);

/// Times are on the coordinator's clock, and zero for what has never happened.
#[derive(Default)]
pub(super) struct Congestion {
    hosts: HashMap<usize, HostLoad>,
    /// The slow round trips that were reported lately, each with the time of its last report.
    round_trips: HashMap<Duration, Duration>,
}

#[derive(Default)]
struct HostLoad {
    window_start: Duration,
    bytes_in_window: u64,
    busy_at: Duration,
    data_arrived_at: Duration,
}

impl Congestion {
    /// Takes the report of a rank on `host`.
    pub(super) fn observe(&mut self, now: Duration, host: usize, report: &LinkReport) {
        let load = self.hosts.entry(host).or_default();
        if now - load.window_start > BUSY_WINDOW {
            load.window_start = now;
            load.bytes_in_window = 0;
        }
        load.bytes_in_window = load.bytes_in_window.saturating_add(report.bytes);
        let is_slow = !report.round_trip.is_zero();
        if is_slow || load.bytes_in_window >= BUSY_BYTES {
            load.busy_at = now;
        }
        if is_slow {
            let millis = report.round_trip.min(LONGEST_ROUND_TRIP).as_millis() as u64;
            let rounded = Duration::from_millis(millis.next_multiple_of(ROUND_TRIP_STEP));
            self.round_trips.insert(rounded, now);
        }
    }

    /// Another host has received data from `host`.
    pub(super) fn note_data_from(&mut self, now: Duration, host: usize) {
        self.hosts.entry(host).or_default().data_arrived_at = now;
    }

    /// Forgets each round trip once a silence that began with its last report would have timed out.
    pub(super) fn expire(&mut self, now: Duration, host_timeout: Duration) {
        self.round_trips.retain(|&round_trip, &mut at| now - at < host_timeout + 2 * round_trip);
    }

    /// The round-trip time of the job's slowest link; zero if none is slow.
    pub(super) fn round_trip(&self) -> Duration {
        self.round_trips.keys().max().copied().unwrap_or_default()
    }

    /// When either of two hosts was last busy.
    pub(super) fn busy_at(&self, hosts: [usize; 2]) -> Duration {
        let loads = hosts.iter().filter_map(|host| self.hosts.get(host));
        loads.map(|load| load.busy_at).max().unwrap_or_default()
    }

    /// When another host last received data from `host`.
    pub(super) fn data_arrived_at(&self, host: usize) -> Duration {
        self.hosts.get(&host).map_or(Duration::ZERO, |load| load.data_arrived_at)
    }
}
