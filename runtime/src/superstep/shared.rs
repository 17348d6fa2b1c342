//! The first phase of a sync within one host: each rank publishes all its blocks once, and reads
//! what every other has published. So nothing is forwarded, and each rank waits once.
//!
//! A publication holds the agreed values after their length, the digest, the number of blocks, an
//! index of the blocks by destination, and then the blocks. An empty one has no blocks, and all its
//! values are 0.

use bytes::{Buf, BufMut, Bytes};

use super::agreement::{self, AgreedValue};
use super::routing::{BARRIER_TAG, Block, BlockHeader, malformed, mismatch};
use crate::protocol::publishing::LONGEST_PUBLICATION;
use crate::team::publications::{flush, publish, view};
use crate::team::step::Step;
use crate::{Comm, Result};

/// The most bytes of blocks that a rank publishes in one sync. The rest go straight to their ranks.
pub(super) const PUBLISHED_LIMIT: usize = LONGEST_PUBLICATION / 2;

/// A block's destination, and where it starts among the blocks.
type IndexEntry = [u32; 2];

/// Publishes that this rank's superstep is empty, and says whether those of all others turn out to
/// be so in a moment. If not, [`Draft::exchange`] must follow.
#[inline]
pub(super) fn meet_if_all_empty(call: &Comm) -> bool {
    let Some(step) = Step::of(call, 0).filter(|step| step.publish(0..call.size(), [&[], &[]]))
    else {
        return false;
    };
    // SAFETY: every other rank publishes once for all the team.
    let Some(arrivals) = (unsafe { step.wait(0..call.size()) }) else { return false };
    if (0..call.size()).any(|from| from != call.rank() && !arrivals.of(from).is_empty()) {
        return false;
    }
    arrivals.release();
    true
}

/// One rank's publication in the making. It is kept for its allocations.
#[derive(Default)]
pub(super) struct Draft {
    index: Vec<IndexEntry>,
    /// The header of each block of `index`.
    headers: Vec<u8>,
    /// For each block, where its header ends, and its place among the outgoing ones if it is inline.
    parts: Vec<(usize, Option<usize>)>,
    length: usize,
    own_values: Vec<u8>,
}

impl Draft {
    #[inline]
    pub(super) fn clear(&mut self) {
        self.index.clear();
        self.headers.clear();
        self.parts.clear();
        self.length = 0;
    }

    /// The bytes of its blocks.
    pub(super) fn len(&self) -> usize {
        self.length
    }

    /// Adds the block at `place` among the outgoing ones.
    pub(super) fn add(&mut self, header: &BlockHeader, place: usize) {
        let start = self.headers.len();
        header.write(&mut self.headers);
        self.index.push([header.destination, self.length as u32]);
        self.parts.push((self.headers.len(), header.is_inline.then_some(place)));
        let inline = if header.is_inline { header.lengths.iter().sum() } else { 0 };
        self.length += self.headers.len() - start + inline as usize;
    }

    /// Adds this rank's inline blocks to `blocks`. Returns the headers of its others, and whether
    /// all digests are equal.
    pub(super) async fn exchange(
        &mut self,
        call: &Comm,
        (agreed, digest): (&[AgreedValue], u64),
        outgoing: &[(usize, [&[u8]; 3])],
        blocks: &mut Vec<Block>,
    ) -> Result<(Vec<BlockHeader>, bool)> {
        let (own, size) = (call.rank(), call.size());
        self.own_values.clear();
        agreement::encode(agreed, &mut self.own_values);
        self.index.sort_unstable();
        let length = 1 + self.own_values.len() + 8 + 4 + size_of_val(&self.index[..]) + self.length;
        publish(call, BARRIER_TAG, 0..size, length, |bytes| self.write(bytes, digest, outgoing))
            .await?;

        let (mut headers, mut are_digests_equal) = (Vec::new(), true);
        for from in (0..size).filter(|&from| from != own) {
            // SAFETY: every other rank publishes once for all the team.
            let view = unsafe { view(call, from, BARRIER_TAG) }.await?;
            let theirs =
                Publication::read(&view, agreed.len()).ok_or_else(|| malformed(call, from))?;
            if theirs.agreed != self.own_values {
                agreement::check(agreed, theirs.agreed, call.job_rank(own), call.job_rank(from))
                    .map_err(|cause| mismatch(call, cause))?;
            }
            are_digests_equal &= theirs.digest == digest;
            let Some(block) = theirs.block_for(own) else { continue };
            let (header, start, length) =
                BlockHeader::read(block, size).ok_or_else(|| malformed(call, from))?;
            if header.is_inline {
                let mut bytes = Bytes::copy_from_slice(&block[start..start + length]);
                let sections = header.lengths.map(|length| bytes.split_to(length as usize));
                blocks.push(Block { source: from, sections });
            } else {
                headers.push(header);
            }
        }
        flush(call).await?;
        Ok((headers, are_digests_equal))
    }

    #[inline]
    fn write(&self, mut bytes: &mut [u8], digest: u64, outgoing: &[(usize, [&[u8]; 3])]) {
        bytes.put_u8(self.own_values.len() as u8);
        bytes.put_slice(&self.own_values);
        bytes.put_u64_ne(digest);
        bytes.put_u32_ne(self.index.len() as u32);
        bytes.put_slice(bytemuck::cast_slice(&self.index));
        let mut start = 0;
        for &(end, inline) in &self.parts {
            bytes.put_slice(&self.headers[start..end]);
            start = end;
            for section in inline.map_or([&[][..]; 3], |place| outgoing[place].1) {
                bytes.put_slice(section);
            }
        }
    }
}

/// What another rank has published.
struct Publication<'a> {
    agreed: &'a [u8],
    digest: u64,
    index: &'a [[u8; size_of::<IndexEntry>()]],
    blocks: &'a [u8],
}

impl<'a> Publication<'a> {
    #[inline]
    fn read(mut bytes: &'a [u8], agreed_count: usize) -> Option<Publication<'a>> {
        if bytes.is_empty() {
            let agreed = [0; u8::MAX as usize].get(..agreed_count)?;
            return Some(Publication { agreed, digest: 0, index: &[], blocks: &[] });
        }
        let length = bytes.try_get_u8().ok()?;
        let agreed = bytes.split_off(..length.into())?;
        let (digest, count) = (bytes.try_get_u64_ne().ok()?, bytes.try_get_u32_ne().ok()?);
        let index = bytes.split_off(..count as usize * size_of::<IndexEntry>())?.as_chunks().0;
        Some(Publication { agreed, digest, index, blocks: bytes })
    }

    /// The block for `rank`, and all that follows it.
    #[inline]
    fn block_for(&self, rank: usize) -> Option<&'a [u8]> {
        let entry = |bytes: &[u8; 8]| bytemuck::cast::<_, IndexEntry>(*bytes);
        let place =
            self.index.binary_search_by_key(&rank, |bytes| entry(bytes)[0] as usize).ok()?;
        Some(self.blocks.get(entry(&self.index[place])[1] as usize..).unwrap_or_default())
    }
}
