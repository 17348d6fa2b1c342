//! The sending half of a link: whole frames in, a byte stream out.

use std::io::{self, IoSlice};

use super::frame::{HEADER, Header, Kind, MAX_PAYLOAD};
use crate::transport::links::Links;

/// A payload up to this long is copied behind its header, which costs less than a vectored write.
const COPY_LIMIT: usize = 2048;
/// Up to this long, that is done on the stack.
const SHORT: usize = 216;
/// In memory, a payload up to this long is written without asking whether there is room.
const IN_MEMORY: usize = 4096;
const FRAMES_PER_WRITE: usize = 8;
/// The largest spare buffer: one frame, after a vector's doubling.
const SPARE_CAPACITY: usize = 2 * (HEADER + MAX_PAYLOAD);
/// The buffer that a drained outbox may keep.
const IDLE_CAPACITY: usize = 4096;

/// Holds the bytes that a link has not taken yet. They always end at the end of a frame, so a
/// sender that is never polled again cannot stall the link.
#[derive(Default)]
pub(crate) struct Outbox {
    queued: Vec<u8>,
    /// How much of `queued` the link has taken.
    taken: usize,
    /// All the bytes that the link has ever taken.
    written: u64,
    /// The link is full, and an event will say when it has room.
    blocked: bool,
}

impl Outbox {
    #[inline]
    pub(crate) fn written(&self) -> u64 {
        self.written
    }

    /// The position in the stream after everything queued so far.
    #[inline]
    pub(crate) fn end(&self) -> u64 {
        self.written + (self.queued.len() - self.taken) as u64
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.queued.is_empty()
    }

    pub(crate) fn is_blocked(&self) -> bool {
        self.blocked
    }

    pub(crate) fn unblock(&mut self) {
        self.blocked = false;
    }

    pub(crate) fn queue(&mut self, header: Header, payload: &[u8]) {
        self.queued.extend_from_slice(&Header { payload: payload.len() as u32, ..header }.encode());
        self.queued.extend_from_slice(payload);
    }

    pub(crate) fn flush(&mut self, links: &mut Links, peer: usize) -> io::Result<()> {
        if !self.blocked && !self.is_empty() {
            let pending = &self.queued[self.taken..];
            let written = links.write(peer, &[IoSlice::new(pending)])?;
            self.blocked = written < pending.len();
            self.advance(written);
        }
        Ok(())
    }

    /// Sends as much of `payload` as the link takes now, and returns how much is written or queued.
    /// The first frame has `header`, which is queued even if none of the payload is.
    #[inline(always)]
    pub(crate) fn send(
        &mut self,
        links: &mut Links,
        peer: usize,
        header: Header,
        payload: &[u8],
        spare: &mut Vec<u8>,
    ) -> io::Result<usize> {
        if !self.is_empty() || self.blocked {
            return self.send_long(links, peer, header, payload, spare);
        }
        let head = Header { payload: payload.len() as u32, ..header }.encode();
        let written = if payload.len() <= IN_MEMORY && links.is_in_memory(peer) {
            links.write(peer, &[IoSlice::new(&head), IoSlice::new(payload)])?
        } else if payload.len() <= SHORT {
            let mut frame = [0; HEADER + SHORT];
            let frame = &mut frame[..HEADER + payload.len()];
            frame[..HEADER].copy_from_slice(&head);
            frame[HEADER..].copy_from_slice(payload);
            links.write(peer, &[IoSlice::new(frame)])?
        } else {
            return self.send_long(links, peer, header, payload, spare);
        };
        self.written += written as u64;
        if written < HEADER + payload.len() {
            self.queue_rest(&head, payload, written);
        }
        Ok(payload.len())
    }

    /// Keeps what follows the bytes of a frame that the link has `written`.
    #[cold]
    fn queue_rest(&mut self, head: &[u8], tail: &[u8], written: usize) {
        self.blocked = true;
        self.queued.extend_from_slice(head.get(written..).unwrap_or_default());
        self.queued.extend_from_slice(&tail[written.saturating_sub(head.len())..]);
    }

