//! `testing::processes`.

use std::time::Duration;

use superstep::testing::{Processes, processes};
use superstep::{Bsp, Error, Result};

pub async fn pass_round(bsp: &mut Bsp) -> Result<usize> {
    let inbox = bsp.register(vec![0usize]);
    bsp.put(bsp.next(), inbox, 0, &[bsp.rank()]);
    bsp.sync().await?;
    Ok(bsp[inbox][0])
}

#[test]
fn a_test_may_loop_over_sizes() {
    for size in [1, 2, 3, 8, 17] {
        let expected: Vec<usize> = (0..size).map(|rank| (rank + size - 1) % size).collect();
        assert_eq!(processes(size, pass_round), Ok(expected));
    }
}

#[test]
fn ranks_are_processes_of_their_own() {
    let mut pids = processes(4, async |_| Ok(std::process::id())).unwrap();
    pids.push(std::process::id());
    pids.sort_unstable();
    pids.dedup();
    assert_eq!(pids.len(), 5);
}

#[test]
fn later_ranks_see_the_outcomes_of_earlier_calls() {
    let first = processes(2, async |_| Ok(std::process::id())).unwrap();
    let failed = processes(2, async |_| Err::<(), _>(Error::other("no luck"))).unwrap_err();
    let seen = processes(2, async |_| Ok((first.clone(), failed.clone()))).unwrap();
    assert_eq!(seen, vec![(first, failed); 2]);
}

#[test]
fn a_value_may_be_longer_than_a_control_frame() {
    let text = |rank: usize| rank.to_string().repeat(17 << 20);
    let values = processes(2, async |bsp| Ok(text(bsp.rank()))).unwrap();
    assert!(values == [text(0), text(1)]);
}

#[test]
fn hosts_and_variables_reach_the_ranks() {
    let job = Processes::new(3).hosts(&[4, 1, 4]).variable("COLOUR", "red");
    let seen =
        job.run(async |bsp| Ok(format!("{} {:?}", bsp.host_name(), std::env::var("COLOUR"))));
    assert_eq!(
        seen.unwrap(),
        ["host4", "host1", "host4"].map(|host| format!("{host} Ok(\"red\")"))
    );
}

#[test]
fn impossible_jobs_are_refused() {
    let cause = |job: Processes| job.run(pass_round).unwrap_err().to_string();
    assert_eq!(cause(Processes::new(0)), "a job needs at least one rank");
    assert_eq!(
        cause(Processes::new(3).hosts(&[0])),
        "hosts are given for 1 ranks, but there are 3"
    );
    assert!(cause(Processes::new(1).setting("BSP_PORTS", "9-1")).starts_with("BSP_PORTS=9-1: "));
}

#[test]
fn a_job_that_never_ends_times_out() {
    let job = Processes::new(2).timeout(Duration::from_millis(300));
    let outcome = job.run(async |_| -> Result<()> {
        loop {
            std::thread::park();
        }
    });
    assert!(matches!(outcome, Err(Error::Timeout(_))), "{outcome:?}");
}
