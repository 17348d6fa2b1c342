//! SimGrid's platform files. The simulator indexes and divides by what they give.
#![no_main]

use superstep_hostfiles::platform::Platform;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(platform) = Platform::parse(input, "file") else { return };
    assert!(!platform.hosts.is_empty());
    for link in &platform.links {
        assert!(
            link.bandwidth > 0.0 && link.latency >= 0.0 && link.latency.is_finite(),
            "{link:?}"
        );
    }
    let mut crossed = platform.routes.iter().flat_map(|route| &route.links);
    assert!(crossed.all(|&link| link < platform.links.len()));
});
