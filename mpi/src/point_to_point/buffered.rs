//! Buffered sends. The copies are on the heap; the attached buffer only sets how many bytes they may
//! have, so it never fragments.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::Mutex;
use std::task::Waker;

use superstep_c::job::lock;
use superstep_runtime::raw::{self, RawRequest, SendMode};

use super::sends::Send;
use crate::abi;
use crate::arguments::{Address, natural};
use crate::communicators::world_team;
use crate::failure::{Result, ensure};
use crate::requests::wait_until;

struct Allowance {
    attached: Option<(Address, usize)>,
    used: usize,
    /// The sends that had not ended when they were last looked at, and their lengths.
    pending: VecDeque<(RawRequest, usize)>,
}

static ALLOWANCE: Mutex<Allowance> =
    Mutex::new(Allowance { attached: None, used: 0, pending: VecDeque::new() });

impl Allowance {
    fn size(&self) -> usize {
        self.attached.map_or(0, |(_, size)| size)
    }

    /// Forgets the oldest sends that have ended, up to one that has not.
    fn reclaim(&mut self, waker: Option<&Waker>) {
        while let Some((_, length)) =
            self.pending.pop_front_if(|(send, _)| send.check(waker).is_some())
        {
            self.used -= length;
        }
    }

    /// The standard's model implementation would fail no later.
    fn has_room(&mut self, length: usize) -> bool {
        self.reclaim(None);
        if self.used + length > self.size() {
            self.pending.retain_mut(|(send, _)| send.check(None).is_none());
            self.used = self.pending.iter().map(|(_, length)| length).sum();
        }
        self.used + length <= self.size()
    }
}

pub(super) fn send_copy(send: &Send, to: usize) -> Result {
    let (team, length) = (&send.comm.team, send.buffer.length);
    if !lock(&ALLOWANCE).has_room(length) {
        raw::poll_links(team);
    }
    let mut allowance = lock(&ALLOWANCE);
    ensure!(
        allowance.has_room(length),
        ERR_BUFFER,
        "the message has {length} bytes, but the buffer of MPI_Buffer_attach has {}, of which {} are in use",
        allowance.size(),
        allowance.used
    );
    let request = raw::post_scattered_send(
        team,
        send.name,
        to,
        send.tag,
        send.buffer.packed(),
        SendMode::Eager,
    )?;
    if !request.has_ended() {
        allowance.used += length;
        allowance.pending.push_back((request, length));
        raw::progress_in_background(team);
    }
    Ok(())
}

pub fn buffer_attach(start: Address, size: c_int) -> Result {
    let size = natural(size, "the size", abi::ERR_ARG)?;
    let mut allowance = lock(&ALLOWANCE);
    ensure!(allowance.attached.is_none(), ERR_BUFFER, "a buffer is attached already");
    allowance.attached = Some((start, size));
    Ok(())
}

pub fn buffer_detach(start: Address, size: &Cell<c_int>) -> Result {
    let (start, team) = (start.pointee("buffer_addr")?, world_team()?);
    let _wait = raw::profile_wait(team, "MPI_Buffer_detach");
    let attached = wait_until(team, |waker| {
        let mut allowance = lock(&ALLOWANCE);
        allowance.reclaim(waker);
        allowance.pending.is_empty().then(|| allowance.attached.take())
    });
    let (address, length) = attached.unwrap_or((Address::NULL, 0));
    start.set(address);
    size.set(length as c_int);
    Ok(())
}
