//! What the simulated network needs to know of the protocol's frames.

use std::io::IoSlice;

use crate::protocol::frame::{Decoder, HEADER, Header, Kind, Piece};
use crate::transport::sim::network::Framing;

pub(super) const FRAMING: Framing = Framing { split: frames, is_last: is_goodbye };

/// Writes are taken whole, so each begins and ends with a frame.
fn frames(slices: &[IoSlice<'_>]) -> Vec<Vec<u8>> {
    let (mut decoder, mut frames) = (Decoder::default(), Vec::<Vec<u8>>::new());
    for slice in slices {
        let mut bytes = &slice[..];
        while let Some(piece) = decoder.next(&mut bytes).expect("a rank writes sound frames") {
            match piece {
                Piece::Header(header) => {
                    let mut frame = Vec::with_capacity(HEADER + header.payload as usize);
                    frame.extend_from_slice(&header.encode());
                    frames.push(frame);
                }
                Piece::Payload(payload) => {
                    frames.last_mut().expect("a header comes first").extend_from_slice(payload);
                }
            }
        }
    }
    frames
}

fn is_goodbye(slices: &[IoSlice<'_>]) -> bool {
    let first = slices.iter().find_map(|slice| slice.first_chunk());
    first.is_some_and(|header| Header::decode(header).is_ok_and(|h| h.kind == Kind::Goodbye))
}
