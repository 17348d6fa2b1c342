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
                && offset < extent
                && extent - offset >= N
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

    /// The payload of the message at `cursor`, if that is like the last one and has `N` bytes.
    #[inline(always)]
    pub fn next_message_quickly<const N: usize>(&self, cursor: &mut Cursor) -> Option<[u8; N]> {
        self.inbox.next_quickly(cursor)
    }
}
