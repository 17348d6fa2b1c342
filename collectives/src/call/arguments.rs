//! Checking a typed call's arguments, and beginning it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use superstep_runtime::Signature;

use super::running::{Begun, Plan, TeamState};
use crate::Operator;
use crate::api::Caller;
use crate::model::{Case, Operation, Order};
use crate::tuning::choose;

/// A call's arguments, without their types and without the data.
pub(crate) struct Arguments<'a> {
    caller: Caller<'a>,
    signature: Signature,
    case: Case,
    /// In the whole vector.
    elements: usize,
    root: usize,
    /// Where each rank's block starts, if they are uneven; then the same for an all-to-all's output.
    starts: [Vec<usize>; 2],
    fault: Option<String>,
}

impl<'a> Arguments<'a> {
    /// A call on a vector of `len` elements.
    pub fn vector<T>(
        caller: Caller<'a>,
        operation: Operation,
        name: &'static str,
        len: usize,
    ) -> Self {
        Arguments::new(caller, operation, Signature::new(name).elements::<T>(len), size_of::<T>())
            .sized(len)
    }

    /// A call on one block of `len` elements for each rank.
    pub fn blocks<T>(
        caller: Caller<'a>,
        operation: Operation,
        name: &'static str,
        len: usize,
    ) -> Self {
        Arguments::vector::<T>(caller, operation, name, len)
            .sized(len.saturating_mul(caller.comm.size()))
    }

    /// A call on blocks whose `counts` all ranks know.
    pub fn uneven<T>(
        caller: Caller<'a>,
        operation: Operation,
        name: &'static str,
        counts: &[usize],
    ) -> Self {
        let signature = Signature::new(name).elements::<T>(total(counts)).detail(digest(counts));
        Arguments::new(caller, operation, signature, size_of::<T>())
            .sized(total(counts))
            .listing(0, counts)
    }

    /// An all-to-all in which each rank knows only its own counts.
    pub fn pairs<T>(caller: Caller<'a>, sent: &[usize], received: &[usize]) -> Self {
        let signature = Signature::new("alltoallv").element_type::<T>();
        let (kept, expected) = (own(caller, sent), own(caller, received));
        Arguments::new(caller, Operation::Alltoall, signature, size_of::<T>())
            .listing(0, sent)
            .listing(1, received)
            .require(kept == expected, || {
                format!("this rank sends itself {kept} elements but expects {expected}")
            })
    }

    pub fn new(
        caller: Caller<'a>,
        operation: Operation,
        signature: Signature,
        element: usize,
    ) -> Self {
        let case = Case { element, ..Case::new(operation, 0) };
        Arguments {
            caller,
            signature,
            case,
            elements: 0,
            root: 0,
            starts: Default::default(),
            fault: None,
        }
    }

    pub fn sized(mut self, elements: usize) -> Self {
        (self.elements, self.case.bytes) = (elements, elements.saturating_mul(self.case.element));
        let fits = isize::try_from(self.case.bytes).is_ok();
        self.require(fits, || "the blocks add up to more than memory can hold".into())
    }

    fn listing(mut self, side: usize, counts: &[usize]) -> Self {
        let (given, ranks, element) = (counts.len(), self.caller.comm.size(), self.case.element);
        let ends = counts.iter().scan(0usize, |end, count| {
            *end = end.saturating_add(count.saturating_mul(element));
            Some(*end)
        });
        self.starts[side] = [0].into_iter().chain(ends).collect();
        self.case.uneven = true;
        self.require(given == ranks, || format!("there are {given} counts for {ranks} ranks"))
    }

    pub fn root(mut self, root: usize) -> Self {
        let ranks = self.caller.comm.size();
        (self.root, self.signature) = (root, self.signature.root(root));
        self.require(root < ranks, || no_such_root(root, ranks))
    }

    pub fn operator<T, O: Operator<T>>(mut self, operator: &O) -> Self {
        self.signature = self.signature.detail(
            O::NAME.bytes().fold(0, |code, letter| code.rotate_left(7) ^ u64::from(letter)),
        );
        self.order(if operator.commutes() { Order::Any } else { Order::Rank })
    }

    pub fn order(mut self, order: Order) -> Self {
        self.case.order = order;
        self
    }

    pub fn in_place(mut self) -> Self {
        self.case.in_place = true;
        self
    }

    pub fn non_blocking(mut self) -> Self {
        self.case.blocking = false;
        self
    }

    /// Checks the number of elements in the buffer called `what`.
    pub fn expect(self, what: &str, len: usize, wanted: usize) -> Self {
        self.require(len == wanted, || {
            format!("the {what} has {len} elements but must have {wanted}")
        })
    }

    pub fn elements(&self) -> usize {
        self.elements
    }

    /// Checks a buffer that holds the whole vector.
    pub fn expect_whole(self, what: &str, len: usize) -> Self {
        let wanted = self.elements;
        self.expect(what, len, wanted)
    }

    /// The same for a buffer that only the root needs.
    pub fn expect_whole_at_root(self, what: &str, len: usize) -> Self {
        if self.caller.comm.rank() == self.root { self.expect_whole(what, len) } else { self }
    }

    /// Checks that the vector is one block for each rank.
    pub fn expect_blocks(self) -> Self {
        let (len, ranks) = (self.elements, self.caller.comm.size());
        self.require(len.is_multiple_of(ranks), || {
            format!("the input's {len} elements are not {ranks} equal blocks")
        })
    }

    fn require(mut self, holds: bool, fault: impl FnOnce() -> String) -> Self {
        if !holds {
            self.fault.get_or_insert_with(fault);
        }
        self
    }

    /// Numbers the call and chooses its algorithm.
    #[track_caller]
    pub fn begin(self) -> Begun {
        let Arguments { caller, mut signature, mut case, root, starts, fault, .. } = self;
        let shared = TeamState::of(caller.comm);
        let reproducible = shared.reproducible.clone().map(|always| always || caller.reproducible);
        if case.operation.combines() && reproducible == Ok(true) {
            case.order = Order::Sequential;
        }
        case.element = case.element.max(1);
        let forced = caller.algorithm.filter(|algorithm| !algorithm.is_auto());
        signature = signature.detail(case.order as u64 ^ forced.map_or(0, digest));
        let call = caller.comm.begin(signature);
        let fault = fault.or(reproducible.err()).or_else(|| caller.algorithm?.check().err());
        let choosing = match fault {
            Some(cause) => Err(call.invalid(cause)),
            None => Ok(choose(&call, &case, forced)),
        };
        Begun { call, choosing, plan: Plan { case, root, starts } }
    }
}

pub(crate) fn total(counts: &[usize]) -> usize {
    counts.iter().fold(0, |total, &count| total.saturating_add(count))
}

/// This rank's count. If there is none, the call fails for that reason.
pub(crate) fn own(caller: Caller<'_>, counts: &[usize]) -> usize {
    counts.get(caller.comm.rank()).copied().unwrap_or(0)
}

pub(crate) fn no_such_root(root: usize, ranks: usize) -> String {
    format!("the root is {root}, but the ranks are 0 to {}", ranks - 1)
}

/// Alike on all ranks, since they run one build.
fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
