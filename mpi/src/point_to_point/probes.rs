//! Probes, matched probes, and the receives of what those have matched.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Mutex;

use superstep_c::job::lock;
use superstep_runtime::Envelope;
use superstep_runtime::raw::{self, ClaimedMessage, block_on};

use super::receives::Source;
use super::transfer::{Receiver, Transfer};
use crate::abi::{self, MPI_Comm, MPI_Datatype, MPI_Message, MPI_Request, Status};
use crate::arguments::{Address, Statuses};
use crate::communicators::Communicator;
use crate::datatypes::buffer::Buffer;
use crate::failure::Result;
use crate::handles::{Ref, Shared, kind, table};
use crate::requests::{self, Activity};

pub struct Message {
    comm: Ref<Communicator>,
    claimed: Mutex<Option<ClaimedMessage>>,
}

kind!(Message, MESSAGE_NULL, "message", ERR_REQUEST);

impl Shared for Message {
    table!(Message);
}

impl Source {
    fn status(&self, envelope: Envelope) -> Status {
        self.receiver(usize::MAX).status(envelope)
    }

    fn hand_out(
        self,
        claimed: ClaimedMessage,
        message: &Cell<MPI_Message>,
        status: Statuses,
    ) -> Result {
        status.set(self.status(claimed.envelope()));
        message.set(
            Ref::new(Message { comm: self.comm, claimed: Mutex::new(Some(claimed)) })?.hand_out(),
        );
        Ok(())
    }
}

pub fn probe(from: c_int, tag: c_int, comm: MPI_Comm, status: Statuses) -> Result {
    let source = Source::new(from, tag, comm)?;
    let team = &source.comm.team;
    status.set(match source.is_nobody {
        true => Status::FROM_NOBODY,
        false => source.status(block_on(
            team,
            raw::wait_for_message(team, "MPI_Probe", source.from, source.tag),
        )?),
    });
    Ok(())
}

pub fn iprobe(
    from: c_int,
    tag: c_int,
    comm: MPI_Comm,
    flag: &Cell<c_int>,
    status: Statuses,
) -> Result {
    let source = Source::new(from, tag, comm)?;
    let found = match source.is_nobody {
        true => Some(Status::FROM_NOBODY),
        false => raw::probe(&source.comm.team, "MPI_Iprobe", source.from, source.tag)?
            .map(|found| source.status(found)),
    };
    flag.set(found.is_some().into());
    if let Some(found) = found {
        status.set(found);
    }
    Ok(())
}

fn match_nothing(message: &Cell<MPI_Message>, status: Statuses) -> Result {
    message.set(abi::MESSAGE_NO_PROC);
    status.set(Status::FROM_NOBODY);
    Ok(())
}

pub fn mprobe(
    from: c_int,
    tag: c_int,
    comm: MPI_Comm,
    message: &Cell<MPI_Message>,
    status: Statuses,
) -> Result {
    let source = Source::new(from, tag, comm)?;
    if source.is_nobody {
        return match_nothing(message, status);
    }
    let team = &source.comm.team;
    let claimed = block_on(team, raw::wait_and_claim(team, "MPI_Mprobe", source.from, source.tag))?;
    source.hand_out(claimed, message, status)
}

pub fn improbe(
    from: c_int,
    tag: c_int,
    comm: MPI_Comm,
    flag: &Cell<c_int>,
    message: &Cell<MPI_Message>,
    status: Statuses,
) -> Result {
    let source = Source::new(from, tag, comm)?;
    if source.is_nobody {
        flag.set(1);
        return match_nothing(message, status);
    }
    let claimed = raw::claim(&source.comm.team, "MPI_Improbe", source.from, source.tag)?;
    flag.set(claimed.is_some().into());
    message.set(abi::MESSAGE_NULL);
    claimed.map_or(Ok(()), |claimed| source.hand_out(claimed, message, status))
}

/// Also gives the communicator, whose handler gets the errors.
fn start_receive(
    buffer: Buffer,
    handle: &Cell<MPI_Message>,
) -> Result<(Ref<Communicator>, Activity)> {
    if handle.get() == abi::MESSAGE_NO_PROC {
        handle.set(abi::MESSAGE_NULL);
        return Ok((abi::COMM_WORLD.get()?, Activity::Ended(Status::FROM_NOBODY.into())));
    }
    let message = handle.get().get()?;
    let claimed = lock(&message.claimed).take().ok_or_else(|| handle.get().invalid())?;
    handle.replace(abi::MESSAGE_NULL).release()?;
    let receiver = Receiver { first_peer: message.comm.remote.start, room: buffer.length };
    let request = match buffer.lend_mut() {
        // SAFETY: see `Buffer`.
        Some(bytes) => unsafe { claimed.receive(bytes.into()) },
        None => claimed.receive_scattered(Box::new(buffer)),
    };
    Ok((message.comm.clone(), Transfer::new(request?, receiver).into()))
}

pub fn mrecv(
    data: Address,
    count: c_int,
    datatype: MPI_Datatype,
    message: &Cell<MPI_Message>,
    status: Statuses,
) -> Result {
    let (comm, activity) = start_receive(Buffer::new(data, count, datatype)?, message)?;
    let _wait = raw::profile_wait(&comm.team, "MPI_Mrecv");
    activity.wait(&comm).report(status).map_err(|failure| failure.on(&comm))
}

pub fn imrecv(
    data: Address,
    count: c_int,
    datatype: MPI_Datatype,
    message: &Cell<MPI_Message>,
    request: &Cell<MPI_Request>,
) -> Result {
    let (comm, activity) = start_receive(Buffer::new(data, count, datatype)?, message)?;
    request.set(requests::add(comm, activity)?);
    Ok(())
}
