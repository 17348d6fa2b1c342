//! SimGrid's platform files. The simulator indexes and divides by what they give.
#![no_main]

use superstep_hostfiles::platform::Platform;
use superstep_routing::Router;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(platform) = Platform::parse(input, "file") else { return };
    assert!(!platform.hosts.is_empty());
    for link in &platform.network.links {
        assert!(
            link.bandwidth > 0.0 && link.latency >= 0.0 && link.latency.is_finite(),
            "{link:?}"
        );
    }
    let (links, mut router) = (platform.network.links.len(), Router::new(platform.network));
    let hosts = || platform.hosts.iter().step_by(platform.hosts.len().div_ceil(20));
    for (from, to) in hosts().flat_map(|from| hosts().map(move |to| (from.node, to.node))) {
        assert!(router.links(from, to).into_iter().flatten().all(|link| link < links));
    }
});
