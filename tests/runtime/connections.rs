//! What the library tells all ranks at a sync travels along the sync plan, and opens no mesh.

use superstep::testing::{Processes, simulated};
use superstep::{Bsp, Signature};
use superstep_runtime::raw::{CommInternals, Supersteps, SyncPattern, SyncPlan};

use crate::pattern;

fn sockets() -> usize {
    let targets = std::fs::read_dir("/proc/self/fd").unwrap();
    let targets = targets.filter_map(|entry| std::fs::read_link(entry.ok()?.path()).ok());
    targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count()
}

/// Registers areas whose lengths differ, and returns how many sockets the sync has opened.
async fn register_uneven(bsp: &mut Bsp, count: usize, plan: SyncPlan) -> superstep::Result<usize> {
    bsp.set_sync_plan(plan);
    let before = sockets();
    let length = |area: usize, rank: usize| 1 + (area + rank) % 5;
    let areas: Vec<_> =
        (0..count).map(|area| bsp.register(vec![0u8; length(area, bsp.rank())])).collect();
    bsp.sync().await?;
    let opened = sockets().saturating_sub(before);
    for (index, &area) in areas.iter().enumerate() {
        bsp.put(bsp.next(), area, length(index, bsp.next()) - 1, &[7]);
    }
    bsp.sync().await?;
    assert!(areas.iter().all(|&area| bsp[area].last() == Some(&7)));
    Ok(opened)
}

/// Bruck's plan has a peer on either side in each round, and two ranks may dial each other at once.
fn assert_logarithmic(opened: Vec<usize>) {
    let rounds = opened.len().next_power_of_two().ilog2() as usize;
    assert!(opened.iter().all(|&sockets| sockets <= 2 * 2 * rounds), "{opened:?}");
}

#[test]
fn uneven_areas_on_48_hosts_open_few_connections() {
    for plan in [
        SyncPlan::Messages(SyncPattern::Bruck { radix: 2 }),
        SyncPlan::Messages(SyncPattern::Tree { radix: 2 }),
    ] {
        let job = Processes::new(48).hosts(&Vec::from_iter(0..48));
        assert_logarithmic(job.run(async |bsp| register_uneven(bsp, 3, plan).await).unwrap());
    }
}

#[test]
#[ignore = "starts 512 processes"]
fn ten_uneven_areas_on_512_local_ranks_open_few_connections() {
    let plan = SyncPlan::Messages(SyncPattern::Bruck { radix: 2 });
    let opened = Processes::new(512)
        .setting("BSP_TRANSPORT", "tcp")
        .run(async |bsp| register_uneven(bsp, 10, plan).await);
    assert_logarithmic(opened.unwrap());
}

#[test]
fn every_rank_learns_every_announcement_under_every_plan() {
    let announcements: [fn(usize) -> Vec<u8>; 4] = [
        |rank| pattern(rank, rank % 3 * 50),
        |_| pattern(0, 9),
        |rank| pattern(1, if rank == 0 { 300_000 } else { 0 }),
        |_| Vec::new(),
    ];
    for (size, radix) in [(1, 2), (2, 2), (7, 2), (11, 3), (16, 4), (13, 32)] {
        for plan in [
            SyncPlan::Messages(SyncPattern::Bruck { radix }),
            SyncPlan::Messages(SyncPattern::Tree { radix }),
        ] {
            simulated(size, async |bsp| {
                let mut steps = Supersteps::new(bsp);
                steps.set_sync_plan(plan);
                for announcement in announcements {
                    for part in announcement(bsp.rank()).chunks(40) {
                        steps.announce(part);
                    }
                    steps.sync_as(Signature::new("sync"), &[]).await?;
                    for rank in 0..size {
                        assert!(steps.announced_by(rank) == announcement(rank), "{plan:?}");
                    }
                }
                Ok(())
            })
            .unwrap();
        }
    }
}
