use superstep::testing::Processes;
use superstep::{Bsp, Result};

use crate::pattern;

/// The seconds that rank 0 takes to put 1 MB, in all, to two others. A loaded machine only adds to
/// that, so the tests check that it is no less than the knobs say; the benchmark checks the rest.
async fn seconds_for_a_megabyte(bsp: &mut Bsp) -> Result<f64> {
    let (area, start) = (bsp.register(vec![0u8; 500_000]), bsp.time());
    if bsp.rank() == 0 {
        (1..3).for_each(|to| bsp.put(to, area, 0, &pattern(to, 500_000)));
    }
    bsp.sync().await?;
    assert!(bsp.rank() == 0 || bsp[area] == pattern(bsp.rank(), 500_000));
    Ok(bsp.time() - start)
}

#[test]
fn the_variables_limit_a_rank_over_all_its_links() {
    let job = Processes::new(3).setting("BSP_SLOTS", "4").setting("BSP_SLOT_SIZE", "40");
    assert!(job.run(seconds_for_a_megabyte).unwrap()[0] > 0.95 * 1e6 / 9.125e6);
}

#[test]
fn pacing_can_be_set_in_code() {
    let seconds = Processes::new(3).run(async |bsp| {
        let mut pacing = bsp.pacing();
        (pacing.packet_size, pacing.send_latency) = (10_000, std::time::Duration::from_millis(1));
        bsp.set_pacing(pacing);
        seconds_for_a_megabyte(bsp).await
    });
    assert!(seconds.unwrap()[0] > 0.95 * 0.1);
}

#[test]
fn a_wrong_knob_fails_the_job_by_name() {
    let error = Processes::new(2)
        .setting("BSP_SLOTS", "four")
        .run(async |bsp| bsp.sync().await)
        .unwrap_err();
    assert!(error.to_string().contains("BSP_SLOTS is \"four\""), "{error}");
}
