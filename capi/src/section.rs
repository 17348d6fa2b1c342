//! The parallel part of a program, from `bsp_begin` to `bsp_end`, and how its supersteps end.

use superstep_runtime::raw::{Cursor, Slot, Supersteps, block_on};
use superstep_runtime::{Comm, Signature};

use crate::failure::Fault;
use crate::messages::{Queue, TagSize};
use crate::process;
use crate::registrations::{Note, Registrations};

/// The engine's queue for the notes of [`Registrations`]. The program's messages have another.
const NOTES: u32 = 1;

pub struct Section {
    /// Of the processes that began.
    pub steps: Supersteps,
    pub team: Comm,
    /// Of all that were launched, if those are more.
    pub job: Option<Supersteps>,
    pub registrations: Registrations<Slot>,
    pub tag_size: TagSize,
    pub queue: Queue,
}

impl Section {
    pub fn new(job: Supersteps, processes: usize) -> Section {
        let (steps, job) = match processes < job.size() {
            true => (Supersteps::new(&job.among(&Vec::from_iter(0..processes))), Some(job)),
            false => (job, None),
        };
        let (registrations, team) = (Registrations::new(), Comm::clone(&steps));
        let (tag_size, queue) = Default::default();
        Section { steps, team, job, registrations, tag_size, queue }
    }

    /// Ends the superstep, which all processes must do with the same `call`. Returns the old queue,
    /// which holds what `bsp_hpmove` has lent.
    pub fn sync(&mut self, call: Signature) -> Result<Queue, Fault> {
        for note in self.registrations.notes() {
            for to in 0..self.team.size() {
                self.steps.enqueue(to, NOTES, &[&note.to_bytes()]);
            }
        }
        let ((pushes, pops), tags) = (self.registrations.calls(), &self.tag_size);
        let agreed = [
            ("the number of calls of bsp_push_reg", pushes),
            ("the number of calls of bsp_pop_reg", pops),
            ("the number of calls of bsp_set_tagsize", tags.calls),
            ("the size given to bsp_set_tagsize", tags.next as u64),
            ("the checksum of the earlier sizes given to bsp_set_tagsize", tags.superseded),
        ];
        block_on(&self.team, self.steps.sync_as(call, &agreed))?;
        if pushes + pops > 0 {
            self.settle_registrations()?;
        }
        Ok(std::mem::replace(&mut self.queue, Queue::with_tags_of(self.tag_size.advance())))
    }

    fn settle_registrations(&mut self) -> Result<(), Fault> {
        let (mut cursor, mut notes) = (Cursor::default(), Vec::new());
        while let Some((source, queue, bytes)) = self.steps.next_message(&mut cursor) {
            if let (NOTES, Ok(bytes)) = (queue, bytes.try_into()) {
                notes.push((source, Note::from_bytes(bytes)));
            }
        }
        let gone = self.registrations.settle(self.team.size(), &notes);
        let gone = gone.map_err(|cause| Fault::Misuse(format!("in bsp_pop_reg, {cause}")))?;
        gone.into_iter().for_each(|slot| self.steps.forget(slot));
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn bsp_sync() {
    process::in_section("bsp_sync", |section| section.sync(Signature::new("sync")));
}