    #[inline(never)]
    fn send_long(
        &mut self,
        links: &mut Links,
        peer: usize,
        header: Header,
        payload: &[u8],
        spare: &mut Vec<u8>,
    ) -> io::Result<usize> {
        if payload.len() <= COPY_LIMIT {
            self.queue(header, payload);
            self.flush(links, peer)?;
            return Ok(payload.len());
        }
        let mut sent = 0;
        while !self.blocked && sent < payload.len() {
            let first = if sent == 0 { header } else { Header::new(Kind::Data, header.id) };
            // A frame that is cut short has to be copied, so none is made longer than the room.
            match links.room(peer, payload.len() - sent) {
                0 => self.blocked = true,
                room => {
                    sent +=
                        self.write_frames(links, peer, first, &payload[sent..][..room], spare)?
                }
            }
        }
        if sent == 0 && header.kind != Kind::Data {
            self.queue(header, &[]);
        }
        Ok(sent)
    }

    /// One vectored write of what is queued and some frames. The rest of a frame cut short is queued.
    fn write_frames(
        &mut self,
        links: &mut Links,
        peer: usize,
        first: Header,
        payload: &[u8],
        spare: &mut Vec<u8>,
    ) -> io::Result<usize> {
        let chunks = || payload.chunks(MAX_PAYLOAD).take(FRAMES_PER_WRITE).enumerate();
        let mut headers = [[0; HEADER]; FRAMES_PER_WRITE];
        for (index, chunk) in chunks() {
            let header = if index == 0 { first } else { Header::new(Kind::Data, first.id) };
            headers[index] = Header { payload: chunk.len() as u32, ..header }.encode();
        }
        let pending = self.queued.len() - self.taken;
        let mut slices = [IoSlice::new(&self.queued[self.taken..]); 1 + 2 * FRAMES_PER_WRITE];
        for (index, chunk) in chunks() {
            slices[1 + 2 * index] = IoSlice::new(&headers[index]);
            slices[2 + 2 * index] = IoSlice::new(chunk);
        }
        let slices = &slices[usize::from(pending == 0)..1 + 2 * chunks().count()];
        let written = links.write(peer, slices)?;
        self.blocked = written < slices.iter().map(|slice| slice.len()).sum();

        self.advance(written.min(pending));
        let mut left = written.saturating_sub(pending);
        self.written += left as u64;
        let mut sent = 0;
        for (index, chunk) in chunks() {
            if left == 0 {
                break;
            }
            let of_header = left.min(HEADER);
            let of_chunk = (left - of_header).min(chunk.len());
            // Nothing older is queued once the link has taken some of this frame.
            if of_chunk < chunk.len() && spare.capacity() > self.queued.capacity() {
                std::mem::swap(&mut self.queued, spare);
            }
            self.queued.extend_from_slice(&headers[index][of_header..]);
            self.queued.extend_from_slice(&chunk[of_chunk..]);
            left -= of_header + of_chunk;
            sent += chunk.len();
        }
        Ok(sent)
    }

    fn advance(&mut self, bytes: usize) {
        self.written += bytes as u64;
        self.taken += bytes;
        // Moving the rest only when it is the smaller part keeps the cost linear.
        if self.taken >= self.queued.len() - self.taken {
            self.queued.drain(..self.taken);
            self.taken = 0;
        }
    }

    /// Gives up a large buffer that is empty, so that an idle link holds little memory. The rank
    /// keeps one as its `spare`, for the next frame that a write cuts short.
    #[inline]
    pub(crate) fn release(&mut self, spare: &mut Vec<u8>) {
        if self.queued.capacity() > IDLE_CAPACITY && self.queued.is_empty() {
            let buffer = std::mem::take(&mut self.queued);
            if (spare.capacity()..=SPARE_CAPACITY).contains(&buffer.capacity()) {
                self.queued = std::mem::replace(spare, buffer);
                self.queued.shrink_to(IDLE_CAPACITY);
            }
        }
    }
}
