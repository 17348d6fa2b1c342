//! The bodies of the fuzz targets that need the runtime's insides. Each panics on a fault.

mod frames;

pub use frames::frames;

pub use crate::job::fuzzing::{control, handshake};

#[cfg(test)]
mod tests {
    use super::*;

    /// Keeps the targets working between runs of the fuzzer.
    #[test]
    fn the_targets_survive_seeded_noise() {
        let mut noise = blake3::Hasher::new().finalize_xof();
        for length in 0..200 {
            let mut input = vec![0; length];
            noise.fill(&mut input);
            frames(&input[..length % 24]);
            handshake(&input);
            control(&input.iter().map(|byte| byte % 12).collect::<Vec<_>>());
        }
    }
}
