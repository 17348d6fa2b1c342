//! Checking a call's arguments, and beginning it.
//!
//! A failed check is kept until the call has begun, so that the error names the call and its line.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use superstep_runtime::{Comm, Result, Signature};

use super::TeamState;
use super::running::{BegunCall, Geometry};
use crate::Algorithm;
use crate::api::Caller;
use crate::model::{Case, Order};
use crate::toolkit::{Blocks, Combine, InputMemory, OutputMemory};
use crate::tuning::{Choosing, choose};

/// A call's arguments, without the data. All lengths are in bytes.
pub(crate) struct CallArguments<'a> {
    caller: Caller<'a>,
    signature: Signature,
    geometry: Geometry,
    /// The size of the caller's element type, if it has one. Errors then count elements.
    type_size: Option<usize>,
    /// The first check that failed.
    error: Option<String>,
}

impl<'a> CallArguments<'a> {
    #[inline(always)]
    pub fn new(
        caller: Caller<'a>,
        signature: Signature,
        case: Case,
        type_size: Option<usize>,
    ) -> Self {
        CallArguments { caller, signature, geometry: Geometry::new(case), type_size, error: None }
    }

    /// The bytes of the whole vector.
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.geometry.case.bytes
    }

    #[inline(always)]
    pub fn is_root(&self) -> bool {
        self.caller.comm.rank() == self.geometry.root
    }

    #[inline(always)]
    pub fn root(&mut self, root: usize) -> &mut Self {
        let ranks = self.caller.comm.size();
        self.geometry.root = root;
        self.signature = self.signature.root(root);
        self.require(root < ranks, || no_such_root(root, ranks))
    }

    /// Sets the length of the whole vector.
    #[inline(always)]
    pub fn vector(&mut self, bytes: usize) -> &mut Self {
        self.geometry.case.bytes = bytes;
        self.require_addressable(bytes)
    }

    /// The whole vector is a block of this length for each rank.
    #[inline(always)]
    pub fn block(&mut self, bytes: usize) -> &mut Self {
        self.vector(bytes.saturating_mul(self.caller.comm.size()))
    }

    /// Sets blocks whose lengths all ranks know, and gives this rank's length.
    pub fn shared_counts(&mut self, starts: Vec<usize>) -> usize {
        self.signature = self.signature.detail(digest(&starts));
        self.vector(total(&starts));
        self.geometry.case.skew = Blocks::Listed(&starts).skew().ilog2() as u8;
        self.local_counts(starts)
    }

    /// Sets blocks whose lengths no other rank knows, and gives this rank's length. They must not
    /// affect the choice of algorithm.
    pub fn local_counts(&mut self, starts: Vec<usize>) -> usize {
        let own = self.check_counts(&starts);
        self.geometry.case.uneven = true;
        self.geometry.lists.get_or_insert_default().starts = starts;
        own
    }

    /// Sets the blocks of an all-to-all's output, and checks them against what this rank sends itself.
    pub fn received_counts(&mut self, starts: Vec<usize>, sent_to_self: usize) {
        let expected = self.check_counts(&starts);
        self.geometry.lists.get_or_insert_default().received_starts = starts;
        if expected != sent_to_self {
            let (sent, expected) = (self.count(sent_to_self), self.count(expected));
            self.fail(format!(
                "this rank sends itself {sent} {} but expects {expected}",
                self.unit()
            ));
        }
    }

    /// Says that only the root knows the lengths of the blocks.
    pub fn counts_at_root(&mut self) -> &mut Self {
        self.geometry.case.uneven = true;
        self.geometry.case.counts_at_root = true;
        self
    }

    fn check_counts(&mut self, starts: &[usize]) -> usize {
        let (given, rank, ranks) =
            (starts.len() - 1, self.caller.comm.rank(), self.caller.comm.size());
        self.require_addressable(total(starts));
        self.require(given == ranks, || format!("there are {given} counts for {ranks} ranks"));
        if given == ranks { starts[rank + 1] - starts[rank] } else { 0 }
    }

    /// Sets the operator. The vector and its blocks must have been set.
    #[inline(always)]
    pub fn operator(&mut self, operator: &impl Combine) -> &mut Self {
        let bytes = self.bytes();
        let element = operator.element_size().unwrap_or(bytes);
        self.signature = self.signature.detail(operator.id());
        self.geometry.case.element = element;
        self.geometry.case.order = if operator.commutes() { Order::Any } else { Order::Rank };
        self.require(bytes.is_multiple_of(element), || {
            format!("the vector's {bytes} bytes are not whole elements of {element} bytes")
        });
        let split = self.geometry.starts().iter().position(|start| !start.is_multiple_of(element));
        if let Some(next) = split {
            self.fail(format!("block {} is not whole elements of {element} bytes", next - 1));
        }
        self
    }

    /// Checks that the vector, which is in the buffer called `what`, is an equal block of whole
    /// elements for each rank.
    #[inline(always)]
    pub fn expect_equal_blocks(&mut self, what: &str) -> &mut Self {
        let ranks = self.caller.comm.size();
        if !self.bytes().is_multiple_of(ranks.saturating_mul(self.geometry.case.element)) {
            let (len, unit) = (self.count(self.bytes()), self.unit());
            let splits = if self.bytes().is_multiple_of(ranks) && self.type_size.is_none() {
                " of whole elements"
            } else {
                ""
            };
            self.fail(format!("the {what}'s {len} {unit} are not {ranks} equal blocks{splits}"));
        }
        self
    }

    /// Checks the length of the buffer called `what`.
    #[inline(always)]
    pub fn expect(&mut self, what: &str, len: usize, wanted: usize) -> &mut Self {
        if len != wanted {
            self.fail(wrong_length(what, self.count(len), self.unit(), self.count(wanted)));
        }
        self
    }

    /// Checks a buffer that holds the whole vector.
    #[inline(always)]
    pub fn expect_whole(&mut self, what: &str, len: usize) -> &mut Self {
        self.expect(what, len, self.bytes())
    }

    /// The same for a buffer that only the root needs.
    #[inline(always)]
    pub fn expect_whole_at_root(&mut self, what: &str, len: usize) -> &mut Self {
        if self.is_root() { self.expect_whole(what, len) } else { self }
    }

    /// Checks that a rank that works in place is the root.
    #[inline(always)]
    pub fn expect_root_in_place(&mut self) -> &mut Self {
        self.require(self.is_root(), || "only the root can work in place".into())
    }

    /// Checks the memory of input blocks that add up to `total`.
    pub fn input<'b>(
        &mut self,
        input: Result<InputMemory<'b>, String>,
        total: usize,
    ) -> InputMemory<'b> {
        match &input {
            Ok(InputMemory::Packed(bytes)) => _ = self.expect("input", bytes.len(), total),
            Ok(_) => {}
            Err(cause) => self.fail(format!("in the input, {cause}")),
        }
        input.unwrap_or(InputMemory::Packed(&[]))
    }

    /// Checks the memory of output blocks that add up to `total`.
    pub fn output<'b>(
        &mut self,
        output: Result<OutputMemory<'b>, String>,
        total: usize,
    ) -> OutputMemory<'b> {
        match &output {
            Ok(OutputMemory::Packed(bytes)) => _ = self.expect("output", bytes.len(), total),
            Ok(_) => {}
            Err(cause) => self.fail(format!("in the output, {cause}")),
        }
        output.unwrap_or(OutputMemory::Packed(&mut []))
    }

    #[inline(always)]
    fn require_addressable(&mut self, bytes: usize) -> &mut Self {
        let fits = isize::try_from(bytes).is_ok();
        self.require(fits, || "the blocks add up to more than memory can hold".into())
    }

    #[inline(always)]
    pub fn require(&mut self, holds: bool, cause: impl FnOnce() -> String) -> &mut Self {
        if !holds {
            self.fail(cause());
        }
        self
    }

    #[inline(always)]
    fn fail(&mut self, cause: String) {
        if self.error.is_none() {
            self.error = Some(cause);
        }
    }

    #[inline(always)]
    fn count(&self, bytes: usize) -> usize {
        bytes / self.type_size.unwrap_or(1).max(1)
    }

    #[inline(always)]
    fn unit(&self) -> &'static str {
        if self.type_size.is_some() { "elements" } else { "bytes" }
    }

    /// Numbers the call and chooses its algorithm.
    #[track_caller]
    #[inline(always)]
    pub fn begin(self) -> BegunCall {
        let CallArguments { caller, signature, mut geometry, error, .. } = self;
        let case = &mut geometry.case;
        let team = TeamState::of(caller.comm);
        let is_reproducible =
            team.reproducible.as_ref().is_ok_and(|&always| always || caller.reproducible);
        if is_reproducible && case.operation.combines() {
            case.order = Order::Sequential;
        }
        case.element = case.element.max(1);
        let forced = caller.algorithm.filter(|algorithm| !algorithm.is_auto());
        // Ranks that differ in their case could choose different algorithms, so it is checked
        // whatever the caller's signature holds.
        let fingerprint = case.fingerprint();
        let call = caller.comm.begin(signature.detail(fingerprint ^ forced.map_or(0, digest)));
        let is_plain = error.is_none() && caller.algorithm.is_none();
        let choosing =
            match team.latest_choices.get(case.operation, fingerprint).filter(|_| is_plain) {
                Some(choice) => Ok(Choosing::Known(choice)),
                None => CallArguments::choose(caller, (&geometry, error), &call, team, forced),
            };
        BegunCall { call, choosing, geometry }
    }

    #[cold]
    #[track_caller]
    fn choose(
        caller: Caller<'_>,
        (geometry, error): (&Geometry, Option<String>),
        call: &Comm,
        team: &TeamState,
        forced: Option<&Algorithm>,
    ) -> Result<Choosing> {
        let error = error.or_else(|| team.reproducible.clone().err());
        match error.or_else(|| caller.algorithm?.check().err()) {
            Some(cause) => Err(call.invalid(cause)),
            None => Ok(choose(call, &geometry.case, geometry.own_bytes(), forced)),
        }
    }
}

/// The length of all blocks together, from their starts.
pub(crate) fn total(starts: &[usize]) -> usize {
    starts[starts.len() - 1]
}

#[cold]
fn wrong_length(what: &str, len: usize, unit: &str, wanted: usize) -> String {
    format!("the {what} has {len} {unit} but must have {wanted}")
}

#[cold]
pub(crate) fn no_such_root(root: usize, ranks: usize) -> String {
    format!("the root is {root}, but the ranks are 0 to {}", ranks - 1)
}

/// Alike on all ranks, since they run one build.
fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
