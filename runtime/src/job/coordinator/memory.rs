//! Deciding which hosts use shared memory, from what their ranks have managed to map.

use std::collections::HashSet;

use super::{Action, Coordinator};
use crate::transport::TransportChoice;
use crate::transport::shm::handover::MemoryOffer;
use crate::transport::shm::segment::MOST_RANKS;

impl Coordinator {
    /// Gives each host with several ranks its segment, or a note that says why it has none.
    pub(super) fn choose_segments(&mut self) {
        let offer = |rank: usize| self.ranks[rank].request.memory.as_ref();
        let offers = (0..self.ranks.len()).filter_map(|rank| offer(rank)?.as_ref().ok());
        let created: HashSet<u64> =
            offers.filter(|offer| offer.is_creator).map(|offer| offer.segment).collect();
        let mut members = vec![Vec::new(); self.roster.hosts.len()];
        for (rank, &host) in self.roster.host_of.iter().enumerate() {
            members[host].push((rank, offer(rank)));
        }
        let is_wanted = TransportChoice::of(&self.roster.settings) == Ok(TransportChoice::Auto);
        for (host, members) in self.roster.hosts.iter_mut().zip(members) {
            host.segment = None;
            if !is_wanted || members.len() < 2 {
                continue;
            }
            match common_segment(&members, &created) {
                Ok(segment) => host.segment = Some(segment),
                Err(why) => self.actions.push_back(Action::Note(format!(
                    "the ranks on {} talk by TCP, and not by shared memory: {why}",
                    host.name
                ))),
            }
        }
    }
}

fn common_segment(
    members: &[(usize, Option<&Result<MemoryOffer, String>>)],
    created: &HashSet<u64>,
) -> Result<u64, String> {
    if members.len() > MOST_RANKS {
        return Err(format!("there are more than {MOST_RANKS} of them"));
    }
    let segment_of = |&(rank, offer): &(usize, Option<&Result<MemoryOffer, String>>)| match offer {
        Some(Ok(offer)) => Ok(offer.segment),
        Some(Err(why)) => Err(format!("rank {rank} cannot get the memory: {why}")),
        None => Err(format!("rank {rank} has BSP_TRANSPORT=tcp")),
    };
    let segments = members.iter().map(segment_of).collect::<Result<Vec<u64>, String>>()?;
    if let Some(other) = segments.iter().position(|&segment| segment != segments[0]) {
        let (first, other) = (members[0].0, members[other].0);
        return Err(format!(
            "rank {first} and rank {other} cannot reach each other by a Unix socket, as in \
             different network namespaces"
        ));
    }
    if !created.contains(&segments[0]) {
        return Err("another job there has the same secret and port".to_owned());
    }
    Ok(segments[0])
}
