//! What ranks must agree on in a collective on arrays.

use std::hash::BuildHasher;
use std::sync::{LazyLock, Mutex};

use rustc_hash::{FxBuildHasher, FxHashMap};
use superstep_runtime::Signature;

use crate::arrays::Array;

/// Descriptions are kept for good. Past this many, a report gives only the dtype's name.
const MOST_DESCRIPTIONS: usize = 1 << 12;

/// Adds the dtype of `array`, the number of `bytes` if ranks must agree on it, and with `is_shaped`
/// the shape. Dimensions of length 1 do not count.
#[inline]
pub fn with_array(
    signature: Signature,
    array: &Array,
    bytes: Option<usize>,
    is_shaped: bool,
) -> Signature {
    let count = bytes.map(|bytes| bytes / array.item_size.max(1));
    let signature = signature.of_dtype(count, array.dtype.name());
    let shape = || array.shape().iter().filter(|&&length| is_shaped && length != 1);
    let has_shape = shape().count() > 1;
    if !has_shape && array.other_format().is_empty() {
        return signature;
    }
    let shape = Vec::from_iter(shape().filter(|_| has_shape));
    let digest = FxBuildHasher.hash_one((&shape, array.other_format(), array.dtype.name()));
    let describe = || match has_shape {
        true => format!("{} in the shape {shape:?}", array.describe_dtype()),
        false => array.describe_dtype(),
    };
    let shown = count.zip(description(digest, describe));
    shown.map_or(signature, |(count, text)| signature.length(count, text)).detail(digest)
}

fn description(digest: u64, describe: impl FnOnce() -> String) -> Option<&'static str> {
    static KNOWN: LazyLock<Mutex<FxHashMap<u64, &str>>> = LazyLock::new(Mutex::default);
    let mut known = crate::lock(&KNOWN);
    if known.len() < MOST_DESCRIPTIONS {
        known.entry(digest).or_insert_with(|| describe().leak());
    }
    known.get(&digest).copied()
}
