//! Loops that use the widest vectors of the processor on which they run.

/// On fewer bytes, the call and a wider loop's longer tail would cost more than they save.
const WIDE_FROM: usize = 512;

/// Runs `body`, a loop over `bytes` that is marked `#[inline(always)]`. It is compiled once for each
/// width. Rust never fuses or reorders arithmetic, so all widths give the same numbers.
#[inline(always)]
#[allow(unsafe_code)]
pub(super) fn with_widest_vectors(bytes: usize, body: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if bytes >= WIDE_FROM {
        #[target_feature(enable = "avx512bw")]
        fn with_512_bits(body: impl FnOnce()) {
            body();
        }
        #[target_feature(enable = "avx2")]
        fn with_256_bits(body: impl FnOnce()) {
            body();
        }
        if is_x86_feature_detected!("avx512bw") {
            // SAFETY: the processor has the feature, and so those that it builds on.
            return unsafe { with_512_bits(body) };
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: as above.
            return unsafe { with_256_bits(body) };
        }
    }
    // The baseline of 64-bit Arm has all the vectors that stable Rust can use.
    let _ = (bytes, WIDE_FROM);
    body();
}
