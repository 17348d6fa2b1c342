//! All ranks choose alike, and a search changes nothing but the time.

use std::time::Duration;

use superstep::prelude::*;
use superstep::testing::{Processes, Simulated};
use superstep::{Result, Signature};
use superstep_collectives::raw::tuning::{
    Case, Layout, Operation, Trial, candidates, cheapest, choose, observe_now,
};

use crate::{agreed, chosen, switched_hosts};

const SIZES: [usize; 6] = [3000, 40_000, 3000, 8, 40_000, 9000];

/// Asks for several choices while each rank is held up elsewhere, and takes the answers in an
/// order of its own. Then does the same with real calls.
async fn overlapping(bsp: &mut Bsp) -> Result<Vec<String>> {
    let mut asked = Vec::new();
    for (index, bytes) in SIZES.into_iter().enumerate() {
        let call = bsp.begin(Signature::new("allreduce"));
        asked.push((
            index,
            choose(&call, &Case::new(Operation::Allreduce, bytes), None, None),
            call,
        ));
        bsp.compute(Duration::from_millis(40 * ((bsp.rank() + index) % 3) as u64)).await;
    }
    asked.rotate_left(bsp.rank() % SIZES.len());
    let mut choices = vec![String::new(); SIZES.len()];
    for (index, choosing, call) in asked {
        choices[index] = call.finish(choosing.wait().await)?.to_string();
    }

    let mut requests = Vec::from(SIZES.map(|bytes| {
        bsp.start_scan((0..bytes / 8).map(|index| index + bsp.rank()).collect(), Sum)
    }));
    requests.rotate_left(bsp.rank() % SIZES.len());
    for request in requests {
        let sum = |index| (0..=bsp.rank()).map(|rank| index + rank).sum::<usize>();
        assert!(request.await?.iter().enumerate().all(|(index, &found)| found == sum(index)));
    }
    Ok(choices)
}

#[test]
fn calls_in_flight_agree_under_any_schedule() {
    for (seed, search) in (0..4).zip(["no", "yes"].into_iter().cycle()) {
        let job = Simulated::new(5).seed(seed).setting("BSP_COLL_ENABLE_SEARCH", search);
        agreed(job.run(overlapping));
    }
}

#[test]
fn real_ranks_agree_whatever_their_timings() {
    let job = Processes::new(4).setting("BSP_COLL_ENABLE_SEARCH", "yes");
    let job = job.setting("BSP_COLL_SEARCH_BUDGET", "0.03").hosts(&[0, 1, 1, 2]);
    agreed(job.run(overlapping));
}

#[test]
fn a_search_keeps_data_and_rank_order_and_happens_once() {
    let times = switched_hosts(6).setting("BSP_COLL_ENABLE_SEARCH", "yes").run(async |bsp| {
        let mut times = Vec::new();
        for length in [900, 1000] {
            let (input, mut output) = (vec![bsp.rank() as u64 + 1; length], vec![0; length]);
            let append = |left: u64, right: u64| left * 10u64.pow(right.ilog10() + 1) + right;
            let start = bsp.time();
            bsp.allreduce_into(&input, &mut output, append).await?;
            times.push(bsp.time() - start);
            assert_eq!(output, vec![123456; length]);
        }
        Ok(times)
    });
    assert!(times.unwrap().iter().all(|times| times[1] < times[0] / 5.0));
}

#[test]
fn a_search_finds_the_best_despite_a_wrong_model() {
    let file = crate::tuning_file("[[parameters]]\nalpha = 0.1\nbeta = 8e-8");
    let job = switched_hosts(7).setting("BSP_COLL_TUNING_FILE", file.to_str().unwrap());
    let case = Case::new(Operation::Bcast, 32 << 10);
    let time = async |bsp: &Bsp, trial: &mut Trial, choice| {
        bsp.barrier().await?;
        let start = bsp.time();
        trial.run(bsp, choice).await?;
        bsp.allreduce_value(bsp.time() - start, Max).await
    };
    let (model, searched, best) =
        agreed(job.setting("BSP_COLL_ENABLE_SEARCH", "yes").run(async |bsp| {
            let (layout, parameters) = (Layout::of(bsp), observe_now(bsp).await?);
            let model = cheapest(&case, &layout, &parameters);
            let searched = chosen(bsp, case.operation, case.bytes).await?;
            let (mut trial, mut times) = (Trial::new(&case, bsp.size()), Vec::new());
            time(bsp, &mut trial, model).await?;
            for choice in candidates(&case, &layout, &parameters) {
                times.push((choice.to_string(), time(bsp, &mut trial, choice).await?));
            }
            let of = |name: String| times.iter().find(|time| time.0 == name).unwrap().1;
            let best = times.iter().map(|time| time.1).fold(f64::MAX, f64::min);
            Ok((of(model.to_string()), of(searched), best))
        }));
    assert!(searched <= 1.05 * best && model > 1.2 * best, "{model}, {searched}, {best}");
}

#[test]
fn a_search_keeps_to_its_budget() {
    let job = switched_hosts(8)
        .setting("BSP_COLL_ENABLE_SEARCH", "yes")
        .setting("BSP_COLL_SEARCH_BUDGET", "0.1");
    let times = job.run(async |bsp| {
        observe_now(bsp).await?;
        let start = bsp.time();
        chosen(bsp, Operation::Bcast, 256 << 10).await?;
        let searched = bsp.time();
        chosen(bsp, Operation::Bcast, 4 << 20).await?;
        Ok((searched - start, bsp.time() - searched))
    });
    for (fitting, too_long) in times.unwrap() {
        assert!((0.04..0.13).contains(&fitting) && too_long < 0.001, "{fitting}, {too_long}");
    }
}
