//! Ranks run a sound program over links in memory, and the input says how to damage what they write.
//!
//! Damaged traffic reaches every decoder from the frame's to the put's, which raw bytes would not.
//! The ranks may fail or stall, but not panic, and undamaged they must succeed.

use std::sync::Arc;
use std::task::{Context, Waker};

use crate::common::BoxFuture;
use crate::common::roster::{Host, Roster};
use crate::executor::clock::WallClock;
use crate::executor::rank::Rank;
use crate::executor::supervisor::Supervisor;
use crate::job::start::execute;
use crate::raw::{CommInternals, SyncPattern, SyncPlan};
use crate::transport::links::Links;
use crate::transport::memory::MemoryNetwork;
use crate::{Bsp, Error, Result};

/// The fewest among which both plans forward parcels.
const RANKS: usize = 4;
/// Words in a put that travels apart.
const LONG: usize = 4200;

/// Runs one damaged job. Two bytes choose the plan and the size of reads, and the rest are edits.
pub fn frames(input: &[u8]) {
    let Some((&[plan, read_limit], mut rest)) = input.split_first_chunk() else { return };
    let patterns = [SyncPattern::Bruck { radix: 2 }, SyncPattern::Tree { radix: 2 }];
    let plan = SyncPlan::Messages(patterns[usize::from(plan % 2)]);
    let edits: Vec<Edit> = std::iter::from_fn(|| Edit::take(&mut rest)).collect();
    let is_damaged = !edits.is_empty();
    let read_limit = 23 + usize::from(read_limit).pow(2);
    let (network, mut writes) = (MemoryNetwork::new(), 0);
    network.streams().read_limit = Box::new(move || read_limit);
    network.streams().damage = Box::new(move |written| {
        for edit in edits.iter().filter(|edit| edit.write == writes).take(4) {
            edit.apply(written);
        }
        writes += 1;
    });
    let roster = Arc::new(Roster {
        host_of: vec![0; RANKS],
        hosts: vec![Host::default()],
        ..Roster::default()
    });
    let start = |number| {
        let links = Links::over(network.transport(number), number, RANKS);
        let rank =
            Rank::stepped(roster.clone(), links, Arc::new(WallClock::start()), Arc::new(Nobody));
        let life = execute(rank.clone(), async move |bsp| program(bsp, plan).await);
        (rank, Box::pin(life), None)
    };
    let mut ranks: Vec<_> = (0..RANKS).map(start).collect();
    let mut idle_rounds = 0;
    while idle_rounds < 4 {
        idle_rounds += 1;
        for (rank, life, outcome) in &mut ranks {
            if outcome.is_none() {
                let polled = life.as_mut().poll(&mut Context::from_waker(Waker::noop()));
                *outcome = polled.is_ready().then_some(polled);
            }
            rank.turn();
        }
        if std::mem::take(&mut network.streams().transfers) > 0 {
            idle_rounds = 0;
        }
    }
    for (rank, _, outcome) in ranks {
        rank.status(&rank.engine());
        assert!(is_damaged || outcome == Some(Ok(true).into()), "a sound job gave {outcome:?}");
    }
}

/// Uses every kind of frame and record, and says whether the right data came.
async fn program(bsp: &mut Bsp, plan: SyncPlan) -> Result<bool> {
    bsp.set_sync_plan(plan);
    let (rank, next, previous) = (bsp.rank(), bsp.next(), bsp.previous());
    let short = bsp.register(vec![rank; RANKS + rank]);
    let long = bsp.register(vec![rank; 2 * LONG]);
    let notes = bsp.queue::<String>();
    for peer in 0..RANKS {
        bsp.put(peer, short, rank, &[rank]);
        bsp.enqueue(peer, notes, &rank.to_string());
    }
    let ticket = bsp.get(next, short, 0..2);
    if rank == 1 {
        bsp.put(next, long, 0, &[rank; LONG]);
        bsp.put(rank, long, 0, &[rank; LONG]);
        bsp.get_into(previous, long, 0..LONG, long, LONG);
    }
    bsp.sync().await?;
    let is_right = bsp.redeem(ticket)? == [next; 2]
        && bsp.messages(notes)?.len() == RANKS
        && bsp[short][..RANKS] == [0, 1, 2, 3];

    let (own, mut theirs) = ([rank; 600], [0; 600]);
    bsp.send(next, 1, &own).await?;
    tokio::try_join!(biased; bsp.send_rendezvous(next, 2, &own), bsp.recv_into(previous, 2, &mut theirs))?;
    Ok(is_right && bsp.recv(None, None).await?.to_vec::<usize>()? == theirs)
}

/// Damage to one write of the job.
struct Edit {
    write: usize,
    offset: usize,
    kind: u8,
    bytes: Vec<u8>,
}

impl Edit {
    fn take(input: &mut &[u8]) -> Option<Edit> {
        let &[write, offset, kind, length] = input.split_off(..4)? else { return None };
        let bytes = input.split_off(..usize::from(length).min(input.len()))?.to_vec();
        Some(Edit { write: write.into(), offset: offset.into(), kind, bytes })
    }

    fn apply(&self, written: &mut Vec<u8>) {
        let start = self.offset % (written.len() + 1);
        let end = written.len().min(start + self.bytes.len());
        match self.kind % 6 {
            0 => written[start..].iter_mut().zip(&self.bytes).for_each(|(byte, by)| *byte ^= by),
            1 => drop(written.splice(start..end, self.bytes.iter().copied())),
            2 => drop(written.splice(start..start, self.bytes.iter().copied())),
            3 => written.extend_from_slice(&self.bytes),
            4 => written.extend_from_within(..),
            _ => written.truncate(start),
        }
    }
}

/// A supervisor that never steps in, so that ranks go on for as long as they can.
struct Nobody;

impl Supervisor for Nobody {
    fn report(&self, _: &Error) {}

    fn link_lost(&self, _: usize, _: &str) {}

    fn emit(&self, _: &str, _: Vec<u8>) {}

    fn leave(&self) -> BoxFuture<Result<()>> {
        Box::pin(async { Ok(()) })
    }
}
