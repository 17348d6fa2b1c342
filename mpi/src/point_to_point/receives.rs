//! Receives.

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::ControlFlow;

use superstep_runtime::raw::{self, block_on};

use super::transfer::{LONG, Receiver, SHORT, Transfer, with_scratch};
use crate::abi::{self, MPI_Comm, MPI_Datatype, MPI_Request, Status};
use crate::arguments::{Address, Statuses, natural};
use crate::communicators::Communicator;
use crate::datatypes::buffer::{Buffer, Given};
use crate::failure::Result;
use crate::handles::Ref;
use crate::requests::persistent::Operation;
use crate::requests::{self, Activity, Outcome};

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

    #[inline(always)]
    fn start(&self, name: &'static str, bytes: &mut [u8]) -> Result<Activity> {
        let (Source { comm, from, tag, .. }, room) = (self, bytes.len());
        // SAFETY: see `Buffer`.
        match unsafe { raw::begin_receive(&comm.team, name, *from, *tag, bytes.into()) } {
            Ok(ControlFlow::Continue(ticket)) => Ok(Activity::Plain(ticket, room)),
            Ok(ControlFlow::Break(length)) => {
                let (from, tag) = from.zip(*tag).expect("only such a receive ends at once");
                Ok(Activity::Ended(
                    Status::new((from - comm.remote.start) as c_int, tag as c_int, length).into(),
                ))
            }
            Err(error) => Err(error.into()),
        }
    }

    #[inline(always)]
    fn receive(&self, name: &'static str, bytes: &mut [u8]) -> Result<Outcome> {
        let (team, receiver) = (&self.comm.team, self.receiver(bytes.len()));
        Ok(receiver.outcome(block_on(team, raw::receive(team, name, self.from, self.tag, bytes))?))
    }
}

/// A receive whose arguments have been checked.
pub struct Receive {
    pub name: &'static str,
    pub source: Source,
    pub buffer: Buffer,
}

impl Receive {
    pub fn new(
        name: &'static str,
        buffer: Buffer,
        from: c_int,
        tag: c_int,
        comm: MPI_Comm,
    ) -> Result<Receive> {
        Ok(Receive { name, source: Source::new(from, tag, comm)?, buffer })
    }

    pub fn start(&self) -> Result<Activity> {
        let Receive { name, source: source @ Source { comm, from, tag, .. }, buffer } = self;
        match buffer.lend_mut() {
            _ if source.is_nobody => Ok(Activity::Ended(Status::FROM_NOBODY.into())),
            Some(bytes) => source.start(name, bytes),
            None => Transfer::receive(&comm.team, name, *from, *tag, buffer, comm.remote.start)
                .map(Activity::from),
        }
    }

    /// A [`start`](Receive::start) after which the program may compute.
    pub fn start_in_background(&self) -> Result<Activity> {
        let activity = self.start()?;
        if self.buffer.length >= LONG {
            requests::background::posted(&self.source.comm.team);
        }
        Ok(activity)
    }

    pub fn run(&self) -> Result<Outcome> {
        let Receive { name, source, buffer } = self;
        match buffer.lend_mut() {
            _ if source.is_nobody => Ok(Status::FROM_NOBODY.into()),
            Some(bytes) => source.receive(name, bytes),
            None if buffer.length <= SHORT => with_scratch(buffer.length, |bytes| {
                let outcome = source.receive(name, bytes)?;
                buffer.write(0, &bytes[..outcome.status.length()]);
                Ok(outcome)
            }),
            None => {
                let _wait = raw::profile_wait(&source.comm.team, name);
                Ok(self.start()?.wait(&source.comm))
            }
        }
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
    const NAME: &str = "MPI_Recv";
    let given = Given(data, count, datatype);
    match given.lend_basic_mut(1).filter(|_| from != abi::PROC_NULL) {
        Some(bytes) => Source::new(from, tag, comm)?.receive(NAME, bytes)?.report(status),
        None => Receive::new(NAME, given.check(1)?, from, tag, comm)?.run()?.report(status),
    }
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
    const NAME: &str = "MPI_Irecv";
    let given = Given(data, count, datatype);
    request.set(
        match given.lend_basic_mut(1).filter(|bytes| bytes.len() < LONG && from != abi::PROC_NULL) {
            Some(bytes) => {
                let source = Source::new(from, tag, comm)?;
                let activity = source.start(NAME, bytes)?;
                requests::add(source.comm, activity)?
            }
            None => {
                let receive = Receive::new(NAME, given.check(1)?, from, tag, comm)?;
                let activity = receive.start_in_background()?;
                requests::add(receive.source.comm, activity)?
            }
        },
    );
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
