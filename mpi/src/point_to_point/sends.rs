//! Sends, in the four modes. A ready send is a standard one.

use std::cell::Cell;
use std::ffi::c_int;

use superstep_runtime::raw::{self, Scattered, SendMode};

use super::buffered;
use super::transfer::{LONG, SHORT, Transfer, with_scratch};
use crate::abi::{self, MPI_Comm, MPI_Datatype, MPI_Request};
use crate::arguments::{Address, natural};
use crate::communicators::Communicator;
use crate::datatypes::buffer::{Buffer, Given};
use crate::failure::Result;
use crate::handles::Ref;
use crate::requests::persistent::Operation;
use crate::requests::{self, Activity};

#[derive(Clone, Copy)]
pub enum Mode {
    Standard,
    Synchronous,
    Buffered,
}

/// A send whose arguments have been checked.
pub struct Send {
    pub name: &'static str,
    pub comm: Ref<Communicator>,
    pub buffer: Buffer,
    /// A rank of the team, or `None` for `MPI_PROC_NULL`.
    pub to: Option<usize>,
    pub tag: u32,
    mode: Mode,
}

impl Send {
    pub fn new(
        name: &'static str,
        mode: Mode,
        buffer: Buffer,
        to: c_int,
        tag: c_int,
        comm: MPI_Comm,
    ) -> Result<Send> {
        let comm = comm.get()?;
        let to = if to == abi::PROC_NULL { None } else { Some(comm.peer(to)?) };
        let tag = natural(tag, "the tag", abi::ERR_TAG)? as u32;
        Ok(Send { name, comm, buffer, to, tag, mode })
    }

    /// `None` if it has ended already.
    pub fn start(&self) -> Result<Option<Activity>> {
        self.start_with(self.buffer.lend())
    }

    /// `bytes` are those of the buffer if they are one run, and last until the send has ended.
    fn start_with(&self, bytes: Option<&[u8]>) -> Result<Option<Activity>> {
        let Send { name, ref comm, ref buffer, tag, .. } = *self;
        let Some(to) = self.to else { return Ok(None) };
        let mode = match self.mode {
            Mode::Standard => SendMode::Eager,
            Mode::Synchronous => SendMode::Rendezvous,
            Mode::Buffered => return buffered::send_copy(self, to).map(|()| None),
        };
        let Some(bytes) = bytes else {
            let transfer = Transfer::send(&comm.team, name, to, tag, buffer, mode)?;
            return Ok((!transfer.has_ended()).then(|| transfer.into()));
        };
        // SAFETY: see `Buffer`.
        let ticket = unsafe { raw::begin_send(&comm.team, name, to, tag, bytes.into(), mode) }?;
        Ok(ticket.map(|ticket| Activity::Plain(ticket, 0)))
    }

    /// A [`start`](Send::start) after which the program may compute.
    pub fn start_in_background(&self) -> Result<Option<Activity>> {
        let activity = self.start()?;
        if activity.is_some() && self.buffer.length >= LONG {
            requests::background::posted(&self.comm.team);
        }
        Ok(activity)
    }

    #[inline(never)]
    fn run(&self, request: Option<&Cell<MPI_Request>>) -> Result {
        let _wait = request.is_none().then(|| raw::profile_wait(&self.comm.team, self.name));
        if request.is_some() || self.buffer.length > SHORT || self.buffer.start().is_some() {
            return conclude(&self.comm, self.buffer.length, self.start()?, request);
        }
        with_scratch(self.buffer.length, |bytes| {
            self.buffer.pack(0, bytes);
            conclude(&self.comm, self.buffer.length, self.start_with(Some(bytes))?, None)
        })
    }
}

/// Without a `request`, it blocks. The commonest kind is sent from here, and any other by a [`Send`].
#[inline(always)]
fn send_any(
    name: &'static str,
    mode: Mode,
    given: Given,
    (to, tag, comm): (c_int, c_int, MPI_Comm),
    request: Option<&Cell<MPI_Request>>,
) -> Result {
    let (Mode::Standard, Some(bytes), 0.., 0..) = (mode, given.lend_basic(1), to, tag) else {
        return Send::new(name, mode, given.check(1)?, to, tag, comm)?.run(request);
    };
    let comm = comm.get()?;
    let (team, to) = (&comm.team, comm.peer(to)?);
    let _wait = request.is_none().then(|| raw::profile_wait(team, name));
    // SAFETY: see `Buffer`.
    match unsafe { raw::begin_send(team, name, to, tag as u32, bytes.into(), SendMode::Eager) } {
        Ok(None) => conclude(&comm, bytes.len(), None, request),
        Ok(Some(ticket)) => conclude(&comm, bytes.len(), Some(Activity::Plain(ticket, 0)), request),
        Err(error) => Err(error.into()),
    }
}

/// Waits for a send that is pending, or else hands it to the program as a `request`.
#[inline(always)]
fn conclude(
    comm: &Ref<Communicator>,
    length: usize,
    pending: Option<Activity>,
    request: Option<&Cell<MPI_Request>>,
) -> Result {
    match (pending, request) {
        (None, None) => {}
        (None, Some(request)) => request.set(abi::ENDED_REQUEST),
        (Some(activity), None) => activity.wait(comm).result()?,
        (Some(activity), Some(request)) => {
            if length >= LONG {
                requests::background::posted(&comm.team);
            }
            request.set(requests::add(comm.clone(), activity)?);
        }
    }
    Ok(())
}

macro_rules! sends {
    ($($mode:ident: $blocking:ident $a:literal, $non_blocking:ident $b:literal, $persistent:ident $c:literal;)*) => {$(
        pub fn $blocking(
            data: Address, count: c_int, datatype: MPI_Datatype, to: c_int, tag: c_int, comm: MPI_Comm,
        ) -> Result {
            send_any($a, Mode::$mode, Given(data, count, datatype), (to, tag, comm), None)
        }

        pub fn $non_blocking(
            data: Address, count: c_int, datatype: MPI_Datatype, to: c_int, tag: c_int, comm: MPI_Comm,
            request: &Cell<MPI_Request>,
        ) -> Result {
            send_any($b, Mode::$mode, Given(data, count, datatype), (to, tag, comm), Some(request))
        }

        pub fn $persistent(
            data: Address, count: c_int, datatype: MPI_Datatype, to: c_int, tag: c_int, comm: MPI_Comm,
            request: &Cell<MPI_Request>,
        ) -> Result {
            let send = Send::new($c, Mode::$mode, Buffer::new(data, count, datatype)?, to, tag, comm)?;
            Operation::Send(send).hand_out(request)
        }
    )*};
}

sends! {
    Standard: send "MPI_Send", isend "MPI_Isend", send_init "MPI_Send_init";
    Standard: rsend "MPI_Rsend", irsend "MPI_Irsend", rsend_init "MPI_Rsend_init";
    Synchronous: ssend "MPI_Ssend", issend "MPI_Issend", ssend_init "MPI_Ssend_init";
    Buffered: bsend "MPI_Bsend", ibsend "MPI_Ibsend", bsend_init "MPI_Bsend_init";
}
