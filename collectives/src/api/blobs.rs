//! Collectives on encoded values, whose lengths only their senders know.

use serde::Serialize;
use serde::de::DeserializeOwned;
use superstep_runtime::{Call, Comm, Result, Signature, join_window};

use super::using::Caller;
use crate::Collectives;
use crate::call::{TeamState, no_such_root};
use crate::toolkit::{Shape, Tree};
use crate::tuning::InheritedTuning;

/// The degree of the trees: values are mostly short.
const DEGREE: usize = 4;

/// A longer value is broadcast as a slice, once its length is known.
const SHORT: usize = 4096;

/// How many ranks an all-to-all deals with at a time.
const PEERS: usize = 16;

type Blob = Vec<u8>;

/// An operator on encoded values.
pub(super) type Merge<'a> = &'a (dyn Fn(&[u8], &[u8]) -> Result<Blob> + Sync);

/// One call of a value form.
pub(super) struct Blobs {
    call: Call,
    inherited: InheritedTuning,
    root: usize,
    sequential: bool,
    fault: Option<String>,
}

impl Blobs {
    #[track_caller]
    pub fn begin(caller: Caller<'_>, signature: Signature, root: Option<usize>) -> Blobs {
        let (shared, ranks) = (TeamState::of(caller.comm), caller.comm.size());
        let sequential = caller.reproducible || shared.reproducible == Ok(true);
        let signature =
            root.map_or(signature, |root| signature.root(root)).detail(sequential.into());
        let fault = match (root, caller.algorithm) {
            (Some(root), _) if root >= ranks => Some(no_such_root(root, ranks)),
            (_, Some(algorithm)) if !algorithm.is_auto() => Some(
                "only collectives on slices take an algorithm; pass a slice of one element".into(),
            ),
            _ => shared.reproducible.clone().err(),
        };
        Blobs {
            call: caller.comm.begin(signature),
            inherited: InheritedTuning::of(caller.comm),
            root: root.unwrap_or(0),
            sequential,
            fault,
        }
    }

    /// The team, or why the call cannot be made.
    pub fn comm(&self) -> Result<&Comm> {
        self.fault.as_ref().map_or(Ok(&self.call), |cause| Err(self.call.invalid(cause)))
    }

    pub fn finish<T>(self, result: Result<T>) -> Result<T> {
        self.call.finish(result)
    }

    pub fn encode(&self, value: &impl Serialize) -> Result<Blob> {
        postcard::to_stdvec(value)
            .map_err(|error| self.call.invalid(format_args!("cannot encode the value: {error}")))
    }

    pub fn decode<V: DeserializeOwned>(&self, blob: &[u8]) -> Result<V> {
        postcard::from_bytes(blob)
            .map_err(|error| self.call.invalid(format_args!("cannot decode the value: {error}")))
    }

    /// Encodes one value for each rank.
    pub fn encode_each<V: Serialize>(&self, values: Vec<V>) -> Result<Vec<Blob>> {
        let (given, ranks) = (values.len(), self.call.size());
        if given != ranks {
            return Err(self
                .call
                .invalid(format_args!("there are {given} values for {ranks} ranks")));
        }
        values.iter().map(|value| self.encode(value)).collect()
    }

    pub fn decode_each<V: DeserializeOwned>(&self, blobs: Vec<Blob>) -> Result<Vec<V>> {
        blobs.iter().map(|blob| self.decode(blob)).collect()
    }

    /// What the root must have passed, and `None` elsewhere.
    pub fn at_root<V>(&self, value: Option<V>) -> Result<Option<V>> {
        match value {
            _ if self.call.rank() != self.root => Ok(None),
            None => Err(self.call.invalid("the root must pass `Some`")),
            value => Ok(value),
        }
    }

    fn tree(&self) -> Result<(&Comm, Tree)> {
        let comm = self.comm()?;
        Ok((
            comm,
            Tree::in_order(
                TeamState::of(&self.call).layout.in_order(),
                Shape::Knomial(DEGREE),
                comm.rank(),
                self.root,
            ),
        ))
    }

    async fn receive(&self, from: usize) -> Result<Blob> {
        Ok(self.call.recv(from, 0).await?.into_bytes())
    }

    /// Spreads the blob that the root alone has.
    pub async fn bcast(&self, blob: Option<Blob>) -> Result<Blob> {
        let (comm, tree) = self.tree()?;
        let mut blob = blob.unwrap_or_default();
        let head = match tree.parent {
            Some(parent) => self.receive(parent).await?,
            None => {
                self.encode(&(blob.len(), if blob.len() <= SHORT { &blob[..] } else { &[] }))?
            }
        };
        for child in tree.children.iter().rev() {
            comm.send(child.rank, 0, &head).await?;
        }
        let (len, short): (usize, Blob) = self.decode(&head)?;
        if len <= SHORT {
            return Ok(short);
        }
        if blob.try_reserve_exact(len.saturating_sub(blob.len())).is_err() {
            return Err(comm.invalid(format_args!("there is no memory for a value of {len} bytes")));
        }
        blob.resize(len, 0);
        let team = comm.duplicate();
        self.inherited.pass_to(&team).await?;
        team.bcast(self.root, &mut blob).await?;
        Ok(blob)
    }

