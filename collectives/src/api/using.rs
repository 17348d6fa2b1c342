//! What collectives can be called on.

use superstep_runtime::Comm;

use super::Algorithm;

/// A team whose collectives have settings of their own, from [`using`](crate::Collectives::using)
/// or [`reproducible`](crate::Collectives::reproducible).
#[derive(Clone, Debug)]
pub struct Using<'a> {
    pub(crate) comm: &'a Comm,
    pub(crate) algorithm: Option<Algorithm>,
    pub(crate) reproducible: bool,
}

/// A team, and the settings of one call.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub(crate) comm: &'a Comm,
    pub(crate) algorithm: Option<&'a Algorithm>,
    pub(crate) reproducible: bool,
}

/// What collectives can be called on. It cannot be named outside this crate, so that methods can be
/// added to the traits built on it.
pub trait Team: Sync {
    #[doc(hidden)]
    fn caller(&self) -> Caller<'_>;
}

impl Team for Comm {
    #[inline]
    fn caller(&self) -> Caller<'_> {
        Caller { comm: self, algorithm: None, reproducible: false }
    }
}

impl Team for Using<'_> {
    #[inline]
    fn caller(&self) -> Caller<'_> {
        Caller {
            comm: self.comm,
            algorithm: self.algorithm.as_ref(),
            reproducible: self.reproducible,
        }
    }
}
