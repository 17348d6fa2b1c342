//! The frame format, and a decoder that takes a stream in pieces of any size.

use bytes::{Buf, BufMut};

/// The bytes of a header.
pub(crate) const HEADER: usize = 40;
/// The most payload in one frame. It bounds what a short write makes the sender copy.
pub(crate) const MAX_PAYLOAD: usize = 256 << 10;
/// The longest text of a [`Kind::Describe`] frame.
pub(crate) const MAX_DESCRIPTION: usize = 1024;
/// How many descriptions of calls each direction of a link remembers. A header has four bits for one.
pub(crate) const DESCRIPTIONS: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Opens a message whose bytes are paid for with credit. Any payload is its first bytes.
    Eager = 1,
    /// Opens a message whose bytes wait for a `Grant`, or for credit.
    Announce,
    /// More bytes of message `id`.
    Data,
    /// The announced message `id` has been matched, so its bytes may come.
    Grant,
    /// The bytes of the announced message `id` come now, paid for with credit.
    Charge,
    /// The rest of message `id` will never come, which is the fault of rank `tag`.
    Abandon,
    /// Nothing but the credit that any header can carry.
    #[default]
    Credit,
    /// Fills `slot` with a call's signature: its hash in `total`, its text in the payload.
    Describe,
    /// The sender has finished, so the end of the stream will be no crash.
    Goodbye,
    /// Asks to take back the announced message `id`, unless it has been matched.
    Revoke,
    /// Message `id` of this frame's receiver has been taken back.
    Revoked,
    /// The sender defers its messages from `id` on.
    Deferring,
    /// The sender has no deferred message any more.
    CaughtUp,
    /// Asks for the oldest deferred message in `scope`. The query stands until there is one.
    Query,
    /// No deferred message below `id` is in `scope`.
    NoMatch,
    /// Withdraws all standing queries.
    Unquery,
    /// Asks for `total` more bytes of credit, for good.
    Widen,
    /// Answers that with `total` bytes, which may be fewer or none.
    Widened,
}

/// Which messages a query is about. A frame that opens a message says that the message is the
/// oldest unopened one in its scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Scope {
    /// All messages of the link.
    #[default]
    Link,
    /// Those with the frame's `team` and `call`.
    Channel,
    /// Those that also have its `tag`.
    Tag,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Header {
    pub(crate) kind: Kind,
    pub(crate) scope: Scope,
    /// Which remembered description is the signature of this message's call. Without a call, the
    /// message's [`Element`](super::element::Element).
    pub(crate) slot: u8,
    /// The bytes that follow this header.
    pub(crate) payload: u32,
    /// The message's number on this link.
    pub(crate) id: u32,
    /// Credit that the sender of this frame gives back.
    pub(crate) credit_bytes: u32,
    pub(crate) credit_messages: u16,
    pub(crate) team: u64,
    /// The collective's number in its team, or 0 for a point-to-point message.
    pub(crate) call: u32,
    pub(crate) tag: u32,
    /// The bytes of the whole message.
    pub(crate) total: u64,
}

impl Header {
    #[inline]
    pub(crate) fn new(kind: Kind, id: u32) -> Header {
        Header { kind, id, ..Header::default() }
    }

    #[inline]
    pub(crate) fn encode(&self) -> [u8; HEADER] {
        let mut bytes = [0; HEADER];
        let mut out = &mut bytes[..];
        out.put_slice(&[self.kind as u8, (self.scope as u8) << 4 | self.slot]);
        out.put_u16_le(self.credit_messages);
        out.put_u32_le(self.payload);
        out.put_u32_le(self.id);
        out.put_u32_le(self.credit_bytes);
        out.put_u64_le(self.team);
        out.put_u32_le(self.call);
        out.put_u32_le(self.tag);
        out.put_u64_le(self.total);
        bytes
    }

