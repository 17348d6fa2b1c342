//! What real processes observe of their processors. The figures are the machine's, so these tests
//! check when they are taken and that all ranks have the same.

use superstep::prelude::*;
use superstep::testing::Processes;
use superstep_collectives::raw::tuning::{ModelParameters, known_parameters, observe_now};

use crate::support::on_every_transport;

fn agreed<T: PartialEq + std::fmt::Debug>(values: superstep::Result<Vec<T>>) -> T {
    let mut values = values.unwrap();
    assert!(values.iter().all(|value| *value == values[0]), "the ranks differ: {values:?}");
    values.swap_remove(0)
}

#[test]
fn one_host_observes_only_when_long_calls_add_up() {
    for ranks in [2, 4] {
        let [assumed, after_short, after_half, after_all] =
            agreed(Processes::new(ranks).run(async |bsp| {
                let mut seen = [known_parameters(bsp).await?; 4];
                for _ in 0..300 {
                    bsp.bcast(0, &mut [0u8; 4096]).await?;
                }
                seen[1] = known_parameters(bsp).await?;
                let mut data = vec![0u8; (8 << 20) / ranks];
                for after in &mut seen[2..] {
                    for _ in 0..64 {
                        bsp.bcast(0, &mut data).await?;
                    }
                    *after = known_parameters(bsp).await?;
                }
                Ok(seen)
            }));
        assert!(assumed == after_short && assumed == after_half);
        assert!(after_all.overhead != assumed.overhead && after_all.copy != assumed.copy);
    }
}

#[test]
fn collectives_are_right_with_what_was_observed() {
    for job in [2, 5].into_iter().flat_map(on_every_transport) {
        let (assumed, observed): (ModelParameters, _) = agreed(job.run(async |bsp| {
            let both = (known_parameters(bsp).await?, observe_now(bsp).await?);
            let mut sums = vec![bsp.rank() as u64; 100_000];
            bsp.allreduce(&mut sums, Sum).await?;
            assert!(sums.iter().all(|&sum| sum == (0..bsp.size() as u64).sum::<u64>()));
            Ok(both)
        }));
        assert!(observed.overhead != assumed.overhead && observed.combine != assumed.combine);
    }
}

#[test]
fn ranks_that_share_a_host_among_several_observe_their_own_link() {
    for hosts in [&[0, 0, 1, 0, 0][..], &[0, 0, 1, 1]] {
        let (assumed, observed) =
            agreed(Processes::new(hosts.len()).hosts(hosts).run(async |bsp| {
                // A team of one rank a host has no such link, and its figures must not serve the whole.
                let is_leader = [0, 2].contains(&bsp.rank());
                let part = bsp.split(is_leader.into(), 0).await?;
                if is_leader {
                    observe_now(&part).await?;
                }
                Ok((known_parameters(bsp).await?, observe_now(bsp).await?))
            }));
        assert!(observed.local_overhead != assumed.local_overhead);
        assert!(observed.alpha != assumed.alpha);
    }
}

#[test]
fn a_pair_whose_cores_other_ranks_crowd_keeps_its_assumptions() {
    let cores = std::thread::available_parallelism().unwrap().get();
    if !(2..=32).contains(&cores) {
        return eprintln!("skipped: it needs 2 to 32 cores");
    }
    let (assumed, observed) = agreed(Processes::new(2 * cores).run(async |bsp| {
        let pair = bsp.split((bsp.rank() / 2) as _, 0).await?;
        Ok((known_parameters(&pair).await?, observe_now(&pair).await?))
    }));
    assert_eq!(assumed, observed);
}

#[test]
fn pacing_between_hosts_is_not_taken_for_the_processors_time() {
    let job = Processes::new(3).hosts(&[0, 0, 1]).setting("BSP_SLOT_SIZE", "1460");
    let (assumed, observed) =
        agreed(job.run(async |bsp| Ok((known_parameters(bsp).await?, observe_now(bsp).await?))));
    let of_cores = |model: ModelParameters| [model.overhead, model.copy, model.local_copy];
    assert_eq!(of_cores(assumed), of_cores(observed));
    assert!(observed.alpha != assumed.alpha);
}

#[test]
fn a_paced_host_keeps_its_assumptions() {
    let job = Processes::new(2).setting("BSP_SLOT_SIZE", "1460");
    let (assumed, observed) =
        agreed(job.run(async |bsp| Ok((known_parameters(bsp).await?, observe_now(bsp).await?))));
    assert_eq!(assumed, observed);
}
