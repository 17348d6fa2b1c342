//! The primitives of bulk synchronous message passing. A message is its tag, then its payload.

use std::ffi::{c_int, c_void};

use superstep_runtime::raw::{Cursor, Supersteps};

use crate::arguments::{Aligned, bytes, bytes_mut, present, process, size, write_output};
use crate::process::{in_section, try_fast_path};
use crate::section::Section;

/// BSPlib has one queue. This is the engine's number for it.
const MESSAGES: u32 = 0;

#[derive(Default)]
pub struct TagSize {
    /// Of the messages sent in this superstep.
    current: usize,
    pub next: usize,
    /// The calls of `bsp_set_tagsize` in this superstep.
    pub calls: u64,
    /// A checksum of the sizes of all those calls but the last.
    pub superseded: u64,
}

impl TagSize {
    fn set(&mut self, size: usize) -> usize {
        if self.calls > 0 {
            self.superseded =
                self.superseded.wrapping_mul(1 << 31 | 1).wrapping_add(self.next as u64);
        }
        self.calls += 1;
        std::mem::replace(&mut self.next, size)
    }

    /// Begins the next superstep, and returns the size of the last one's tags.
    pub fn advance(&mut self) -> usize {
        self.calls = 0;
        self.superseded = 0;
        std::mem::replace(&mut self.current, self.next)
    }
}

/// What remains of the messages that the last sync delivered. They stay in the engine.
#[derive(Default)]
pub struct MessageQueue {
    /// `None` once the queue has been dropped.
    cursor: Option<Cursor>,
    tag_size: usize,
    /// The messages and payload bytes that remain, once they have been asked for.
    totals: Option<(usize, usize)>,
    /// Room for aligned copies of all that remained at the first `bsp_hpmove`, and how much is used.
    aligned_copies: Option<(Aligned, usize)>,
    /// Tagless messages of one word that follow the cursor, and how many of them have been moved.
    /// They are the engine's, and last only as long as this queue.
    words: &'static [[u8; 8]],
    words_moved: usize,
}

impl MessageQueue {
    pub fn with_tags_of(tag_size: usize) -> MessageQueue {
        MessageQueue { cursor: Some(Cursor::default()), tag_size, ..MessageQueue::default() }
    }

    /// The tag and the payload at `cursor`, which moves past them.
    #[inline]
    fn read<'a>(
        &self,
        steps: &'a Supersteps,
        cursor: &mut Option<Cursor>,
    ) -> Option<TagAndPayload<'a>> {
        let (_, _, message) = steps.next_message(cursor.as_mut()?)?;
        Some(message.split_at(self.tag_size))
    }

    fn remaining<'a>(&self, steps: &'a Supersteps) -> impl Iterator<Item = TagAndPayload<'a>> {
        let mut cursor = self.cursor;
        std::iter::from_fn(move || self.read(steps, &mut cursor))
    }

    #[inline]
    fn take<'a>(&mut self, steps: &'a Supersteps) -> Option<TagAndPayload<'a>> {
        let mut cursor = self.cursor;
        let (tag, payload) = self.read(steps, &mut cursor)?;
        self.cursor = cursor;
        self.subtract_from_totals(1, payload.len());
        Some((tag, payload))
    }

    /// After a tagless message of one word, lets `take_word` have the rest of its run.
    fn enter_fast_path(&mut self, steps: &Supersteps) {
        let run = self.cursor.as_ref().map_or(&[][..], |cursor| steps.rest_of_run(cursor));
        // SAFETY: messages stay where they are until the next sync, which replaces this queue.
        self.words = unsafe { &*std::ptr::from_ref(run.as_chunks().0) };
    }

    #[inline(always)]
    fn take_word(&mut self) -> Option<[u8; 8]> {
        let word = *self.words.get(self.words_moved)?;
        self.words_moved += 1;
        Some(word)
    }

    /// Accounts for what `take_word` has taken. Every other use of the queue starts with this.
    #[inline]
    fn leave_fast_path(&mut self) -> &mut MessageQueue {
        let moved = std::mem::take(&mut self.words_moved);
        self.words = &[];
        if let Some(cursor) = &mut self.cursor {
            cursor.skip(moved);
        }
        self.subtract_from_totals(moved, 8 * moved);
        self
    }

    #[inline]
    fn subtract_from_totals(&mut self, messages: usize, length: usize) {
        if let Some((count, bytes)) = &mut self.totals {
            *count -= messages;
            *bytes -= length;
        }
    }

    fn totals(&mut self, steps: &Supersteps) -> (usize, usize) {
        if let Some(totals) = self.totals {
            return totals;
        }
        let (mut messages, mut bytes) = (0, 0);
        if let Some(mut cursor) = self.cursor {
            while let Some((_, _, message)) = steps.next_message(&mut cursor) {
                let more = steps.rest_of_run(&cursor).len().checked_div(message.len()).unwrap_or(0);
                cursor.skip(more);
                messages += 1 + more;
                bytes += (1 + more) * (message.len() - self.tag_size);
            }
        }
        *self.totals.insert((messages, bytes))
    }

    /// Takes a message, and returns its payload's length and copies of its parts.
    fn take_aligned(&mut self, steps: &Supersteps) -> Option<(usize, [*mut u8; 2])> {
        let padded = |part: &[u8]| part.len().next_multiple_of(Aligned::ALIGNMENT);
        if self.aligned_copies.is_none() {
            let room = self.remaining(steps).map(|(tag, payload)| padded(tag) + padded(payload));
            self.aligned_copies = Some((Aligned::zeroed(room.sum()), 0));
        }
        let (tag, payload) = self.take(steps)?;
        let (room, used) = self.aligned_copies.as_mut()?;
        let copies = [tag, payload].map(|part| {
            let copy = room.start().wrapping_add(*used);
            *used += padded(part);
            // SAFETY: the room was counted with this part in it.
            unsafe { copy.copy_from_nonoverlapping(part.as_ptr(), part.len()) };
            copy
        });
        Some((payload.len(), copies))
    }
}

