//! Passing chunks from host to host, sealed with a key that came over the logins.
//!
//! Nothing here fails a job. A link that cannot be made, stalls or delivers a wrong byte is given up,
//! and the host behind it takes the rest over its own login.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use chacha20poly1305::aead::Aead;
use chacha20poly1305::{ChaCha20Poly1305, KeyInit, Nonce};
use futures_util::{SinkExt, StreamExt};
use serde::{Deserialize, Serialize};
use superstep_runtime::raw::control::{Codec, Connecting, Connector, Network, Secret};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_util::codec::Framed;

use crate::wire::{Parcel, Peer};

/// Behind a firewall, the first parcel is delayed by this much. It lets one lost SYN be sent again.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

type Link = Framed<TcpStream, Codec<Sealed, Sealed>>;

#[derive(Serialize, Deserialize)]
pub(super) struct Sealed {
    /// The host that got the chunk over its login.
    sealer: u32,
    bytes: Bytes,
}

struct Seal {
    cipher: ChaCha20Poly1305,
    host: u32,
}

pub(super) struct Relay {
    connector: Connector,
    seal: Seal,
    /// By peer; `None` once it has been given up.
    links: HashMap<usize, Option<Link>>,
    stall_timeout: Duration,
}

impl Relay {
    pub fn open(
        secret: &Secret,
        host: usize,
        hosts: usize,
        network: &Network,
    ) -> superstep_runtime::Result<Relay> {
        Ok(Relay {
            connector: Connector::among_hosts(secret, host, hosts, network)?,
            seal: Seal::new(secret, host),
            links: HashMap::new(),
            stall_timeout: network.host_timeout,
        })
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.connector.addresses().to_vec()
    }

    /// Opens the links that `parcel` needs. Both ends dial, since a firewall may let only one in.
    pub async fn connect(&mut self, parcel: &Parcel) {
        let peers = || parcel.upstream.iter().chain(&parcel.downstream);
        for peer in peers().filter(|peer| !self.links.contains_key(&peer.host)) {
            self.connector.dial(peer.host, &peer.addresses, false);
        }
        let connecting = async {
            while !peers().all(|peer| self.links.contains_key(&peer.host))
                && let Some((peer, update)) = self.connector.next().await
            {
                let stream = match update {
                    Connecting::Done(stream) => TcpStream::from_std(stream).ok(),
                    Connecting::Overdue(_) | Connecting::Failed(_) => None,
                };
                self.links
                    .entry(peer)
                    .or_insert(stream.map(|it| Framed::new(it, Codec::default())));
            }
        };
        let _ = timeout(CONNECT_TIMEOUT, connecting).await;
        peers().for_each(|peer| _ = self.links.entry(peer.host).or_default());
    }

    /// The next chunk from upstream, open and as it came. After one `None`, all are `None`.
    pub async fn receive(&mut self, parcel: &Parcel, number: u64) -> Option<(Bytes, Sealed)> {
        let Peer { host, .. } = parcel.upstream.as_ref()?;
        let mut link = self.links.get_mut(host)?.take()?;
        let sealed = timeout(self.stall_timeout, link.next()).await.ok()??.ok()?;
        let chunk = self.seal.open(parcel.number, number, &sealed)?;
        self.links.insert(*host, Some(link));
        Some((chunk, sealed))
    }

    pub async fn pass_on(
        &mut self,
        parcel: &Parcel,
        number: u64,
        chunk: &[u8],
        sealed: Option<Sealed>,
    ) -> Option<()> {
        let Peer { host, .. } = parcel.downstream.as_ref()?;
        let mut link = self.links.get_mut(host)?.take()?;
        let sealed = sealed.or_else(|| self.seal.close(parcel.number, number, chunk))?;
        timeout(self.stall_timeout, link.send(sealed)).await.ok()?.ok()?;
        self.links.insert(*host, Some(link));
        Some(())
    }
}

impl Seal {
    fn new(secret: &Secret, host: usize) -> Seal {
        let key = secret.key_for("superstep relayed files");
        Seal { cipher: ChaCha20Poly1305::new(&key.into()), host: host as u32 }
    }

    fn close(&self, parcel: u32, number: u64, chunk: &[u8]) -> Option<Sealed> {
        let bytes = self.cipher.encrypt(&nonce(self.host, parcel, number)?, chunk).ok()?;
        Some(Sealed { sealer: self.host, bytes: bytes.into() })
    }

    fn open(&self, parcel: u32, number: u64, sealed: &Sealed) -> Option<Bytes> {
        let nonce = nonce(sealed.sealer, parcel, number)?;
        self.cipher.decrypt(&nonce, &sealed.bytes[..]).ok().map(Bytes::from)
    }
}

/// Each host seals each chunk at most once, and a chunk opens only in its own place.
fn nonce(sealer: u32, parcel: u32, number: u64) -> Option<Nonce> {
    let words = [sealer, parcel, number.try_into().ok()?];
    Nonce::from_exact_iter(words.into_iter().flat_map(u32::to_be_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_opens_only_unchanged_in_its_own_place_and_job() {
        let seal = |secret, host| Seal::new(&Secret::from_text(secret), host);
        let sealed = seal("one", 3).close(1, 7, b"walnuts").unwrap();
        let receiver = seal("one", 4);
        assert_eq!(receiver.open(1, 7, &sealed).unwrap(), &b"walnuts"[..]);
        assert!(receiver.open(1, 8, &sealed).is_none() && receiver.open(2, 7, &sealed).is_none());
        assert!(seal("two", 4).open(1, 7, &sealed).is_none());
        let mut changed = sealed.bytes.to_vec();
        changed[0] ^= 1;
        assert!(receiver.open(1, 7, &Sealed { bytes: changed.into(), ..sealed }).is_none());
    }
}
