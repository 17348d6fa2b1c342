//! Getting each host the files that it asks for.
//!
//! Files that several hosts want leave this machine once, and pass along a chain of those hosts. A
//! pipelined chain takes about the time of one copy, however long it is.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::Range;
use std::rc::Rc;

use superstep_runtime::raw::control::Secret;

use super::parcel::{ParcelSource, runs};
use crate::agent_pool::AgentPool;
use crate::exit_reason::ExitReason;
use crate::hosts;
use crate::startup::{Answers, Launcher};
use crate::wire::{FromAgent, Parcel, Peer, Readiness, ToAgent};

/// A chain must save the launcher at least this many bytes, or the logins are as quick.
const WORTH_A_CHAIN: u64 = 1 << 20;

struct Delivery<'a, 'b> {
    launcher: &'a mut Launcher<'b>,
    pool: &'a mut AgentPool,
    keep_going: bool,
    outcomes: Answers<Readiness>,
    secret: Secret,
    /// Where each agent listens for the others, once it has been asked to.
    addresses: BTreeMap<usize, Vec<SocketAddr>>,
    parcels: u32,
}

/// Serves the agents that have been sent their manifests, until each is ready or has failed.
pub(crate) async fn until_ready(
    launcher: &mut Launcher<'_>,
    pool: &mut AgentPool,
    keep_going: bool,
) -> Result<Answers<Readiness>, ExitReason> {
    let mut preparing = pool.open_agents();
    let mut delivery = Delivery {
        outcomes: vec![None; pool.agents.len()],
        launcher,
        pool,
        keep_going,
        secret: Secret::generate().map_err(ExitReason::host)?,
        addresses: BTreeMap::new(),
        parcels: 0,
    };
    while !preparing.is_empty() {
        let answers = delivery.answers(&preparing, |message| match message {
            FromAgent::Ready(readiness) => Some(Ok(readiness)),
            FromAgent::Want(files) => Some(Err(files)),
            _ => None,
        });
        let mut wants = Vec::new();
        for (host, answer) in answers.await? {
            match answer {
                Ok(readiness) => delivery.outcomes[host] = Some(Ok(readiness)),
                Err(files) => wants.push((host, files)),
            }
        }
        delivery.deliver(&wants).await?;
        preparing = wants.iter().map(|want| want.0).collect();
        preparing.iter().for_each(|&host| delivery.pool.send(host, ToAgent::Delivered));
    }
    Ok(delivery.outcomes)
}

impl Delivery<'_, '_> {
    async fn deliver(&mut self, wants: &[(usize, Vec<Range<usize>>)]) -> Result<(), ExitReason> {
        let catalog = self.pool.catalog();
        let mut wanted_by = BTreeMap::<usize, Vec<usize>>::new();
        for (host, files) in wants {
            let files = files.iter().flat_map(|run| run.start..run.end.min(catalog.files().len()));
            files.for_each(|file| wanted_by.entry(file).or_default().push(*host));
        }
        let mut classes = BTreeMap::<Vec<usize>, Vec<usize>>::new();
        for (file, hosts) in wanted_by {
            classes.entry(hosts).or_default().push(file);
        }
        let mut by_login = BTreeMap::<usize, Vec<usize>>::new();
        for (hosts, files) in classes {
            let source = ParcelSource::new(&files, &catalog);
            if source.length.saturating_mul(hosts.len() as u64 - 1) >= WORTH_A_CHAIN {
                self.send_along(&hosts, &files, Rc::new(source)).await?;
            } else {
                hosts.iter().for_each(|&host| by_login.entry(host).or_default().extend(&files));
            }
        }
        for (&host, files) in &mut by_login {
            files.sort_unstable();
            let parcel = Parcel { number: 0, files: runs(files), upstream: None, downstream: None };
            self.pool.send_parcel(host, parcel, Rc::new(ParcelSource::new(files, &catalog)));
        }
        self.until_received(&Vec::from_iter(by_login.into_keys())).await
    }

    async fn send_along(
        &mut self,
        chain: &[usize],
        files: &[usize],
        source: Rc<ParcelSource>,
    ) -> Result<(), ExitReason> {
        self.open_relays(chain).await?;
        self.parcels += 1;
        let peer = |at: usize| {
            let (&host, addresses) = self.addresses.get_key_value(chain.get(at)?)?;
            Some(Peer { host, addresses: addresses.clone() })
        };
        let files = runs(files);
        for (at, &host) in chain.iter().enumerate() {
            let (upstream, downstream) = (at.checked_sub(1).and_then(peer), peer(at + 1));
            let parcel =
                Parcel { number: self.parcels, files: files.clone(), upstream, downstream };
            self.pool.send_parcel(host, parcel, source.clone());
        }
        self.until_received(chain).await
    }

    async fn open_relays(&mut self, chain: &[usize]) -> Result<(), ExitReason> {
        let mut closed = chain.to_vec();
        closed.retain(|host| !self.addresses.contains_key(host));
        for &host in &closed {
            let network = hosts::network(self.launcher.options, &self.pool.agents[host].host);
            let (secret, hosts) = (self.secret.clone(), self.pool.agents.len());
            self.pool.send(host, ToAgent::OpenRelay { secret, host, hosts, network });
        }
        let addresses = self.answers(&closed, |message| match message {
            FromAgent::Listening(addresses) => Some(addresses),
            _ => None,
        });
        let addresses = addresses.await?;
        self.addresses.extend(addresses);
        Ok(())
    }

    async fn until_received(&mut self, hosts: &[usize]) -> Result<(), ExitReason> {
        let is_received = |message| matches!(message, FromAgent::Received).then_some(());
        self.answers(hosts, is_received).await.map(drop)
    }

    /// The answers of those of `hosts` that have not failed.
    async fn answers<T>(
        &mut self,
        hosts: &[usize],
        pick: impl Fn(FromAgent) -> Option<T>,
    ) -> Result<Vec<(usize, T)>, ExitReason> {
        let pick = |_: &AgentPool, _, message| pick(message);
        let answers = self.launcher.answers_of(self.pool, hosts, self.keep_going, pick).await?;
        let mut sound = Vec::new();
        for (host, answer) in answers.into_iter().enumerate() {
            match answer {
                Some(Ok(answer)) => sound.push((host, answer)),
                Some(Err(cause)) => self.outcomes[host] = Some(Err(cause)),
                None => {}
            }
        }
        Ok(sound)
    }
}