type TagAndPayload<'a> = (&'a [u8], &'a [u8]);

#[unsafe(no_mangle)]
unsafe extern "C" fn bsp_set_tagsize(tag_nbytes: *mut c_int) {
    in_section("bsp_set_tagsize", |section| {
        present("tag_nbytes", tag_nbytes, 1)?;
        // SAFETY: it is not NULL.
        let wanted = size("*tag_nbytes", unsafe { tag_nbytes.read_unaligned() })?;
        // SAFETY: it is valid.
        unsafe { write_output(tag_nbytes, section.tag_size.set(wanted) as c_int) };
        Ok(())
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bsp_send(
    pid: c_int,
    tag: *const c_void,
    payload: *const c_void,
    nbytes: c_int,
) {
    let is_sent = try_fast_path(
        #[inline(always)]
        |Section { steps, tag_size, .. }| {
            // SAFETY: `payload` is valid for `nbytes`.
            nbytes == 8
                && tag_size.current == 0
                && !payload.is_null()
                && steps.try_enqueue::<8>(pid as usize, MESSAGES, unsafe { *payload.cast() })
        },
    );
    if !is_sent {
        // SAFETY: the promises are the same.
        unsafe { send(pid, tag, payload, nbytes) }
    }
}

/// The general `bsp_send`, kept apart so that the fast path saves no registers.
///
/// # Safety
/// As for `bsp_send`.
#[inline(never)]
unsafe extern "C" fn send(pid: c_int, tag: *const c_void, payload: *const c_void, nbytes: c_int) {
    in_section("bsp_send", |section| {
        let (to, length) = (process("pid", pid, section.team.size())?, size("nbytes", nbytes)?);
        // SAFETY: both are valid during the call.
        let parts = unsafe {
            [bytes("tag", tag, section.tag_size.current)?, bytes("payload", payload, length)?]
        };
        section.steps.enqueue("bsp_send", to, MESSAGES, &parts);
        Ok(())
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bsp_qsize(nmessages: *mut c_int, accum_nbytes: *mut c_int) {
    in_section("bsp_qsize", |section| {
        let (count, bytes) = section.queue.leave_fast_path().totals(&section.steps);
        for (output, total, unit) in
            [(nmessages, count, "messages"), (accum_nbytes, bytes, "bytes")]
        {
            if total > c_int::MAX as usize && !output.is_null() {
                return Err(format!("the queue holds {total} {unit}, too many for an int").into());
            }
            // SAFETY: it is valid or NULL.
            unsafe { write_output(output, total as c_int) };
        }
        Ok(())
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bsp_get_tag(status: *mut c_int, tag: *mut c_void) {
    in_section("bsp_get_tag", |section| {
        present("status", status, 1)?;
        let first = section.queue.leave_fast_path().remaining(&section.steps).next();
        if let Some((first_tag, _)) = first {
            // SAFETY: `tag` has room for a tag.
            unsafe { bytes_mut("tag", tag, first_tag.len())? }.copy_from_slice(first_tag);
        }
        // SAFETY: it is valid.
        unsafe { write_output(status, first.map_or(-1, |(_, payload)| payload.len() as c_int)) };
        Ok(())
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bsp_move(payload: *mut c_void, reception_nbytes: c_int) {
    let is_moved = try_fast_path(
        #[inline(always)]
        |Section { queue, .. }| {
            if reception_nbytes < 8 || payload.is_null() {
                return false;
            }
            let Some(word) = queue.take_word() else { return false };
            // SAFETY: `payload` has room for `reception_nbytes`.
            unsafe { write_output(payload.cast(), word) };
            true
        },
    );
    if !is_moved {
        // SAFETY: the promises are the same.
        unsafe { move_any(payload, reception_nbytes) }
    }
}

/// # Safety
/// As for `bsp_move`.
#[inline(never)]
unsafe extern "C" fn move_any(payload: *mut c_void, reception_nbytes: c_int) {
    in_section("bsp_move", |section| {
        let room = size("reception_nbytes", reception_nbytes)?;
        let Section { steps, queue, .. } = section;
        let (tag, first) = queue.leave_fast_path().take(steps).ok_or("the queue is empty")?;
        if (tag.len(), first.len()) == (0, 8) {
            queue.enter_fast_path(steps);
        }
        let kept = &first[..room.min(first.len())];
        // SAFETY: `payload` has room for `reception_nbytes`.
        unsafe { bytes_mut("payload", payload, kept.len())? }.copy_from_slice(kept);
        Ok(())
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bsp_hpmove(tag: *mut *mut u8, payload: *mut *mut u8) -> c_int {
    in_section("bsp_hpmove", |section| {
        let Some((length, copies)) = section.queue.leave_fast_path().take_aligned(&section.steps)
        else {
            return Ok(-1);
        };
        present("tag", tag, section.queue.tag_size)?;
        present("payload", payload, length)?;
        // SAFETY: each is valid or NULL.
        unsafe {
            write_output(tag, copies[0]);
            write_output(payload, copies[1]);
        }
        Ok(length as c_int)
    })
}
