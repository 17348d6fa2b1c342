//! The seconds that messages take between two ranks.

/// The longest message that builds no queue worth counting.
const UNQUEUED: f64 = 8192.0;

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
    pub(super) interference: f64,
    pub(super) overhead: f64,
    pub(super) copy: f64,
}

impl LinkModel {
    fn wire_time(&self, bytes: f64) -> f64 {
        self.byte * (bytes + self.framing)
    }

    /// While data flows the other way too, whose acknowledgements wait behind a long message.
    fn duplex_wire_time(&self, bytes: f64) -> f64 {
        self.wire_time(bytes + self.interference * (bytes - UNQUEUED).max(0.0))
    }

    /// The same link, when several flows that nothing paces compete for it.
    pub(super) fn congested(self) -> LinkModel {
        LinkModel { byte: self.byte * (1.0 + self.interference), ..self }
    }

    /// How long a message occupies a rank that only sends, or only receives.
    pub fn send_time(&self, bytes: f64) -> f64 {
        self.wire_time(bytes).max((self.overhead + self.copy * bytes) / 2.0)
    }

    /// How long it occupies a rank to send one message and receive another.
    pub fn forward_time(&self, bytes: f64) -> f64 {
        self.duplex_wire_time(bytes).max(self.overhead + self.copy * bytes)
    }

    /// From the start of a send to the end of its receive: α + βm.
    pub fn hop_time(&self, bytes: f64) -> f64 {
        // Past the first segment, the sender and the receiver copy at the same time.
        let copies = self.copy * (bytes + bytes.min(SEGMENT)) / 2.0;
        self.latency + self.wire_time(bytes).max(copies)
    }

    /// Until one rank's `count` messages, to or from others, have all arrived: α + count · βm.
    pub fn fan_out_time(&self, count: f64, bytes: f64) -> f64 {
        (count - 1.0) * self.send_time(bytes) + self.hop_time(bytes)
    }

    /// A round in which every rank sends and receives `count` messages: α + count · βm.
    pub fn round_time(&self, count: f64, bytes: f64) -> f64 {
        (count - 1.0) * self.forward_time(bytes)
            + self.latency
            + self.duplex_wire_time(bytes).max(self.copy * bytes)
    }

    /// The same with only `window` messages under way at a time.
    pub fn windowed_round_time(&self, count: f64, window: f64, bytes: f64) -> f64 {
        let waiting = (count / window).ceil() * self.round_time(1.0, bytes);
        if count > 0.0 { self.round_time(count, bytes).max(waiting) } else { 0.0 }
    }
}
