//! The cores of a host whose ranks are pinned.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use superstep_runtime::raw::CommInternals;

use crate::rendezvous::{free_address, rank};
use crate::support::{Job, Launch, bsprun, program_of};

const RANKS: usize = 3;

fn usable_processors() -> Vec<usize> {
    let set = sched_getaffinity(None).unwrap();
    (0..CpuSet::MAX_CPU).filter(|&processor| set.is_set(processor)).collect()
}

#[test]
fn a_hosts_cores_are_the_union_of_its_ranks_affinity_sets() {
    let job = program_of(|| {
        let number = |name| std::env::var(name).unwrap().parse::<usize>().unwrap();
        let mut own = CpuSet::new();
        own.set(usable_processors()[number("BSP_RANK") % number("BSP_SPREAD")]);
        sched_setaffinity(None, &own).unwrap();
        superstep::run(async |bsp| {
            println!("{}", bsp.roster().host(bsp.rank()).cores);
            Ok(())
        })
    });
    // This is below the number of processors where a quota is.
    let most = std::thread::available_parallelism().unwrap().get().min(RANKS);
    for spread in (1..=most).map(|spread| spread.to_string()) {
        let mut launcher = bsprun();
        launcher.env("BSP_SPREAD", &spread).args(["-n", &RANKS.to_string()]).args(&job);
        assert_eq!(launcher.finish().ok().lines(), [&spread; RANKS]);

        let at = free_address();
        let start = |number| rank(&job, number, RANKS, at).env("BSP_SPREAD", &spread).start();
        for rank in (0..RANKS).map(start).collect::<Vec<Job>>() {
            assert_eq!(rank.finish().ok().lines(), [&spread]);
        }
    }
}
