//! A rank that waits leaves the processor to others.

use std::time::Duration;

use superstep::testing::Processes;

/// How long this thread has run, which a busy machine does not lengthen.
fn processor_time() -> Duration {
    let figures = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    Duration::from_nanos(figures.split(' ').next().unwrap().parse().unwrap())
}

/// The processor time of two ranks, of which the second waits for 800 ms.
fn milliseconds_used() -> Vec<u64> {
    let job = Processes::new(2).setting("BSP_WAIT", "sleep").setting("BSP_TRANSPORT", "tcp");
    let used = job.run(async |bsp| {
        let before = processor_time();
        // The first rank's message arrives while the second waits for its timer.
        tokio::time::sleep(Duration::from_millis([100, 800][bsp.rank()])).await;
        bsp.sync().await?;
        Ok((processor_time() - before).as_millis() as u64)
    });
    used.unwrap()
}

#[test]
fn a_rank_that_a_message_has_woken_goes_back_to_sleep() {
    let milliseconds = milliseconds_used();
    assert!(milliseconds.iter().all(|&used| used < 100), "{milliseconds:?}");
}

/// There it wakes every millisecond, in case it has yielded to the outer runtime.
#[tokio::test]
async fn a_rank_within_another_runtime_sleeps_too() {
    let milliseconds = milliseconds_used();
    assert!(milliseconds.iter().all(|&used| used < 400), "{milliseconds:?}");
}
