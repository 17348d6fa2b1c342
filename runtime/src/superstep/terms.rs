//! The values on which all ranks must agree at a sync.
//!
//! Every bundle carries its sender's terms, and a rank that finds others than its own passes nothing
//! on. Since the end of a sync depends on every rank, no rank gets there unless all agree.

/// One value, and how to say that two ranks differ in it.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub(super) name: &'static str,
    pub(super) value: u64,
    /// A digest means nothing to the reader of an error.
    pub(super) is_digest: bool,
}

impl Term {
    pub(super) fn count(name: &'static str, value: u64) -> Term {
        Term { name, value, is_digest: false }
    }

    pub(super) fn digest(name: &'static str, value: u64) -> Term {
        Term { name, value, is_digest: true }
    }
}

/// Appends the values as varints, so that an ordinary superstep's take a byte each.
pub(super) fn encode(terms: &[Term], bundle: &mut Vec<u8>) {
    for term in terms {
        postcard::to_io(&term.value, &mut *bundle).expect("a vector has room for a number");
    }
}

/// Takes another rank's values off `bundle`, or says how they differ from `terms`.
pub(super) fn check(
    terms: &[Term],
    bundle: &mut &[u8],
    own_rank: usize,
    other_rank: usize,
) -> Result<(), String> {
    for &Term { name, value, is_digest } in terms {
        match postcard::take_from_bytes::<u64>(bundle) {
            Ok((theirs, rest)) if theirs == value => *bundle = rest,
            Ok((theirs, _)) if !is_digest => {
                return Err(format!(
                    "ranks disagree on {name}: {value} on rank {own_rank}, but {theirs} on rank {other_rank}"
                ));
            }
            _ => return Err(format!("rank {own_rank} and rank {other_rank} disagree on {name}")),
        }
    }
    Ok(())
}
