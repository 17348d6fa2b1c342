//! The rest of a sync: every get reads, gets write, and puts write.
//!
//! Short reads are copied first and short writes made last, in order. In between, long puts and gets
//! move straight from and into their memory, all at once. That is only right for a write that
//! overlaps nothing else, so any other takes a detour through a buffer and is written in its turn.

use std::ops::Range;

use futures_util::future::try_join;

use super::areas::Areas;
use super::drafts::{Blob, Draft, Drafts};
use super::memory::Span;
use super::records::{LONG, OutOfBounds, Record, walk};
use super::routing::{Parcel, mismatch};
use crate::Comm;
use crate::Error;
use crate::Result;
use crate::join_window;

const TAG: u32 = 2;

/// A long put or get that this rank receives.
struct Arrival {
    span: Span,
    detour: Option<Vec<u8>>,
}

/// What this rank and one other have to move. Both take it in this order: the answers to short gets
/// in one message, each long get, each long put.
#[derive(Default)]
struct Traffic {
    peer: usize,
    answers_out: Vec<u8>,
    reads: Vec<Span>,
    answers_in: Vec<u8>,
    arrivals: Vec<Arrival>,
}

impl Traffic {
    fn needs_transfer(&self, drafts: &Drafts) -> bool {
        let lengths =
            [self.answers_out.len(), self.reads.len(), self.answers_in.len(), self.arrivals.len()];
        lengths != [0; 4] || drafts.get(self.peer).is_some_and(|draft| !draft.blobs.is_empty())
    }
}

/// Why a sync cannot land.
pub(super) enum Stop {
    /// This source names memory outside an area. It knows where it did so, and reports that.
    Trespass(usize),
    Failed(Error),
}

pub(super) async fn land(
    call: &Comm,
    areas: &Areas,
    drafts: &Drafts,
    parcels: &[Parcel],
) -> Result<(), Stop> {
    let own = call.rank();
    let mut peers: Vec<usize> =
        drafts.listed.iter().copied().chain(parcels.iter().map(|parcel| parcel.source)).collect();
    peers.sort_unstable();
    peers.dedup();

    let mut traffic = Vec::with_capacity(peers.len());
    for peer in peers {
        let planned = plan(peer, peer == own, areas, drafts, section(parcels, peer, 0));
        traffic.push(planned.map_err(|OutOfBounds| Stop::Trespass(peer))?);
    }
    if traffic.iter().any(|traffic| !traffic.arrivals.is_empty()) {
        arrange_detours(own, areas, drafts, parcels, &mut traffic);
    }
    if traffic.iter().any(|traffic| traffic.peer != own && traffic.needs_transfer(drafts)) {
        Box::pin(transfer(call, drafts, &mut traffic)).await.map_err(Stop::Failed)?;
    }

    let mut arrivals = Vec::with_capacity(traffic.len());
    for Traffic { peer, answers_out, answers_in, arrivals: from_peer, .. } in traffic {
        let (mut answers, mut from_peer) =
            (if peer == own { &answers_out[..] } else { &answers_in[..] }, from_peer.into_iter());
        for &destination in drafts.get(peer).map_or(&[][..], |draft| &draft.destinations) {
            if destination.len() >= LONG && peer != own {
                from_peer.next().into_iter().for_each(Arrival::settle);
            } else {
                let short = || {
                    Stop::Failed(mismatch(
                        call,
                        format!("rank {} answered too little", call.job_rank(peer)),
                    ))
                };
                destination.write(answers.split_off(..destination.len()).ok_or_else(short)?);
            }
        }
        arrivals.push((peer, from_peer));
    }
    for (peer, mut from_peer) in arrivals {
        let mut own_blobs = drafts.get(own).map_or(&[][..], |draft| &draft.blobs).iter();
        let write = |record| match record {
            Record::Short(span, data) => span.write(data),
            Record::LongGet(_) => {}
            Record::LongPut(_) if peer != own => {
                from_peer.next().into_iter().for_each(Arrival::settle)
            }
            Record::LongPut(span) => match own_blobs.next() {
                Some(&Blob::Lent(source)) => span.copy_from(source),
                copied => copied.into_iter().for_each(|blob| span.write(drafts.data(blob))),
            },
        };
        walk(section(parcels, peer, 1), true, areas, write)
            .map_err(|OutOfBounds| Stop::Trespass(peer))?;
    }
    Ok(())
}

fn section(parcels: &[Parcel], source: usize, index: usize) -> &[u8] {
    parcels
        .binary_search_by_key(&source, |parcel| parcel.source)
        .map_or(&[], |found| &parcels[found].sections[index])
}

/// Answers the short gets of `peer`, and lists the long transfers. Nothing is written yet.
fn plan(
    peer: usize,
    is_own: bool,
    areas: &Areas,
    drafts: &Drafts,
    requests: &[u8],
) -> Result<Traffic, OutOfBounds> {
    let mut traffic = Traffic { peer, ..Traffic::default() };
    if let Some(Draft { destinations, .. }) = drafts.get(peer).filter(|_| !is_own) {
        let short = destinations.iter().map(|span| span.len()).filter(|&length| length < LONG);
        traffic.answers_in = vec![0; short.sum()];
        let long = destinations.iter().filter(|span| span.len() >= LONG);
        traffic.arrivals.extend(long.map(|&span| Arrival { span, detour: None }));
    }
    walk(requests, false, areas, |record| match record {
        Record::LongPut(_) if is_own => {}
        Record::LongPut(span) => traffic.arrivals.push(Arrival { span, detour: None }),
        Record::LongGet(span) if !is_own => traffic.reads.push(span),
        Record::Short(span, _) | Record::LongGet(span) => {
            traffic.answers_out.extend_from_slice(span.bytes())
        }
    })?;
    Ok(traffic)
}

