//! The first part of a sync: a barrier whose messages, the bundles, carry parcels between any ranks.
//!
//! A small parcel rides in the bundles. For a larger one only a notice does, and its sections go
//! straight to their rank meanwhile.

use std::pin::pin;

use bytes::{Buf, BufMut, Bytes};
use futures_util::future::try_join;

use super::plan::{Step, SyncPlan};
use super::terms::{self, Term};
use crate::Comm;
use crate::Error;
use crate::Message;
use crate::Result;
use crate::join_window;
use crate::team::transfer::Origin;

/// The most that rides in a bundle which goes straight to the parcel's rank.
const RIDING_LIMIT: usize = 64 << 10;
/// The most that a rank has others forward in one sync, where that costs a copy. One rank may have
/// to hold it for all, so the limit falls from the first to the second as the team grows.
const FORWARDING_LIMITS_ON_ONE_HOST: (usize, usize) = (128 << 10, 32 << 10);
/// The same, where it costs time on another host's link.
const FORWARDING_LIMIT: usize = 1 << 10;

const BUNDLE_TAG: u32 = 0;
const SECTION_TAG: u32 = 1;

/// What one rank has for another.
pub(super) struct Parcel {
    pub(super) source: usize,
    pub(super) sections: [Bytes; 3],
}

/// A parcel on its way: the ranks, then for each section its length, then the sections if they ride.
struct Label {
    source: u32,
    destination: u32,
    rides: bool,
    lengths: [u64; 3],
}

impl Label {
    fn write(&self, bundle: &mut Vec<u8>) {
        postcard::to_io(&(self.source, self.destination, self.rides, self.lengths), bundle)
            .expect("a vector has room for a label");
    }

    /// The label at the start of `bundle`, its own length, and that of the whole parcel.
    fn read(bundle: &[u8], size: usize) -> Option<(Label, usize, usize)> {
        let ((source, destination, rides, lengths), rest) =
            postcard::take_from_bytes::<(u32, u32, bool, [u64; 3])>(bundle).ok()?;
        let riding = lengths
            .iter()
            .filter(|_| rides)
            .try_fold(0u64, |sum, &length| sum.checked_add(length))?;
        let fits = riding <= rest.len() as u64 && (source.max(destination) as usize) < size;
        let own_length = bundle.len() - rest.len();
        fits.then(|| {
            (
                Label { source, destination, rides, lengths },
                own_length,
                own_length + riding as usize,
            )
        })
    }
}

/// One rank's part in a plan.
pub(super) struct Router {
    pub(super) plan: SyncPlan,
    /// The same, with a radix that is safe to compute with.
    bounded: SyncPlan,
    steps: Vec<Step>,
    forwarding_limit: usize,
    /// For each rank that gets a bundle, in rising order, the parcels that wait for it.
    held: Vec<(usize, Vec<u8>)>,
    /// The bundles of the current step. It is kept for its allocation.
    arrived: Vec<Message>,
}

/// What an exchange has brought.
pub(super) struct Delivery {
    /// By source rank.
    pub(super) parcels: Vec<Parcel>,
    /// Whether all ranks gave the same `digest`.
    pub(super) all_alike: bool,
}

impl Router {
    pub(super) fn new(team: &Comm, plan: SyncPlan) -> Router {
        let bound = |radix: usize| radix.clamp(2, team.size().max(2));
        let bounded = match plan {
            SyncPlan::Bruck { radix } => SyncPlan::Bruck { radix: bound(radix) },
            SyncPlan::Tree { radix } => SyncPlan::Tree { radix: bound(radix) },
        };
        let steps = bounded.steps(team.rank(), team.size());
        let mut held: Vec<(usize, Vec<u8>)> =
            steps.iter().flat_map(|step| &step.to).map(|&rank| (rank, Vec::new())).collect();
        held.sort_unstable();
        let host = |rank| team.team.rank.roster.host_of[team.job_rank(rank)];
        let on_one_host = (1..team.size()).all(|rank| host(rank) == host(0));
        Router {
            plan,
            bounded,
            steps,
            held,
            arrived: Vec::new(),
            forwarding_limit: if on_one_host {
                let (most, least) = FORWARDING_LIMITS_ON_ONE_HOST;
                (16 * most / team.size()).clamp(least, most)
            } else {
                FORWARDING_LIMIT
            },
        }
    }

    /// Delivers each of `outgoing` to its rank. It ends only when every rank has begun it with the
    /// same `terms`. `digest` is a value in which ranks may differ.
    pub(super) async fn exchange(
        &mut self,
        call: &Comm,
        terms: &[Term],
        digest: u64,
        outgoing: &[(usize, [&[u8]; 3])],
    ) -> Result<Delivery> {
        let (own, size) = (call.rank(), call.size());
        let length =
            |sections: &[&[u8]; 3]| sections.iter().map(|section| section.len()).sum::<usize>();
        let plan = self.bounded;
        let is_forwarded = |to: usize| to != own && plan.next_hop(own, to, size) != to;
        let forwarded: usize = outgoing
            .iter()
            .filter(|(to, _)| is_forwarded(*to))
            .map(|(_, sections)| length(sections))
            .sum();

        let (mut parcels, mut apart) = (Vec::new(), Vec::new());
        for &(to, sections) in outgoing {
            if to == own {
                parcels
                    .push(Parcel { source: own, sections: sections.map(Bytes::copy_from_slice) });
                continue;
            }
            let rides = length(&sections) <= RIDING_LIMIT
                && (forwarded <= self.forwarding_limit || !is_forwarded(to));
            let held = held_for(&mut self.held, plan.next_hop(own, to, size));
            Label {
                source: own as u32,
                destination: to as u32,
                rides,
                lengths: sections.map(|section| section.len() as u64),
            }
            .write(held);
            match rides {
                true => sections.iter().for_each(|section| held.extend_from_slice(section)),
                false => apart.push((to, sections)),
            }
        }
        // Each rank starts on a different destination.
        apart.sort_unstable_by_key(|&(to, _)| (to + size - own) % size);
        let send = |&(to, sections)| send_sections(call, to, sections);
        let all_alike = {
            let mut receive_all = pin!(async {
                let (notices, all_alike) =
                    self.run_steps(call, terms, digest, &mut parcels).await?;
                if !notices.is_empty() {
                    Box::pin(receive_noticed(call, notices, &mut parcels)).await?;
                }
                Ok(all_alike)
            });
            match apart.is_empty() {
                true => receive_all.as_mut().await?,
                false => {
                    try_join(receive_all, Box::pin(join_window(size, apart.iter().map(send))))
                        .await?
                        .0
                }
            }
        };
        parcels.sort_unstable_by_key(|parcel| parcel.source);
        Ok(Delivery { parcels, all_alike })
    }

