//! The memory of a rank's links, kept from one message to the next.

/// The bytes of the one buffer through which a rank reads short frames.
pub(super) const READ_BUFFER: usize = 16 << 10;
/// The most bytes that are kept for messages which arrive before their receives.
const KEPT: usize = 256 << 10;
/// What keeping a buffer costs beyond its capacity.
const OVERHEAD: usize = 64;

pub(super) struct BufferPool {
    pub(super) read: Vec<u8>,
    /// For the outbox of whichever link is full next.
    pub(super) write: Vec<u8>,
    /// For the next piece of a scattered message.
    pub(super) packing: Vec<u8>,
    idle: Vec<Vec<u8>>,
    idle_bytes: usize,
}

impl BufferPool {
    pub(super) fn new() -> BufferPool {
        BufferPool {
            read: vec![0; READ_BUFFER],
            write: Vec::new(),
            packing: Vec::new(),
            idle: Vec::new(),
            idle_bytes: 0,
        }
    }

    /// An empty buffer with room for `length` bytes, and not much more.
    pub(super) fn take(&mut self, length: usize) -> Vec<u8> {
        let Some(mut buffer) = self.idle.pop() else { return Vec::with_capacity(length) };
        self.idle_bytes -= buffer.capacity() + OVERHEAD;
        if !(length..=2 * length + OVERHEAD).contains(&buffer.capacity()) {
            return Vec::with_capacity(length);
        }
        buffer.clear();
        buffer
    }

    #[inline]
    pub(super) fn give(&mut self, buffer: Vec<u8>) {
        let bytes = self.idle_bytes + buffer.capacity() + OVERHEAD;
        if buffer.capacity() > 0 && bytes <= KEPT {
            self.idle_bytes = bytes;
            self.idle.push(buffer);
        }
    }
}
