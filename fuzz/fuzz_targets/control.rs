//! Control frames, and the coordinator that takes them.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| superstep_runtime::testing::fuzzing::control(input));
