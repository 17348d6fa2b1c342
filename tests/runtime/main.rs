//! Messages, supersteps and the aggregator, on real processes.

mod aggregator;
mod background;
mod blocking;
mod cancellation;
mod connections;
mod faults;
mod floods;
mod instructions;
mod many_handles;
mod messages;
mod model;
mod pacing;
mod raw;
mod shared_memory;
mod sleeping;
mod start_up;
mod supersteps;
#[path = "../support/mod.rs"]
mod support;
mod value_messages;
mod values;

/// Bytes that differ with `seed` and with their position.
fn pattern(seed: usize, length: usize) -> Vec<u8> {
    static PERIOD: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| {
        (0..2 * 4099).map(|index| (index % 4099 * 31 + index % 4099 / 256) as u8).collect()
    });
    let mut bytes = PERIOD[seed * 7 % 4099..][..4099].repeat(length / 4099 + 1);
    bytes.truncate(length);
    bytes
}
