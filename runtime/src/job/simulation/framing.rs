//! What the simulated network needs to know of the protocol's frames.

use std::io::IoSlice;

use crate::protocol::frame::{Decoder, HEADER, Header, Kind, Piece};
use crate::transport::sim::network::Framing;

pub(super) const FRAMING: Framing = Framing { split: frames, is_last: is_goodbye };

fn frames(slices: &[IoSlice<'_>]) -> Vec<Vec<u8>> {
    split(slices, false, Vec::with_capacity, Vec::extend_from_slice)
}

/// Copies each frame into what `begin` makes for its length. Writes are taken whole, so each begins
/// and ends with a frame.
///
/// With `joins_data`, a run of one message's `Data` frames counts as one. A receive ends only with the
/// last of them, so that wakes a rank less often and at the same time.
pub(super) fn split<T>(
    slices: &[IoSlice<'_>],
    joins_data: bool,
    begin: impl Fn(usize) -> T,
    append: impl Fn(&mut T, &[u8]),
) -> Vec<T> {
    let (mut slices_left, mut slice) = (slices.iter(), &[][..]);
    let copy = |mut length: usize| {
        let mut frame = begin(length);
        while length > 0 {
            while slice.is_empty() {
                slice = slices_left.next().expect("the frame is whole");
            }
            let part;
            (part, slice) = slice.split_at(length.min(slice.len()));
            append(&mut frame, part);
            length -= part.len();
        }
        frame
    };
    lengths(slices, joins_data).into_iter().map(copy).collect()
}

fn lengths(slices: &[IoSlice<'_>], joins_data: bool) -> Vec<usize> {
    let (mut decoder, mut lengths, mut continued) = (Decoder::default(), Vec::new(), None);
    for slice in slices {
        let mut bytes = &slice[..];
        while let Some(piece) = decoder.next(&mut bytes).expect("a rank writes sound frames") {
            let Piece::Header(header) = piece else { continue };
            let length = HEADER + header.payload as usize;
            let message = (joins_data && header.kind == Kind::Data).then_some(header.id);
            match lengths.last_mut() {
                Some(last) if message.is_some() && message == continued => *last += length,
                _ => lengths.push(length),
            }
            continued = message;
        }
    }
    lengths
}

pub(super) fn is_goodbye(slices: &[IoSlice<'_>]) -> bool {
    let first = slices.iter().find_map(|slice| slice.first_chunk());
    first.is_some_and(|header| Header::decode(header).is_ok_and(|h| h.kind == Kind::Goodbye))
}