    #[inline]
    pub(crate) fn decode(bytes: &[u8; HEADER]) -> Result<Header, Malformed> {
        use Kind::*;
        const KINDS: [Kind; 18] = [
            Eager, Announce, Data, Grant, Charge, Abandon, Credit, Describe, Goodbye, Revoke,
            Revoked, Deferring, CaughtUp, Query, NoMatch, Unquery, Widen, Widened,
        ];
        const SCOPES: [Scope; 3] = [Scope::Link, Scope::Channel, Scope::Tag];
        let kind =
            *KINDS.get(usize::from(bytes[0]).wrapping_sub(1)).ok_or("a frame of no known kind")?;
        let mut rest = &bytes[2..];
        let header = Header {
            kind,
            scope: *SCOPES.get(usize::from(bytes[1] >> 4)).ok_or("a frame of no known scope")?,
            slot: bytes[1] % DESCRIPTIONS as u8,
            credit_messages: rest.get_u16_le(),
            payload: rest.get_u32_le(),
            id: rest.get_u32_le(),
            credit_bytes: rest.get_u32_le(),
            team: rest.get_u64_le(),
            call: rest.get_u32_le(),
            tag: rest.get_u32_le(),
            total: rest.get_u64_le(),
        };
        let most = match kind {
            Eager | Data => MAX_PAYLOAD,
            Describe => MAX_DESCRIPTION,
            _ => 0,
        };
        if header.payload as usize > most {
            return Err("a frame that is too long");
        }
        Ok(header)
    }
}

/// What a peer sent that the protocol does not allow.
pub(crate) type Malformed = &'static str;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Piece<'a> {
    Header(Header),
    /// Some of the last header's payload; never empty.
    Payload(&'a [u8]),
}

/// Where one link's stream stands. It keeps no payload, so an idle link holds no buffer.
pub(crate) struct Decoder {
    header: [u8; HEADER],
    filled: usize,
    payload_left: usize,
}

impl Default for Decoder {
    fn default() -> Decoder {
        Decoder { header: [0; HEADER], filled: 0, payload_left: 0 }
    }
}

impl Decoder {
    /// Takes the next piece off `input`. `None` means that all of it is used.
    pub(crate) fn next<'a>(
        &mut self,
        input: &mut &'a [u8],
    ) -> Result<Option<Piece<'a>>, Malformed> {
        if input.is_empty() {
            return Ok(None);
        }
        if self.payload_left > 0 {
            let (payload, rest) = input.split_at(self.payload_left.min(input.len()));
            *input = rest;
            self.payload_left -= payload.len();
            return Ok(Some(Piece::Payload(payload)));
        }
        let taken = (HEADER - self.filled).min(input.len());
        input.copy_to_slice(&mut self.header[self.filled..self.filled + taken]);
        self.filled += taken;
        if self.filled < HEADER {
            return Ok(None);
        }
        self.filled = 0;
        let header = Header::decode(&self.header)?;
        self.payload_left = header.payload as usize;
        Ok(Some(Piece::Header(header)))
    }

    pub(crate) fn is_between_frames(&self) -> bool {
        self.filled == 0 && self.payload_left == 0
    }

    /// The bytes of the current frame that have yet to be read.
    pub(crate) fn payload_left(&self) -> usize {
        self.payload_left
    }

    /// Accounts for payload that was read straight into its destination.
    pub(crate) fn skip(&mut self, bytes: usize) {
        self.payload_left -= bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_decodes_alike_however_it_is_cut() {
        let first = Header {
            payload: 5,
            team: u64::MAX,
            call: 7,
            tag: 9,
            total: 1 << 40,
            ..Header::new(Kind::Eager, 3)
        };
        let second = Header {
            credit_bytes: 77,
            credit_messages: 3,
            scope: Scope::Tag,
            slot: 15,
            ..Header::new(Kind::Goodbye, 0)
        };
        let stream = [&first.encode()[..], b"hello", &second.encode()].concat();
        for step in 1..=stream.len() {
            let (mut decoder, mut headers, mut payload) = (Decoder::default(), vec![], vec![]);
            for mut piece in stream.chunks(step) {
                while let Some(piece) = decoder.next(&mut piece).unwrap() {
                    match piece {
                        Piece::Header(header) => headers.push(header),
                        Piece::Payload(bytes) => payload.extend_from_slice(bytes),
                    }
                }
            }
            assert_eq!((headers, &payload[..]), (vec![first, second], &b"hello"[..]));
        }
    }

    #[test]
    fn lengths_and_kinds_outside_the_protocol_are_refused() {
        let long = Header { payload: MAX_PAYLOAD as u32 + 1, ..Header::new(Kind::Data, 0) };
        let with_payload = Header { payload: 1, ..Header::new(Kind::Grant, 0) };
        for bytes in [long.encode(), with_payload.encode(), [0; HEADER], [200; HEADER]] {
            assert!(Decoder::default().next(&mut &bytes[..]).is_err());
        }
    }
}
