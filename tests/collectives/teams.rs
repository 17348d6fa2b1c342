//! Teams from `split`, and collectives beside supersteps.

use superstep::Result;
use superstep::prelude::*;
use superstep::testing::processes;

/// Rounds of a put, a message and a collective. `members` are the team's ranks in the whole job.
async fn work(team: &mut Bsp, members: &[usize], rounds: usize) -> Result<()> {
    let (me, previous) = (members[team.rank()], members[team.previous()]);
    let inbox = team.register(vec![0]);
    for round in 0..rounds {
        team.put(team.next(), inbox, 0, &[me + round]);
        team.send(team.next(), 0, &[me]).await?;
        let mut all = vec![0; team.size()];
        team.allgather(&[me], &mut all).await?;
        assert_eq!(all, members);
        assert_eq!(team.recv(None, None).await?.to_vec::<usize>()?, [previous]);
        team.sync().await?;
        assert_eq!(team[inbox], [previous + round]);
    }
    Ok(())
}

#[test]
fn nested_teams_run_side_by_side_at_their_own_pace() {
    processes(9, async |bsp| {
        let rank = bsp.rank();
        let mut row = bsp.split(rank as u64 / 3, 0).await?;
        let mut parity = bsp.split(u64::MAX - rank as u64 % 2, -(rank as i64)).await?;
        let mut half = parity.split((parity.rank() < 2).into(), 0).await?;

        let in_row: Vec<_> = (rank / 3 * 3..).take(3).collect();
        let in_parity: Vec<_> = (0..9).rev().filter(|other| other % 2 == rank % 2).collect();
        let in_half = if parity.rank() < 2 { &in_parity[..2] } else { &in_parity[2..] };
        let everyone: Vec<_> = (0..9).collect();
        tokio::try_join!(
            work(&mut row, &in_row, 2 + rank / 3 * 4),
            work(&mut parity, &in_parity, 3 + rank % 2),
            work(&mut half, in_half, in_half[0]),
            work(bsp, &everyone, 3),
        )
        .map(drop)
    })
    .unwrap();
}

#[test]
fn every_algorithm_works_in_a_team_whose_ranks_are_renumbered() {
    processes(6, async |bsp| {
        let team = bsp.split((bsp.rank() % 3 == 0).into(), bsp.rank() as i64 * 5 % 7).await?;
        crate::grid::sample::<u64>(&team, &[9], team.size()).await
    })
    .unwrap();
}

#[test]
fn a_rank_may_be_a_team_by_itself() {
    processes(3, async |bsp| {
        let mut alone = bsp.split(bsp.rank() as u64, 0).await?;
        work(&mut alone, &[bsp.rank()], bsp.rank()).await
    })
    .unwrap();
}

#[test]
fn collectives_leave_the_callers_superstep_alone() {
    processes(4, async |bsp| {
        let (inbox, queue) = (bsp.register(vec![9, 1]), bsp.queue::<usize>());
        bsp.put(bsp.next(), inbox, 0, &[bsp.rank()]);
        bsp.enqueue(bsp.next(), queue, &bsp.rank());
        // These two run supersteps of their own.
        bsp.using("two-phase").bcast(1, &mut [0u8; 9]).await?;
        let comm = bsp.comm().clone();
        comm.using("ladner-fischer").scan(&mut bsp[inbox][1..], Sum).await?;
        assert_eq!((bsp.superstep(), &bsp[inbox]), (0, &[9, bsp.rank() + 1][..]));

        bsp.sync().await?;
        assert_eq!(bsp[inbox][0], bsp.previous());
        assert_eq!(bsp.messages(queue)?, [(bsp.previous(), bsp.previous())]);
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_part_and_its_team_do_not_mistake_each_others_size_or_choices() {
    processes(3, async |bsp| {
        let members = if bsp.rank() == 0 { vec![0] } else { vec![1, 2] };
        let part = bsp.comm().among(&members);
        for _ in 0..3 {
            let (mut of_part, mut of_all) = ([1u64; 2000], [1u64; 2000]);
            part.allreduce(&mut of_part, Sum).await?;
            bsp.allreduce(&mut of_all, Sum).await?;
            assert_eq!((of_part, of_all), ([members.len() as u64; 2000], [3; 2000]));
        }
        Ok(())
    })
    .unwrap();
}
