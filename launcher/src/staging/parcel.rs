//! A parcel's files as one run of bytes, cut into chunks. So small files cost no more than their bytes.

use std::io::{self, Read};
use std::ops::Range;

use bytes::Bytes;
use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};

use super::Catalog;
use crate::wire::CHUNK_SIZE;

// A chunk's first byte.
const PLAIN: u8 = 0;
const DEFLATED: u8 = 1;

/// Code is compressed once and sent to many hosts. The slowest level gains only 5% more on it.
pub(crate) const COMPRESSION: Compression = Compression::new(6);

/// Where a parcel's bytes come from.
pub(crate) struct ParcelSource {
    /// Each file's index in the catalog, and its place in the parcel.
    files: Vec<(usize, Range<u64>)>,
    pub length: u64,
}

impl ParcelSource {
    pub(super) fn new(indices: &[usize], catalog: &Catalog) -> ParcelSource {
        let mut length = 0;
        let place = |&index: &usize| {
            let start = length;
            length += catalog.files()[index].length;
            (index, start..length)
        };
        ParcelSource { files: indices.iter().map(place).collect(), length }
    }

    /// The bytes from the start of chunk `number` to the end of the parcel.
    pub fn bytes_from(&self, number: u64) -> u64 {
        self.length.saturating_sub(number.saturating_mul(CHUNK_SIZE))
    }

    pub fn chunk(&self, number: u64, catalog: &Catalog) -> io::Result<Bytes> {
        let start = self.length - self.bytes_from(number);
        let end = self.length.min(start + CHUNK_SIZE);
        let mut chunk = vec![PLAIN; 1 + (end - start) as usize];
        let mut has_code = false;
        let first = self.files.partition_point(|(_, place)| place.end <= start);
        for (index, place) in self.files[first..].iter().take_while(|file| file.1.start < end) {
            let (from, to) = (place.start.max(start), place.end.min(end));
            let file = &catalog.files()[*index];
            let part = &mut chunk[1..][(from - start) as usize..(to - start) as usize];
            file.read_at(part, from - place.start)?;
            has_code |= file.is_code;
        }
        if has_code {
            let mut deflated = vec![DEFLATED];
            DeflateEncoder::new(&chunk[1..], COMPRESSION).read_to_end(&mut deflated)?;
            chunk = std::cmp::min_by_key(chunk, deflated, Vec::len);
        }
        Ok(chunk.into())
    }
}

/// The bytes of the files that a chunk holds.
pub(crate) fn unpack(chunk: Bytes) -> io::Result<Bytes> {
    match chunk.first() {
        Some(&PLAIN) => Ok(chunk.slice(1..)),
        Some(&DEFLATED) => {
            let mut bytes = Vec::with_capacity(CHUNK_SIZE as usize);
            DeflateDecoder::new(&chunk[1..]).take(CHUNK_SIZE).read_to_end(&mut bytes)?;
            Ok(bytes.into())
        }
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

/// Ascending indices as runs.
pub(crate) fn runs(indices: &[usize]) -> Vec<Range<usize>> {
    indices.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect()
}
