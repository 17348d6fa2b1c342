//! Collectives on encoded values, whose lengths only their senders know.

use serde::Serialize;
use serde::de::DeserializeOwned;
use superstep_runtime::raw::value;
use superstep_runtime::{Call, Comm, Result, Signature, join_window};

use super::using::Caller;
use crate::Collectives;
use crate::call::{TeamState, no_such_root};
use crate::toolkit::{Tree, TreeShape};
use crate::tuning::InheritedTuning;

/// The degree of the trees: values are mostly short.
const DEGREE: usize = 4;

/// A longer value is broadcast as a slice, once its length is known.
const SHORT: usize = 4096;

/// How many ranks an all-to-all exchanges with at a time.
const PEERS: usize = 16;

type Encoded = Vec<u8>;

/// An operator on encoded values.
pub(super) type Merge<'a> = &'a (dyn Fn(&[u8], &[u8]) -> Result<Encoded> + Sync);

/// One call of a collective on values.
pub(super) struct ValueCall {
    call: Call,
    inherited: InheritedTuning,
    root: usize,
    sequential: bool,
    /// Why the call cannot be made, if it cannot.
    argument_error: Option<String>,
}

impl ValueCall {
    #[track_caller]
    pub fn begin(caller: Caller<'_>, signature: Signature, root: Option<usize>) -> ValueCall {
        let (state, ranks) = (TeamState::of(caller.comm), caller.comm.size());
        let sequential = caller.reproducible || state.reproducible == Ok(true);
        let signature =
            root.map_or(signature, |root| signature.root(root)).detail(sequential.into());
        let argument_error = match (root, caller.algorithm) {
            (Some(root), _) if root >= ranks => Some(no_such_root(root, ranks)),
            (_, Some(algorithm)) if !algorithm.is_auto() => Some(
                "only collectives on slices take an algorithm; pass a slice of one element".into(),
            ),
            _ => state.reproducible.clone().err(),
        };
        ValueCall {
            call: caller.comm.begin(signature),
            inherited: InheritedTuning::of(caller.comm),
            root: root.unwrap_or(0),
            sequential,
            argument_error,
        }
    }

    /// The team, or why the call cannot be made.
    pub fn comm(&self) -> Result<&Comm> {
        self.argument_error.as_ref().map_or(Ok(&self.call), |cause| Err(self.call.invalid(cause)))
    }

    pub fn finish<T>(self, result: Result<T>) -> Result<T> {
        self.call.finish(result)
    }

    pub fn encode(&self, value: &impl Serialize) -> Result<Encoded> {
        value::encode(value).map_err(|error| self.call.invalid(error))
    }

    pub fn decode<V: DeserializeOwned>(&self, bytes: &[u8]) -> Result<V> {
        value::decode(bytes).map_err(|error| self.call.invalid(error))
    }

    /// Encodes one value for each rank.
    pub fn encode_each<V: Serialize>(&self, values: Vec<V>) -> Result<Vec<Encoded>> {
        let (given, ranks) = (values.len(), self.call.size());
        if given != ranks {
            return Err(self
                .call
                .invalid(format_args!("there are {given} values for {ranks} ranks")));
        }
        values.iter().map(|value| self.encode(value)).collect()
    }

