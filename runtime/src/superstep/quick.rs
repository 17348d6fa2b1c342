//! Puts and messages of one word, by the thousand. Each call here either does all that the general
//! one would, in a few instructions and with no call of its own, or does nothing and says so.

use super::areas::Slot;
use super::engine::Supersteps;
use super::mail::Cursor;

impl Supersteps {
    /// A put into the area that the last one to the same rank named.
    #[inline(always)]
    pub fn put_quickly<const N: usize>(
        &mut self,
        to: usize,
        slot: Slot,
        offset: usize,
        data: [u8; N],
    ) -> bool {
        self.drafts.existing(to).is_some_and(|draft| {
            let (serial, extent) = draft.checked_area;
            serial == slot.serial
                && offset.checked_add(N).is_some_and(|end| end <= extent)
                && draft.puts.push_quickly(offset, data)
        })
    }

    /// A message like the last one to the same rank.
    #[inline(always)]
    pub fn enqueue_quickly<const N: usize>(
        &mut self,
        to: usize,
        queue: u32,
        payload: [u8; N],
    ) -> bool {
        self.drafts.existing(to).is_some_and(|draft| draft.mail.push_quickly(queue, payload))
    }

    /// The payloads, end to end, of some of the messages that follow `cursor` and have the last
    /// one's source, queue and length.
    pub fn messages_alike(&self, cursor: &Cursor) -> &[u8] {
        self.inbox.alike(cursor)
    }
}
