//! The seconds that messages take between two ranks.

/// The most that the kernel passes on in one piece.
const SEGMENT: f64 = 65536.0;

/// The path between two ranks. Fields without a comment are those of
/// [`ModelParameters`](super::ModelParameters).
#[derive(Clone, Copy)]
pub(crate) struct LinkModel {
    /// The seconds until an empty message has been received.
    pub latency: f64,
    /// The seconds that a byte occupies the wire, given who shares it.
    pub(super) byte: f64,
    pub(super) framing: f64,
    pub(super) overhead: f64,
    pub(super) copy: f64,
    /// The seconds that a receiver computes for each message, while the wire carries the next.
    pub(super) work: f64,
    /// The longest message that need not wait for its receiver's answer.
    pub(super) credit: f64,
}

impl LinkModel {
    /// The same link, when each message is combined in this many seconds.
    pub fn with_work(self, work: f64) -> LinkModel {
        LinkModel { work, ..self }
    }

    pub(super) fn wire_time(&self, bytes: f64) -> f64 {
        self.byte * (bytes + self.framing)
    }

    /// Until the first byte of a message has arrived.
    fn start_time(&self, bytes: f64) -> f64 {
        if bytes > self.credit { 3.0 * self.latency } else { self.latency }
    }

    /// How long a message occupies a rank that only sends, or only receives.
    pub fn send_time(&self, bytes: f64) -> f64 {
        self.wire_time(bytes).max((self.overhead + self.copy * bytes) / 2.0 + self.work)
    }

    /// How long it occupies a rank to send one message and receive another.
    pub fn forward_time(&self, bytes: f64) -> f64 {
        self.wire_time(bytes).max(self.overhead + self.copy * bytes + self.work)
    }

    /// The least time for each message of a long series to one rank, given that credit takes a round
    /// trip to come back.
    pub fn credit_time(&self, bytes: f64) -> f64 {
        2.0 * self.latency * (bytes / self.credit).min(1.0)
    }

    /// From the start of a send to the end of its receive: α + βm.
    pub fn hop_time(&self, bytes: f64) -> f64 {
        // Past the first segment, the sender and the receiver copy at the same time.
        let copies = self.copy * (bytes + bytes.min(SEGMENT)) / 2.0;
        self.start_time(bytes) + self.wire_time(bytes).max(copies) + self.work
    }

    /// Until one rank's `count` messages, to or from others, have all arrived: α + count · βm.
    pub fn fan_out_time(&self, count: f64, bytes: f64) -> f64 {
        (count - 1.0) * self.send_time(bytes) + self.hop_time(bytes)
    }

    /// A round in which every rank sends and receives `count` messages: α + count · βm.
    pub fn round_time(&self, count: f64, bytes: f64) -> f64 {
        (count - 1.0) * self.forward_time(bytes)
            + self.start_time(bytes)
            + self.wire_time(bytes).max(self.copy * bytes)
            + self.work
    }

    /// The same with only `window` messages under way at a time, one behind another.
    pub fn windowed_round_time(&self, count: f64, window: f64, bytes: f64) -> f64 {
        let turns = (count / window).ceil();
        let behind = count - (turns - 1.0) * window - 1.0;
        let waiting = turns * self.round_time(1.0, bytes) + behind * self.forward_time(bytes);
        if count > 0.0 { self.round_time(count, bytes).max(waiting) } else { 0.0 }
    }
}
