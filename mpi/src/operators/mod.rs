//! The operators of reductions.

mod numbers;
pub mod predefined;
mod user;

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Deref;

use superstep_collectives::raw::{Combine, InPlaceOperator};
use superstep_runtime::Comm;
use superstep_runtime::raw::Scattered;

use self::predefined::Predefined;
use crate::abi::{self, MPI_Datatype, MPI_Op, MPI_User_function};
use crate::arguments::{Address, null};
use crate::datatypes::Datatype;
use crate::datatypes::buffer::Buffer;
use crate::failure::{Result, ensure, fail};
use crate::handles::{Object, Ref, Shared, kind, table};

#[derive(Clone, Copy)]
pub enum Operator {
    Predefined(Predefined, &'static str),
    User { function: MPI_User_function, commutes: bool },
}

kind!(Operator, OP_NULL, "operator", ERR_OP);

macro_rules! objects {
    ($($handle:ident $which:ident),*) => {[$(Object::predefined(
        abi::$handle,
        Operator::Predefined(Predefined::$which, concat!("MPI_", stringify!($handle))),
    )),*]};
}

impl Shared for Operator {
    table!(Operator);

    #[inline]
    fn predefined(handle: MPI_Op) -> Option<&'static Object<Operator>> {
        static ALL: [Object<Operator>; 14] = objects![
            MAX Max, MIN Min, SUM Sum, PROD Prod, LAND Land, BAND Band, LOR Lor, BOR Bor, LXOR Lxor,
            BXOR Bxor, MINLOC Minloc, MAXLOC Maxloc, REPLACE Replace, NO_OP NoOp
        ];
        ALL.get(handle.0.wrapping_sub(abi::MAX.0) as usize)
    }
}

/// An operator on the packed bytes of one datatype.
pub enum Combiner {
    Predefined(&'static dyn Combine),
    User(Box<dyn Combine>),
}

impl Deref for Combiner {
    type Target = dyn Combine;

    #[inline]
    fn deref(&self) -> &Self::Target {
        match self {
            Combiner::Predefined(operator) => *operator,
            Combiner::User(operator) => &**operator,
        }
    }
}

impl Operator {
    #[inline(always)]
    pub fn on(self, datatype: &Ref<Datatype>, team: &Comm) -> Result<Combiner> {
        match self {
            Operator::Predefined(which, name) => {
                predefined_on(which, name, datatype).map(Combiner::Predefined)
            }
            Operator::User { function, commutes } => {
                let (size, datatype) = (datatype.size().max(1), datatype.clone());
                let apply = move |left: &[u8], right: &mut [u8]| {
                    user::apply(function, &datatype, left, right)
                };
                Ok(Combiner::User(Box::new(InPlaceOperator::new(team, size, commutes, apply))))
            }
        }
    }
}

#[inline(always)]
pub fn predefined_on(
    which: Predefined,
    name: &str,
    datatype: &Datatype,
) -> Result<&'static dyn Combine> {
    let Some(uniform) = &datatype.uniform else {
        return Err(fail!(ERR_OP, "{name} needs a datatype that is made of one predefined type"));
    };
    which.on(uniform.scalar).ok_or_else(|| fail!(ERR_OP, "{name} cannot reduce {}", uniform.name))
}

pub fn op_create(
    function: Option<MPI_User_function>,
    commutes: c_int,
    op: &Cell<MPI_Op>,
) -> Result {
    let function = function.ok_or_else(|| null("user_fn"))?;
    op.set(Ref::new(Operator::User { function, commutes: commutes != 0 })?.hand_out());
    Ok(())
}

pub fn op_commutative(op: MPI_Op, flag: &Cell<c_int>) -> Result {
    flag.set(
        match *op.get()? {
            Operator::Predefined(which, _) => {
                !matches!(which, Predefined::Replace | Predefined::NoOp)
            }
            Operator::User { commutes, .. } => commutes,
        }
        .into(),
    );
    Ok(())
}

pub fn op_free(op: &Cell<MPI_Op>) -> Result {
    op.get().release()?;
    op.set(abi::OP_NULL);
    Ok(())
}

pub fn reduce_local(
    input: Address,
    inout: Address,
    count: c_int,
    datatype: MPI_Datatype,
    op: MPI_Op,
) -> Result {
    let (input, mut inout) =
        (Buffer::new(input, count, datatype)?, Buffer::new(inout, count, datatype)?);
    let operator = *op.get()?;
    if input.length == 0 {
        return Ok(());
    }
    ensure!(input.address != inout.address, ERR_BUFFER, "inbuf and inoutbuf are the same");
    match operator {
        Operator::User { function, .. } => {
            user::call(function, input.address, inout.address, input.count, &input.datatype)
        }
        Operator::Predefined(Predefined::NoOp, _) => {}
        Operator::Predefined(Predefined::Replace, _) => inout.unpack(0, &input.packed()),
        Operator::Predefined(which, name) => {
            let operator = predefined_on(which, name, &input.datatype)?;
            match input.lend().zip(inout.lend_mut()) {
                Some((left, right)) => operator.prepend(left, right),
                None => {
                    let mut right = inout.packed();
                    operator.prepend(&input.packed(), &mut right);
                    inout.unpack(0, &right);
                }
            }
        }
    }
    Ok(())
}