/// Gives a buffer to each long arrival that overlaps another write, or memory that is being sent.
fn arrange_detours(
    own: usize,
    areas: &Areas,
    drafts: &Drafts,
    parcels: &[Parcel],
    traffic: &mut [Traffic],
) {
    let reads: Vec<Span> =
        traffic.iter().flat_map(|traffic| traffic.reads.iter().copied()).collect();
    let mut arrivals: Vec<&mut Arrival> =
        traffic.iter_mut().flat_map(|traffic| &mut traffic.arrivals).collect();
    arrivals.sort_unstable_by_key(|arrival| arrival.span.addresses().start);

    // Arrivals that overlap one another form a cluster, and clusters are disjoint.
    let mut clusters: Vec<(Range<usize>, Range<usize>, bool)> = Vec::new();
    for (index, arrival) in arrivals.iter().enumerate() {
        let addresses = arrival.span.addresses();
        match clusters.last_mut() {
            Some((covered, members, is_contested)) if addresses.start < covered.end => {
                (covered.end, members.end, *is_contested) =
                    (covered.end.max(addresses.end), index + 1, true);
            }
            _ => clusters.push((addresses, index..index + 1, false)),
        }
    }
    let mut contest = |span: Span| {
        let addresses = span.addresses();
        let first = clusters.partition_point(|(covered, ..)| covered.end <= addresses.start);
        let touched =
            clusters[first..].iter_mut().take_while(|(covered, ..)| covered.start < addresses.end);
        touched.for_each(|(.., is_contested)| *is_contested = true);
    };
    reads.into_iter().for_each(&mut contest);
    for (peer, draft) in drafts.iter() {
        draft
            .destinations
            .iter()
            .filter(|span| span.len() < LONG || peer == own)
            .for_each(|&span| contest(span));
        for blob in &draft.blobs {
            if let &Blob::Lent(span) = blob {
                contest(span);
            }
        }
    }
    for parcel in parcels {
        // A record out of bounds stops the sync when its turn to be written comes.
        let _ = walk(&parcel.sections[1], true, areas, |record| match record {
            Record::LongPut(_) if parcel.source != own => {}
            Record::Short(span, _) | Record::LongGet(span) | Record::LongPut(span) => contest(span),
        });
    }
    for (_, members, _) in clusters.into_iter().filter(|&(.., is_contested)| is_contested) {
        arrivals[members]
            .iter_mut()
            .for_each(|arrival| arrival.detour = Some(vec![0; arrival.span.len()]));
    }
}

async fn transfer(call: &Comm, drafts: &Drafts, traffic: &mut [Traffic]) -> Result<()> {
    let (own, size) = (call.rank(), call.size());
    let (mut receives, mut sends) = (Vec::new(), Vec::new());
    for Traffic { peer, answers_out, reads, answers_in, arrivals } in
        traffic.iter_mut().filter(|traffic| traffic.peer != own)
    {
        let blobs = drafts
            .get(*peer)
            .map_or(&[][..], |draft| &draft.blobs)
            .iter()
            .map(|blob| drafts.data(blob));
        let answers = Some(&answers_out[..]).filter(|answers| !answers.is_empty());
        let outgoing: Vec<&[u8]> =
            answers.into_iter().chain(reads.iter().map(|span| span.bytes())).chain(blobs).collect();
        let answers = Some(&mut answers_in[..]).filter(|answers| !answers.is_empty());
        let incoming: Vec<&mut [u8]> =
            answers.into_iter().chain(arrivals.iter_mut().map(Arrival::buffer)).collect();
        sends.extend((!outgoing.is_empty()).then_some((*peer, outgoing)));
        receives.extend((!incoming.is_empty()).then_some((*peer, incoming)));
    }
    // Each rank starts on a different destination.
    sends.sort_unstable_by_key(|&(peer, _)| (peer + size - own) % size);
    let receives = join_window(
        size,
        receives.into_iter().map(|(peer, buffers)| receive_each(call, peer, buffers)),
    );
    let sends =
        join_window(size, sends.into_iter().map(|(peer, buffers)| send_each(call, peer, buffers)));
    try_join(sends, receives).await.map(drop)
}

async fn receive_each(call: &Comm, peer: usize, buffers: Vec<&mut [u8]>) -> Result<()> {
    for buffer in buffers {
        call.recv_into(peer, TAG, buffer).await?;
    }
    Ok(())
}

async fn send_each(call: &Comm, peer: usize, buffers: Vec<&[u8]>) -> Result<()> {
    for buffer in buffers {
        call.send(peer, TAG, buffer).await?;
    }
    Ok(())
}

impl Arrival {
    fn buffer(&mut self) -> &mut [u8] {
        match &mut self.detour {
            Some(detour) => detour,
            None => self.span.bytes_mut(),
        }
    }

    fn settle(self) {
        self.detour.into_iter().for_each(|detour| self.span.write(&detour));
    }
}
