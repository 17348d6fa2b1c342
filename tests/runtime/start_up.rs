//! Every way into a job takes the job's settings alike.

use superstep::testing::{Processes, Simulated};
use superstep::{Bsp, Result};
use superstep_runtime::raw::{CommInternals, SyncPattern, SyncPlan};

use crate::support::{Launch, bsprun, program_of};

const FORCED: (&str, &str) = ("BSP_COLL_SYNC", "tree,degree=3");

async fn follows_the_forced_plan(bsp: &mut Bsp) -> Result<bool> {
    bsp.sync().await?;
    Ok(bsp.sync_plan() == SyncPlan::Messages(SyncPattern::Tree { radix: 3 }))
}

#[test]
fn tests_follow_a_forced_sync_plan() {
    let (name, value) = FORCED;
    assert_eq!(
        Processes::new(4).setting(name, value).run(follows_the_forced_plan),
        Ok(vec![true; 4])
    );
    assert_eq!(
        Simulated::new(4).setting(name, value).run(follows_the_forced_plan),
        Ok(vec![true; 4])
    );
    assert_eq!(Simulated::new(4).run(follows_the_forced_plan), Ok(vec![false; 4]));
}

#[test]
fn run_and_join_follow_a_forced_sync_plan() {
    let job = program_of(|| {
        println!("{}", superstep::run(follows_the_forced_plan)?);
        tokio::runtime::Runtime::new()?.block_on(async {
            let mut bsp = Bsp::join().await?;
            println!("{}", follows_the_forced_plan(&mut bsp).await?);
            bsp.finish().await
        })
    });
    let ended = bsprun().env(FORCED.0, FORCED.1).args(["-n", "3"]).args(job).finish().ok();
    assert_eq!(ended.lines(), ["true"; 6]);
}

#[test]
fn a_wrong_way_to_wait_is_refused() {
    let outcome = Processes::new(2).setting("BSP_WAIT", "nap").run(async |_| Ok(()));
    assert!(outcome.unwrap_err().to_string().contains("must be auto, spin, yield or sleep"));
}
