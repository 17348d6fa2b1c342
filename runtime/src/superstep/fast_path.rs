//! Puts and messages of one word, which programs make by the thousand. Each call here either does
//! all that the general one would, in a few instructions and with no call of its own, or does
//! nothing and returns `false`.

use super::areas::Slot;
use super::engine::Supersteps;

impl Supersteps {
    /// A [`put`](Supersteps::put) of up to 8 bytes, if the last one to `to` named the same area.
    #[inline(always)]
    pub fn try_put<const N: usize>(
        &mut self,
        to: usize,
        slot: Slot,
        offset: usize,
        data: [u8; N],
    ) -> bool {
        self.buffers.existing(to).is_some_and(|buffer| {
            let (serial, extent) = buffer.checked_area;
            serial == slot.serial
                && offset.checked_add(N).is_some_and(|end| end <= extent)
                && buffer.puts.try_push_data(offset, data)
        })
    }

    /// An [`enqueue`](Supersteps::enqueue), if the last one to `to` had the same queue and length.
    #[inline(always)]
    pub fn try_enqueue<const N: usize>(&mut self, to: usize, queue: u32, payload: [u8; N]) -> bool {
        self.buffers.existing(to).is_some_and(|buffer| buffer.messages.try_push(queue, payload))
    }
}