    pub fn decode_each<V: DeserializeOwned>(&self, list: Vec<Encoded>) -> Result<Vec<V>> {
        list.iter().map(|bytes| self.decode(bytes)).collect()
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
                TreeShape::Knomial(DEGREE),
                comm.rank(),
                self.root,
            ),
        ))
    }

    async fn receive(&self, from: usize) -> Result<Encoded> {
        Ok(self.call.recv(from, 0).await?.into_bytes())
    }

    /// Broadcasts the value that the root alone has.
    pub async fn bcast(&self, bytes: Option<Encoded>) -> Result<Encoded> {
        let (comm, tree) = self.tree()?;
        let mut bytes = bytes.unwrap_or_default();
        // The first message is the value if that is short, then its length.
        let mut first = match tree.parent {
            Some(parent) => self.receive(parent).await?,
            None => {
                let short = if bytes.len() <= SHORT { &bytes[..] } else { &[] };
                [short, &(bytes.len() as u64).to_le_bytes()].concat()
            }
        };
        for child in tree.children.iter().rev() {
            comm.send(child.rank, 0, &first).await?;
        }
        let len = first.last_chunk().ok_or_else(|| comm.invalid("a value is cut short"))?;
        let len = u64::from_le_bytes(*len) as usize;
        if len <= SHORT {
            first.truncate(len);
            return Ok(first);
        }
        if bytes.try_reserve_exact(len.saturating_sub(bytes.len())).is_err() {
            return Err(comm.invalid(format_args!("there is no memory for a value of {len} bytes")));
        }
        bytes.resize(len, 0);
        let team = comm.duplicate();
        self.inherited.pass_to(&team).await?;
        team.bcast(self.root, &mut bytes).await?;
        Ok(bytes)
    }

    /// Passes values up the tree, joined in rank order. Gives the root the result.
    async fn reduce_up_tree(
        &self,
        mut bytes: Encoded,
        merge: Merge<'_>,
    ) -> Result<Option<Encoded>> {
        let (comm, tree) = self.tree()?;
        for child in &tree.children {
            let theirs = self.receive(child.rank).await?;
            bytes = if child.rank < comm.rank() {
                merge(&theirs, &bytes)
            } else {
                merge(&bytes, &theirs)
            }?;
        }
        match tree.parent {
            Some(parent) => comm.send(parent, 0, &bytes).await.map(|()| None),
            None => Ok(Some(bytes)),
        }
    }

    pub async fn reduce(&self, bytes: Encoded, merge: Merge<'_>) -> Result<Option<Encoded>> {
        if !self.sequential {
            return self.reduce_up_tree(bytes, merge).await;
        }
        self.gather(bytes).await?.map(|list| fold(list, merge)).transpose()
    }

    pub async fn gather(&self, bytes: Encoded) -> Result<Option<Vec<Encoded>>> {
        self.concatenate(bytes)
            .await?
            .map(|joined| self.unpack(&joined, self.call.size()))
            .transpose()
    }

    pub async fn allgather(&self, bytes: Encoded) -> Result<Vec<Encoded>> {
        let joined = self.bcast(self.concatenate(bytes).await?).await?;
        self.unpack(&joined, self.call.size())
    }

    async fn concatenate(&self, bytes: Encoded) -> Result<Option<Encoded>> {
        self.reduce_up_tree(pack(&[bytes]), &|left, right| Ok([left, right].concat())).await
    }

    /// Scatters the values that the root alone has.
    pub async fn scatter(&self, list: Option<Vec<Encoded>>) -> Result<Encoded> {
        let (comm, tree) = self.tree()?;
        let mut list = match tree.parent {
            Some(parent) => self.unpack(&self.receive(parent).await?, tree.ranks.len())?,
            None => list.unwrap_or_default(),
        };
        for child in tree.children.iter().rev() {
            let for_subtree = &list[child.ranks.start - tree.ranks.start..][..child.ranks.len()];
            comm.send(child.rank, 0, &pack(for_subtree)).await?;
        }
        Ok(list.swap_remove(comm.rank() - tree.ranks.start))
    }

    pub async fn alltoall(&self, mut outgoing: Vec<Encoded>) -> Result<Vec<Encoded>> {
        let comm = self.comm()?;
        let (rank, p) = (comm.rank(), comm.size());
        // Both are by distance: to the rank that far ahead, and from the rank that far behind.
        outgoing.rotate_left(rank);
        let mut incoming = vec![Encoded::new(); p];
        incoming[0] = std::mem::take(&mut outgoing[0]);
        let exchanges = incoming.iter_mut().zip(outgoing).enumerate().skip(1);
        let exchanges = exchanges.map(|(distance, (received, bytes))| async move {
            let (to, from) = ((rank + distance) % p, (rank + p - distance) % p);
            *received = tokio::try_join!(self.receive(from), comm.send(to, 0, &bytes))?.0;
            Ok(())
        });
        join_window(PEERS, exchanges.collect::<Vec<_>>()).await?;
        incoming.reverse();
        incoming.rotate_right((rank + 1) % p);
        Ok(incoming)
    }

    /// The combination of the lower ranks' values, and that with this rank's.
    pub async fn scan(
        &self,
        mut total: Encoded,
        merge: Merge<'_>,
    ) -> Result<(Option<Encoded>, Encoded)> {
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
        let mut before: Option<Encoded> = None;
        for distance in crate::toolkit::powers(2, p) {
            let send = async {
                if rank + distance < p {
                    comm.send(rank + distance, 0, &total).await
                } else {
                    Ok(())
                }
            };
            let receive = async {
                if rank >= distance {
                    self.receive(rank - distance).await.map(Some)
                } else {
                    Ok(None)
                }
            };
            if let ((), Some(earlier)) = tokio::try_join!(send, receive)? {
                total = merge(&earlier, &total)?;
                before =
                    Some(before.map_or(Ok(earlier.clone()), |before| merge(&earlier, &before))?);
            }
        }
        Ok((before, total))
    }

    /// Takes apart what one or more calls of [`pack`] have made of `count` values.
    fn unpack(&self, mut joined: &[u8], count: usize) -> Result<Vec<Encoded>> {
        let mut next = || {
            let len = u64::from_le_bytes(*joined.split_off(..8)?.first_chunk()?);
            joined.split_off(..usize::try_from(len).ok()?).map(<[u8]>::to_vec)
        };
        (0..count)
            .map(|_| next().ok_or_else(|| self.call.invalid("a list of values is cut short")))
            .collect()
    }
}

fn pack(list: &[Encoded]) -> Encoded {
    let mut joined = Vec::with_capacity(list.iter().map(|bytes| 8 + bytes.len()).sum());
    for bytes in list {
        joined.extend_from_slice(&(bytes.len() as u64).to_le_bytes());
        joined.extend_from_slice(bytes);
    }
    joined
}

/// Combines one or more values from left to right.
pub(super) fn fold(list: Vec<Encoded>, merge: Merge<'_>) -> Result<Encoded> {
    let mut list = list.into_iter();
    let first = list.next().unwrap_or_default();
    list.try_fold(first, |total, next| merge(&total, &next))
}
