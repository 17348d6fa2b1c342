//! Collectives. A blocking call and its non-blocking form are one function, which is given a [`Mode`].

pub mod blocks;
mod inter;
pub mod movement;
pub mod reductions;
mod staging;

use std::cell::Cell;

use superstep_collectives::raw::Collective;
use superstep_runtime::raw::block_on;
use superstep_runtime::{Comm, Signature};

pub use self::staging::Staging;
use crate::abi::{self, MPI_Request};
use crate::communicators::Communicator;
use crate::failure::{Failure, Result};
use crate::handles::Ref;
use crate::requests;

#[derive(Clone, Copy)]
pub struct Mode<'a> {
    /// It has the call's name alone.
    pub signature: Signature,
    request: Option<&'a Cell<MPI_Request>>,
}

impl<'a> Mode<'a> {
    #[inline(always)]
    pub fn blocking(signature: Signature) -> Mode<'a> {
        Mode { signature, request: None }
    }

    #[inline(always)]
    pub fn non_blocking(signature: Signature, request: &'a Cell<MPI_Request>) -> Mode<'a> {
        Mode { signature, request: Some(request) }
    }

    /// The core's call on `team`, in which all ranks must agree on `signature`.
    #[inline(always)]
    fn call<'b>(&self, team: &'b Comm, signature: Signature) -> Collective<'b> {
        let call = Collective::new(team, signature);
        if self.request.is_some() { call.non_blocking() } else { call }
    }

    /// Runs `work`, and then unpacks what has been staged.
    #[inline(always)]
    pub fn run<E: Into<Failure>>(
        self,
        comm: &Ref<Communicator>,
        staging: &mut Staging,
        work: impl Future<Output = Result<(), E>> + Send + 'static,
    ) -> Result {
        let Some(request) = self.request else {
            block_on(&comm.team, work).map_err(E::into)?;
            staging.finish();
            return Ok(());
        };
        let mut staging = std::mem::take(staging);
        let whole = async move { work.await.map_err(E::into).map(|()| staging.finish()) };
        request.set(requests::spawn(comm.clone(), whole)?);
        Ok(())
    }

    /// For a rank that takes no part.
    fn skip(self) -> Result {
        if let Some(request) = self.request {
            request.set(abi::ENDED_REQUEST);
        }
        Ok(())
    }
}