    /// Passes blobs up the tree, joined in rank order. Gives the root the result.
    async fn up(&self, mut blob: Blob, merge: Merge<'_>) -> Result<Option<Blob>> {
        let (comm, tree) = self.tree()?;
        for child in &tree.children {
            let theirs = self.receive(child.rank).await?;
            blob = if child.rank < comm.rank() {
                merge(&theirs, &blob)
            } else {
                merge(&blob, &theirs)
            }?;
        }
        match tree.parent {
            Some(parent) => comm.send(parent, 0, &blob).await.map(|()| None),
            None => Ok(Some(blob)),
        }
    }

    pub async fn reduce(&self, blob: Blob, merge: Merge<'_>) -> Result<Option<Blob>> {
        if !self.sequential {
            return self.up(blob, merge).await;
        }
        self.gather(blob).await?.map(|blobs| fold(blobs, merge)).transpose()
    }

    pub async fn gather(&self, blob: Blob) -> Result<Option<Vec<Blob>>> {
        self.concatenate(blob)
            .await?
            .map(|joined| self.unpack(&joined, self.call.size()))
            .transpose()
    }

    pub async fn allgather(&self, blob: Blob) -> Result<Vec<Blob>> {
        let joined = self.bcast(self.concatenate(blob).await?).await?;
        self.unpack(&joined, self.call.size())
    }

    async fn concatenate(&self, blob: Blob) -> Result<Option<Blob>> {
        self.up(pack(&[blob]), &|left, right| Ok([left, right].concat())).await
    }

    /// Deals out the blobs that the root alone has.
    pub async fn scatter(&self, blobs: Option<Vec<Blob>>) -> Result<Blob> {
        let (comm, tree) = self.tree()?;
        let mut blobs = match tree.parent {
            Some(parent) => self.unpack(&self.receive(parent).await?, tree.ranks.len())?,
            None => blobs.unwrap_or_default(),
        };
        for child in tree.children.iter().rev() {
            let share = &blobs[child.ranks.start - tree.ranks.start..][..child.ranks.len()];
            comm.send(child.rank, 0, &pack(share)).await?;
        }
        Ok(blobs.swap_remove(comm.rank() - tree.ranks.start))
    }

    pub async fn alltoall(&self, mut outgoing: Vec<Blob>) -> Result<Vec<Blob>> {
        let comm = self.comm()?;
        let (rank, p) = (comm.rank(), comm.size());
        // Both are by distance: to the rank that far ahead, and from the rank that far behind.
        outgoing.rotate_left(rank);
        let mut incoming = vec![Blob::new(); p];
        incoming[0] = std::mem::take(&mut outgoing[0]);
        let swaps = incoming.iter_mut().zip(outgoing).enumerate().skip(1);
        let swaps = swaps.map(|(distance, (room, blob))| async move {
            let (to, from) = ((rank + distance) % p, (rank + p - distance) % p);
            (*room, ()) = tokio::try_join!(self.receive(from), comm.send(to, 0, &blob))?;
            Ok(())
        });
        join_window(PEERS, swaps.collect::<Vec<_>>()).await?;
        incoming.reverse();
        incoming.rotate_right((rank + 1) % p);
        Ok(incoming)
    }

    /// The combination of the lower ranks' blobs, and that with this rank's.
    pub async fn scan(&self, mut total: Blob, merge: Merge<'_>) -> Result<(Option<Blob>, Blob)> {
        let comm = self.comm()?;
        let (rank, p) = (comm.rank(), comm.size());
        if self.sequential {
            let before = if rank > 0 { Some(self.receive(rank - 1).await?) } else { None };
            total = before.as_ref().map_or(Ok(total.clone()), |before| merge(before, &total))?;
            if rank + 1 < p {
                comm.send(rank + 1, 0, &total).await?;
            }
            return Ok((before, total));
        }
        let mut before: Option<Blob> = None;
        for span in crate::toolkit::powers(2, p) {
            let send = async {
                if rank + span < p { comm.send(rank + span, 0, &total).await } else { Ok(()) }
            };
            let receive = async {
                if rank >= span { self.receive(rank - span).await.map(Some) } else { Ok(None) }
            };
            if let ((), Some(earlier)) = tokio::try_join!(send, receive)? {
                total = merge(&earlier, &total)?;
                before =
                    Some(before.map_or(Ok(earlier.clone()), |before| merge(&earlier, &before))?);
            }
        }
        Ok((before, total))
    }

    /// Takes apart what one or more calls of [`pack`] have made of `count` blobs.
    fn unpack(&self, mut joined: &[u8], count: usize) -> Result<Vec<Blob>> {
        let mut next = || {
            let len = u64::from_le_bytes(*joined.split_off(..8)?.first_chunk()?);
            joined.split_off(..usize::try_from(len).ok()?).map(<[u8]>::to_vec)
        };
        (0..count)
            .map(|_| next().ok_or_else(|| self.call.invalid("a list of values is cut short")))
            .collect()
    }
}

fn pack(blobs: &[Blob]) -> Blob {
    let mut joined = Vec::with_capacity(blobs.iter().map(|blob| 8 + blob.len()).sum());
    for blob in blobs {
        joined.extend_from_slice(&(blob.len() as u64).to_le_bytes());
        joined.extend_from_slice(blob);
    }
    joined
}

/// Combines one or more blobs from left to right.
pub(super) fn fold(blobs: Vec<Blob>, merge: Merge<'_>) -> Result<Blob> {
    let mut blobs = blobs.into_iter();
    let first = blobs.next().unwrap_or_default();
    blobs.try_fold(first, |total, next| merge(&total, &next))
}
