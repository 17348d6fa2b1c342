//! Sends, in the four modes. A ready send is a standard one.

use std::cell::Cell;
use std::ffi::c_int;

use superstep_runtime::raw::{self, SendMode};

use super::buffered;
use super::transfer::Transfer;
use crate::abi::{self, MPI_Comm, MPI_Datatype, MPI_Request};
use crate::arguments::{Address, natural};
use crate::communicators::Communicator;
use crate::datatypes::buffer::Buffer;
use crate::failure::Result;
use crate::handles::Ref;
use crate::requests::persistent::Operation;
use crate::requests::{self, Activity, wait_until};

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
    #[inline(always)]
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
    #[inline(always)]
    pub fn start(&self) -> Result<Option<Transfer>> {
        let Send { name, ref comm, ref buffer, tag, .. } = *self;
        let Some(to) = self.to else { return Ok(None) };
        let mode = match self.mode {
            Mode::Standard => SendMode::Eager,
            Mode::Synchronous => SendMode::Rendezvous,
            Mode::Buffered => return buffered::send_copy(self, to).map(|()| None),
        };
        let transfer = Transfer::send(&comm.team, name, to, tag, buffer, mode)?;
        Ok(Some(transfer).filter(|transfer| !transfer.has_ended()))
    }

    /// A [`start`](Send::start) after which the program may compute.
    #[inline(always)]
    pub fn start_in_background(&self) -> Result<Option<Transfer>> {
        let transfer = self.start()?;
        if transfer.is_some() {
            raw::progress_in_background(&self.comm.team);
        }
        Ok(transfer)
    }

    #[inline]
    fn run(self) -> Result {
        let _wait = raw::profile_wait(&self.comm.team, self.name);
        let Some(mut transfer) = self.start()? else { return Ok(()) };
        wait_until(&self.comm.team, |waker| transfer.check(waker)).result()
    }

    #[inline]
    fn run_later(self, request: &Cell<MPI_Request>) -> Result {
        request.set(match self.start_in_background()? {
            Some(transfer) => requests::add(Some(self.comm), Activity::Transfer(transfer))?,
            None => abi::ENDED_REQUEST,
        });
        Ok(())
    }
}

macro_rules! sends {
    ($($mode:ident: $blocking:ident $a:literal, $non_blocking:ident $b:literal, $persistent:ident $c:literal;)*) => {$(
        pub fn $blocking(
            data: Address, count: c_int, datatype: MPI_Datatype, to: c_int, tag: c_int, comm: MPI_Comm,
        ) -> Result {
            Send::new($a, Mode::$mode, Buffer::new(data, count, datatype)?, to, tag, comm)?.run()
        }

        pub fn $non_blocking(
            data: Address, count: c_int, datatype: MPI_Datatype, to: c_int, tag: c_int, comm: MPI_Comm,
            request: &Cell<MPI_Request>,
        ) -> Result {
            Send::new($b, Mode::$mode, Buffer::new(data, count, datatype)?, to, tag, comm)?.run_later(request)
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
