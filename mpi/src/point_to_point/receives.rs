//! Receives.

use std::cell::Cell;
use std::ffi::c_int;

use superstep_runtime::raw::{self, block_on};

use super::transfer::{Receiver, Transfer};
use crate::abi::{self, MPI_Comm, MPI_Datatype, MPI_Request, Status};
use crate::arguments::{Address, Statuses, natural};
use crate::communicators::Communicator;
use crate::datatypes::buffer::Buffer;
use crate::failure::Result;
use crate::handles::Ref;
use crate::requests::persistent::Operation;
use crate::requests::{self, Activity, Outcome, wait_until};

/// A link takes a shorter message whole, so its sender does not wait for a receiver that computes.
const LONG: usize = 64 << 10;

/// The messages that a receive or a probe accepts.
pub struct Source {
    pub comm: Ref<Communicator>,
    pub is_nobody: bool,
    /// A rank of the team, or any.
    pub from: Option<usize>,
    pub tag: Option<u32>,
}

impl Source {
    #[inline(always)]
    pub fn new(from: c_int, tag: c_int, comm: MPI_Comm) -> Result<Source> {
        let comm = comm.get()?;
        let is_nobody = from == abi::PROC_NULL;
        let from = if is_nobody || from == abi::ANY_SOURCE { None } else { Some(comm.peer(from)?) };
        let tag = if tag == abi::ANY_TAG {
            None
        } else {
            Some(natural(tag, "the tag", abi::ERR_TAG)? as u32)
        };
        Ok(Source { comm, is_nobody, from, tag })
    }

    #[inline]
    pub fn receiver(&self, room: usize) -> Receiver {
        Receiver { first_peer: self.comm.remote.start, room }
    }
}

/// A receive whose arguments have been checked.
pub struct Receive {
    pub name: &'static str,
    pub source: Source,
    pub buffer: Buffer,
}

impl Receive {
    #[inline(always)]
    pub fn new(
        name: &'static str,
        buffer: Buffer,
        from: c_int,
        tag: c_int,
        comm: MPI_Comm,
    ) -> Result<Receive> {
        Ok(Receive { name, source: Source::new(from, tag, comm)?, buffer })
    }

    #[inline(always)]
    pub fn start(&self) -> Result<Activity> {
        let Source { ref comm, is_nobody, from, tag } = self.source;
        if is_nobody {
            return Ok(Activity::Ended(Status::FROM_NOBODY.into()));
        }
        Transfer::receive(&comm.team, self.name, from, tag, &self.buffer, comm.remote.start)
            .map(Activity::Transfer)
    }

    /// A [`start`](Receive::start) after which the program may compute.
    #[inline(always)]
    pub fn start_in_background(&self) -> Result<Activity> {
        let activity = self.start()?;
        if self.buffer.length >= LONG {
            raw::progress_in_background(&self.source.comm.team);
        }
        Ok(activity)
    }

    #[inline]
    pub fn run(&self) -> Result<Outcome> {
        let Source { ref comm, is_nobody, from, tag } = self.source;
        if let Some(bytes) = self.buffer.lend_mut().filter(|_| !is_nobody) {
            let envelope =
                block_on(&comm.team, raw::receive(&comm.team, self.name, from, tag, bytes))?;
            return Ok(self.source.receiver(self.buffer.length).outcome(envelope));
        }
        let _wait = raw::profile_wait(&comm.team, self.name);
        let mut activity = self.start()?;
        Ok(wait_until(&comm.team, |waker| activity.check(waker)))
    }
}

pub fn recv(
    data: Address,
    count: c_int,
    datatype: MPI_Datatype,
    from: c_int,
    tag: c_int,
    comm: MPI_Comm,
    status: Statuses,
) -> Result {
    Receive::new("MPI_Recv", Buffer::new(data, count, datatype)?, from, tag, comm)?
        .run()?
        .report(status)
}

pub fn irecv(
    data: Address,
    count: c_int,
    datatype: MPI_Datatype,
    from: c_int,
    tag: c_int,
    comm: MPI_Comm,
    request: &Cell<MPI_Request>,
) -> Result {
    let receive = Receive::new("MPI_Irecv", Buffer::new(data, count, datatype)?, from, tag, comm)?;
    let activity = receive.start_in_background()?;
    request.set(requests::add(Some(receive.source.comm), activity)?);
    Ok(())
}

pub fn recv_init(
    data: Address,
    count: c_int,
    datatype: MPI_Datatype,
    from: c_int,
    tag: c_int,
    comm: MPI_Comm,
    request: &Cell<MPI_Request>,
) -> Result {
    let receive =
        Receive::new("MPI_Recv_init", Buffer::new(data, count, datatype)?, from, tag, comm)?;
    Operation::Receive(receive).hand_out(request)
}
