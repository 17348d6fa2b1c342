//! Persistent requests.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Arc;

use super::{Activity, Request, table};
use crate::abi::{self, MPI_Request, Status};
use crate::arguments::{Array, natural};
use crate::communicators::Communicator;
use crate::failure::{Result, ensure, fail};
use crate::handles::Ref;
use crate::point_to_point::receives::Receive;
use crate::point_to_point::sends::Send;

/// What `MPI_Start` starts.
pub enum Operation {
    Send(Send),
    Receive(Receive),
}

impl Operation {
    fn comm(&self) -> &Ref<Communicator> {
        match self {
            Operation::Send(send) => &send.comm,
            Operation::Receive(receive) => &receive.source.comm,
        }
    }

    fn start(&self) -> Result<Activity> {
        match self {
            Operation::Send(send) => {
                Ok(send.start_in_background()?.unwrap_or(Activity::Ended(Status::EMPTY.into())))
            }
            Operation::Receive(receive) => receive.start_in_background(),
        }
    }

    pub fn hand_out(self, handle: &Cell<MPI_Request>) -> Result {
        let comm = self.comm().clone();
        handle.set(table().insert(Request {
            activity: None,
            comm,
            persistent: Some(Arc::new(self)),
        })?);
        Ok(())
    }
}

fn inactive_operation(handle: MPI_Request) -> Result<Arc<Operation>> {
    let mut table = table();
    let request = table.get(handle)?;
    let operation = request
        .persistent
        .clone()
        .ok_or_else(|| fail!(ERR_REQUEST, "the request is not persistent"))?;
    ensure!(request.activity.is_none(), ERR_REQUEST, "the request is active already");
    Ok(operation)
}

pub fn start(handle: &Cell<MPI_Request>) -> Result {
    let operation = inactive_operation(handle.get())?;
    let activity = operation.start().map_err(|failure| failure.on(operation.comm()))?;
    table().get(handle.get())?.activity = Some(activity);
    Ok(())
}

pub fn startall(count: c_int, requests: Array<MPI_Request>) -> Result {
    requests.cells(natural(count, "the count", abi::ERR_COUNT)?)?.iter().try_for_each(start)
}
