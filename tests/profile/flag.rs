//! `bsprun --profile`.

use superstep::Error;

use crate::support::{Launch, bsprun, program, run_in};
use crate::trace::{Trace, names};

#[test]
fn a_job_that_fails_keeps_its_profile() {
    let job = program(async |bsp| {
        bsp.sync().await?;
        if bsp.rank() == 1 { Err(Error::other("no luck")) } else { bsp.sync().await }
    });
    let trace = Trace::new();
    bsprun()
        .args(["-n", "2", "--profile"])
        .arg(trace.path())
        .args(job)
        .finish()
        .expect(1, &["no luck"]);
    assert_eq!(names(&trace.of(1, "superstep")), ["sync"]);
    assert!(
        trace.events().iter().any(|event| event["args"]["error"].to_string().contains("no luck"))
    );
}

#[test]
fn a_simulated_job_has_a_profile_of_every_rank() {
    let trace = Trace::new();
    let line = "-platform ring:3,1Gbps,1us --profile run.json bcast ring_bcast --bytes 5000";
    run_in(trace.path().parent().unwrap(), line, &[]).ok();
    // One broadcast warms up, and one is timed.
    assert!((10_000..10_100).contains(&trace.bytes_sent(1, 2)), "{}", trace.bytes_sent(1, 2));
}

#[test]
fn a_file_that_cannot_be_written_stops_the_job_before_it_starts() {
    let ended = bsprun().args(["--profile", "/nonexistent/run.json", "echo", "ran"]).finish();
    ended.refused("cannot write the profile /nonexistent/run.json");
}
