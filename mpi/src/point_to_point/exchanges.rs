//! A send and a receive in one call.

use std::cell::Cell;
use std::ffi::c_int;

use superstep_runtime::raw::{self, SHORTEST_LOAN, SendMode};

use super::receives::Receive;
use super::sends::{Mode, Send};
use super::transfer::{LONG, Receiver, Transfer};
use crate::abi::{MPI_Comm, MPI_Datatype, MPI_Request};
use crate::arguments::{Address, Statuses};
use crate::datatypes::buffer::Buffer;
use crate::failure::Result;
use crate::requests::{self, Activity};

struct Exchange {
    send: Send,
    receive: Receive,
    /// Both have the same buffer, so a copy is sent.
    replaces: bool,
}

impl Exchange {
    #[inline(always)]
    fn new(
        name: &'static str,
        (input, to, send_tag): (Buffer, c_int, c_int),
        (output, from, receive_tag): (Option<Buffer>, c_int, c_int),
        comm: MPI_Comm,
    ) -> Result<Exchange> {
        let replaces = output.is_none();
        let receive =
            Receive::new(name, output.unwrap_or_else(|| input.clone()), from, receive_tag, comm)?;
        Ok(Exchange {
            send: Send::new(name, Mode::Standard, input, to, send_tag, comm)?,
            receive,
            replaces,
        })
    }

    fn start_send(&self) -> Result<Option<Activity>> {
        let Send { name, ref comm, ref buffer, to, tag, .. } = self.send;
        let Some(to) = to.filter(|_| self.replaces) else { return self.send.start() };
        let request =
            raw::post_scattered_send(&comm.team, name, to, tag, buffer.packed(), SendMode::Eager)?;
        Ok(Some(Transfer::new(request, Receiver::default()).into()))
    }

    fn start(&self) -> Result<Activity> {
        // The peer's message then has a place to go while this rank writes its own.
        let early = if self.replaces { None } else { Some(self.receive.start()?) };
        let send = self.start_send()?;
        let receive = early.map_or_else(|| self.receive.start(), Ok)?;
        Ok(match send {
            Some(send) => Activity::Exchange(Box::new([send, receive])),
            None => receive,
        })
    }

    #[inline(always)]
    fn run(&self, status: Statuses) -> Result {
        let comm = &self.send.comm;
        // A short message leaves at once, and then a plain receive is the quickest.
        if self.send.buffer.length < SHORTEST_LOAN {
            let send = self.start_send()?;
            let outcome = self.receive.run()?;
            if let Some(send) = send {
                send.wait(comm).result()?;
            }
            return outcome.report(status);
        }
        let _wait = raw::profile_wait(&comm.team, self.send.name);
        self.start()?.wait(comm).report(status)
    }

    fn run_later(self, request: &Cell<MPI_Request>) -> Result {
        let activity = self.start()?;
        if self.send.buffer.length.max(self.receive.buffer.length) >= LONG {
            requests::background::posted(&self.send.comm.team);
        }
        request.set(requests::add(self.send.comm, activity)?);
        Ok(())
    }
}

pub fn sendrecv(
    input: Address,
    send_count: c_int,
    send_type: MPI_Datatype,
    to: c_int,
    send_tag: c_int,
    output: Address,
    receive_count: c_int,
    receive_type: MPI_Datatype,
    from: c_int,
    receive_tag: c_int,
    comm: MPI_Comm,
    status: Statuses,
) -> Result {
    let sent = (Buffer::new(input, send_count, send_type)?, to, send_tag);
    let received = (Some(Buffer::new(output, receive_count, receive_type)?), from, receive_tag);
    Exchange::new("MPI_Sendrecv", sent, received, comm)?.run(status)
}

pub fn isendrecv(
    input: Address,
    send_count: c_int,
    send_type: MPI_Datatype,
    to: c_int,
    send_tag: c_int,
    output: Address,
    receive_count: c_int,
    receive_type: MPI_Datatype,
    from: c_int,
    receive_tag: c_int,
    comm: MPI_Comm,
    request: &Cell<MPI_Request>,
) -> Result {
    let sent = (Buffer::new(input, send_count, send_type)?, to, send_tag);
    let received = (Some(Buffer::new(output, receive_count, receive_type)?), from, receive_tag);
    Exchange::new("MPI_Isendrecv", sent, received, comm)?.run_later(request)
}

pub fn sendrecv_replace(
    data: Address,
    count: c_int,
    datatype: MPI_Datatype,
    to: c_int,
    send_tag: c_int,
    from: c_int,
    receive_tag: c_int,
    comm: MPI_Comm,
    status: Statuses,
) -> Result {
    let sent = (Buffer::new(data, count, datatype)?, to, send_tag);
    Exchange::new("MPI_Sendrecv_replace", sent, (None, from, receive_tag), comm)?.run(status)
}

pub fn isendrecv_replace(
    data: Address,
    count: c_int,
    datatype: MPI_Datatype,
    to: c_int,
    send_tag: c_int,
    from: c_int,
    receive_tag: c_int,
    comm: MPI_Comm,
    request: &Cell<MPI_Request>,
) -> Result {
    let sent = (Buffer::new(data, count, datatype)?, to, send_tag);
    Exchange::new("MPI_Isendrecv_replace", sent, (None, from, receive_tag), comm)?
        .run_later(request)
}
