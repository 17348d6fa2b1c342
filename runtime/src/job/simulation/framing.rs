//! What the simulated network needs to know of the protocol's frames.

use std::io::IoSlice;

use crate::protocol::frame::{Decoder, HEADER, Header, Kind, Piece};
use crate::transport::sim::network::Framing;

pub(super) const FRAMING: Framing = Framing { split: frames, is_last: is_goodbye };

fn frames(slices: &[IoSlice<'_>]) -> Vec<Vec<u8>> {
    split(slices, Vec::with_capacity, Vec::extend_from_slice)
}

/// Copies each frame into what `begin` makes for its length. Writes are taken whole, so each begins
/// and ends with a frame.
pub(super) fn split<T>(
    slices: &[IoSlice<'_>],
    begin: impl Fn(usize) -> T,
    append: impl Fn(&mut T, &[u8]),
) -> Vec<T> {
    let (mut decoder, mut frames) = (Decoder::default(), Vec::new());
    for slice in slices {
        let mut bytes = &slice[..];
        while let Some(piece) = decoder.next(&mut bytes).expect("a rank writes sound frames") {
            match piece {
                Piece::Header(header) => {
                    append(
                        frames.push_mut(begin(HEADER + header.payload as usize)),
                        &header.encode(),
                    );
                }
                Piece::Payload(payload) => {
                    append(frames.last_mut().expect("a header comes first"), payload)
                }
            }
        }
    }
    frames
}

pub(super) fn is_goodbye(slices: &[IoSlice<'_>]) -> bool {
    let first = slices.iter().find_map(|slice| slice.first_chunk());
    first.is_some_and(|header| Header::decode(header).is_ok_and(|h| h.kind == Kind::Goodbye))
}
