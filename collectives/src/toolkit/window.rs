//! How many chunks of a pipeline are under way at once.

/// Enough for a rank to send one chunk, receive another and combine a third, with one to spare.
pub(crate) const WINDOW: usize = 4;

/// A rank polls every chunk of its window when any has moved, so a wider one would cost more than
/// longer chunks do.
const WIDEST: usize = 128;

/// The temporary memory of a call: the least that it may use, and the most on any network.
const SCRATCH: (usize, usize) = (4 << 20, 256 << 20);

/// The bytes that a link carries during one latency: α/β. It is 0 within a host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InFlight(pub usize);

impl InFlight {
    /// The temporary memory that a call may use. Where latency dominates, the quickest algorithms
    /// receive from many ranks at once, and all that they send in a few latencies must have room.
    pub(crate) fn scratch_limit(self) -> usize {
        self.0.saturating_mul(4).clamp(SCRATCH.0, SCRATCH.1)
    }
}

/// What a pipeline asks of its window.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    /// The chunks that keep a link without latency busy.
    chunks: usize,
    /// The latencies for which a chunk stays in the window.
    latencies: usize,
    /// The temporary memory that it holds meanwhile, in chunks.
    scratch: usize,
    /// The ranks to which it goes at once.
    peers: usize,
}

impl Window {
    /// For a pipeline in which no rank waits for an answer to what it has sent.
    pub const ONE_WAY: Window = Window::of(WINDOW);

    pub const fn of(chunks: usize) -> Window {
        Window { chunks, latencies: 0, scratch: 0, peers: 1 }
    }

    /// For chunks that wait for a neighbour at every step. The longest block is `skew` times the
    /// mean, so its later chunks have the ring to themselves, and must fill more of it.
    pub const fn ring(skew: usize) -> Window {
        Window::of(WINDOW * skew).covering(skew)
    }

    /// For chunks that go through rounds, in each of which they are exchanged with `degree − 1` ranks.
    pub const fn rounds(degree: usize) -> Window {
        Window::of(2).covering(1).holding(degree)
    }

    /// For segments in which each of `ranks` exchanges a chunk with every other.
    pub const fn segments(ranks: usize) -> Window {
        Window { peers: ranks, ..Window::of(1).covering(2).holding(ranks) }
    }

    pub const fn covering(self, latencies: usize) -> Window {
        Window { latencies, ..self }
    }

    pub const fn holding(self, scratch: usize) -> Window {
        Window { scratch, ..self }
    }

    /// The number of chunks of this many bytes. Ranks need not agree on it.
    pub fn size(self, chunk: usize, in_flight: InFlight) -> usize {
        let sent = chunk.saturating_mul(self.peers);
        let in_links = self.latencies.saturating_mul(in_flight.0).saturating_add(sent / 2) / sent;
        let wanted = self.chunks.saturating_add(in_links).min(WIDEST.max(self.chunks));
        (in_flight.scratch_limit() / chunk.saturating_mul(self.scratch).max(1)).clamp(1, wanted)
    }
}
