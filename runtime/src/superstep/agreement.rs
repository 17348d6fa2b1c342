//! The values on which all ranks must agree at a sync.
//!
//! Every message of the barrier carries its sender's values, and a rank that finds others than its
//! own passes nothing on. Since the end of a sync depends on every rank, no rank gets there unless
//! all agree.

/// One value, and how to say that two ranks differ in it.
#[derive(Clone, Copy)]
pub(super) struct AgreedValue {
    name: &'static str,
    value: u64,
    /// A digest means nothing to the reader of an error, so it is not shown.
    is_digest: bool,
}

impl AgreedValue {
    pub(super) fn count(name: &'static str, value: u64) -> AgreedValue {
        AgreedValue { name, value, is_digest: false }
    }

    pub(super) fn digest(name: &'static str, value: u64) -> AgreedValue {
        AgreedValue { name, value, is_digest: true }
    }
}

/// Appends the values as varints, so that an ordinary superstep's take a byte each.
pub(super) fn encode(values: &[AgreedValue], message: &mut Vec<u8>) {
    for agreed in values {
        match agreed.value {
            value @ ..0x80 => message.push(value as u8),
            value => {
                _ = postcard::to_io(&value, &mut *message).expect("a vector has room for a number")
            }
        }
    }
}

/// Says how the values that another rank has `encoded` differ from this rank's, if they do.
pub(super) fn check(
    values: &[AgreedValue],
    mut encoded: &[u8],
    own_rank: usize,
    other_rank: usize,
) -> Result<(), String> {
    for &AgreedValue { name, value, is_digest } in values {
        match postcard::take_from_bytes::<u64>(encoded) {
            Ok((theirs, rest)) if theirs == value => encoded = rest,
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
