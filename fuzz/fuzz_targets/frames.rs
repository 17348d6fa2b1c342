//! Frames, bundles and records between ranks.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| superstep_runtime::testing::fuzzing::frames(input));