    /// Returns the notices for this rank, and whether all digests are alike.
    async fn run_steps(
        &mut self,
        call: &Comm,
        terms: &[Term],
        digest: u64,
        parcels: &mut Vec<Parcel>,
    ) -> Result<(Vec<Label>, bool)> {
        let Router { bounded: plan, steps, held, arrived, .. } = self;
        let (mut notices, mut all_alike) = (Vec::new(), true);
        arrived.clear();
        for step in steps.iter() {
            {
                let send = pin!(async {
                    for &to in &step.to {
                        // The heading goes last, so that the parcels need not be copied behind it.
                        let bundle = held_for(held, to);
                        let heading = bundle.len();
                        terms::encode(terms, bundle);
                        bundle.put_u8((bundle.len() - heading) as u8);
                        bundle.put_u64_le(digest);
                        bundle.put_u8(all_alike.into());
                        call.send(to, BUNDLE_TAG, bundle).await?;
                        crate::superstep::records::recycle(bundle);
                    }
                    Ok::<(), Error>(())
                });
                let receive = pin!(async {
                    for &from in &step.from {
                        arrived.push(call.recv(from, BUNDLE_TAG).await?);
                    }
                    Ok(())
                });
                try_join(send, receive).await?;
            }

            for bundle in arrived.drain(..) {
                let (from, mut bundle) = (bundle.source(), bundle.into_bytes());
                let garbled =
                    || mismatch(call, format!("rank {} sent a garbled sync", call.job_rank(from)));
                let (rest, trailer) = bundle.split_last_chunk::<10>().ok_or_else(garbled)?;
                let mut trailer = &trailer[..];
                let heading =
                    rest.len().checked_sub(trailer.get_u8().into()).ok_or_else(garbled)?;
                terms::check(
                    terms,
                    &mut &rest[heading..],
                    call.job_rank(call.rank()),
                    call.job_rank(from),
                )
                .map_err(|cause| mismatch(call, cause))?;
                all_alike &= trailer.get_u64_le() == digest && trailer.get_u8() == 1;
                if heading == 0 {
                    continue;
                }
                bundle.truncate(heading);
                let mut bundle = Bytes::from(bundle);
                while !bundle.is_empty() {
                    let (label, label_length, length) =
                        Label::read(&bundle, call.size()).ok_or_else(garbled)?;
                    if label.destination as usize != call.rank() {
                        let hop =
                            plan.next_hop(call.rank(), label.destination as usize, call.size());
                        held_for(held, hop).extend_from_slice(&bundle[..length]);
                        bundle.advance(length);
                        continue;
                    }
                    bundle.advance(label_length);
                    match label.rides {
                        true => parcels.push(Parcel {
                            source: label.source as usize,
                            sections: label.lengths.map(|length| bundle.split_to(length as usize)),
                        }),
                        false => notices.push(label),
                    }
                }
            }
        }
        Ok((notices, all_alike))
    }
}

fn held_for(held: &mut [(usize, Vec<u8>)], hop: usize) -> &mut Vec<u8> {
    let index =
        held.binary_search_by_key(&hop, |&(rank, _)| rank).expect("every next hop gets a bundle");
    &mut held[index].1
}

async fn send_sections(call: &Comm, to: usize, sections: [&[u8]; 3]) -> Result<()> {
    for section in sections {
        if !section.is_empty() {
            call.send(to, SECTION_TAG, section).await?;
        }
    }
    Ok(())
}

async fn receive_noticed(
    call: &Comm,
    notices: Vec<Label>,
    parcels: &mut Vec<Parcel>,
) -> Result<()> {
    let first = parcels.len();
    let empty =
        |label: &Label| Parcel { source: label.source as usize, sections: Default::default() };
    parcels.extend(notices.iter().map(empty));
    let noticed = parcels[first..].iter_mut().zip(&notices);
    join_window(call.size(), noticed.map(|(parcel, label)| receive_sections(call, label, parcel)))
        .await
}

async fn receive_sections(call: &Comm, label: &Label, parcel: &mut Parcel) -> Result<()> {
    for (section, &length) in parcel.sections.iter_mut().zip(&label.lengths) {
        if length > 0 {
            *section = call.recv(parcel.source, SECTION_TAG).await?.into_bytes().into();
        }
    }
    Ok(())
}

/// Fails the job, since the ranks do not agree.
pub(super) fn mismatch(call: &Comm, cause: String) -> Error {
    let origin = Origin::here("sync");
    call.team.rank.raise(Error::Mismatch(call.report(origin.name, origin.site, cause)))
}
