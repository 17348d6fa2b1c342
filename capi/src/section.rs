//! The parallel part of a program, from `bsp_begin` to `bsp_end`, and how its supersteps end.

use superstep_runtime::raw::{Slot, Supersteps, block_on};
use superstep_runtime::{Comm, Signature};

use crate::failure::PrimitiveError;
use crate::messages::{MessageQueue, TagSize};
use crate::process;
use crate::registrations::{Change, Registrations};

pub struct Section {
    /// Of the processes that began.
    pub steps: Supersteps,
    pub team: Comm,
    /// Of all that were launched, if those are more.
    pub job: Option<Supersteps>,
    pub registrations: Registrations<Slot>,
    pub tag_size: TagSize,
    pub queue: MessageQueue,
}

impl Section {
    pub fn new(job: Supersteps, processes: usize) -> Section {
        let (steps, job) = if processes < job.size() {
            (Supersteps::new(&job.among(&Vec::from_iter(0..processes))), Some(job))
        } else {
            (job, None)
        };
        let (registrations, team) = (Registrations::new(), Comm::clone(&steps));
        let (tag_size, queue) = Default::default();
        Section { steps, team, job, registrations, tag_size, queue }
    }

    /// Ends the superstep, which all processes must do with the same `call`. Returns the old queue,
    /// which holds the copies that `bsp_hpmove` has pointed to.
    pub fn sync(&mut self, call: Signature) -> Result<MessageQueue, PrimitiveError> {
        for change in self.registrations.changes() {
            self.steps.announce(&change.to_bytes());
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
            self.commit_registrations()?;
        }
        Ok(std::mem::replace(&mut self.queue, MessageQueue::with_tags_of(self.tag_size.advance())))
    }

    fn commit_registrations(&mut self) -> Result<(), PrimitiveError> {
        let changes = (0..self.team.size()).flat_map(|pid| {
            let (announced, _) = self.steps.announced_by(pid).as_chunks();
            announced.iter().map(move |&bytes| (pid, Change::from_bytes(bytes)))
        });
        let removed = self.registrations.commit(self.team.size(), changes);
        for slot in removed.map_err(|cause| format!("in bsp_pop_reg, {cause}"))? {
            self.steps.deregister_now(slot);
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn bsp_sync() {
    process::in_section("bsp_sync", |section| section.sync(Signature::new("bsp_sync")));
}
