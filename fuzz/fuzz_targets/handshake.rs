//! Both sides of the handshake.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| superstep_runtime::testing::fuzzing::handshake(input));
