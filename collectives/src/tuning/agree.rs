//! How the tuner's ranks agree. It cannot use the collectives, which would ask the tuner.
//!
//! Every function needs a `comm` that is private to its caller, and uses one tag of its own.

use serde::Serialize;
use serde::de::DeserializeOwned;
use superstep_runtime::{Comm, Result};

const TAG: u32 = u32::MAX >> 1;

/// A rank's parent in the binomial tree under rank 0, and its children, nearest first.
fn parent_and_children(comm: &Comm) -> (Option<usize>, Vec<usize>) {
    let (rank, size) = (comm.rank(), comm.size());
    let children = (0..rank.trailing_zeros()).map(|bit| rank + (1 << bit));
    let parent = (rank > 0).then(|| rank & (rank - 1));
    (parent, children.take_while(|&child| child < size).collect())
}

/// Gives every rank the largest of each value. It is also a barrier.
pub(crate) async fn maximum<const N: usize>(comm: &Comm, values: &mut [f64; N]) -> Result<()> {
    let (parent, children) = parent_and_children(comm);
    for &child in &children {
        let mut theirs = [0.0; N];
        comm.recv_into(child, TAG, &mut theirs).await?;
        for (ours, theirs) in values.iter_mut().zip(theirs) {
            *ours = ours.max(theirs);
        }
    }
    if let Some(parent) = parent {
        comm.send(parent, TAG, &values[..]).await?;
        comm.recv_into(parent, TAG, &mut values[..]).await?;
    }
    for &child in children.iter().rev() {
        comm.send(child, TAG, &values[..]).await?;
    }
    Ok(())
}

/// Gives every rank what `decide` returns on rank 0. The others do not call it.
pub(crate) async fn share<V: Serialize + DeserializeOwned>(
    comm: &Comm,
    decide: impl FnOnce() -> V,
) -> Result<V> {
    let (parent, children) = parent_and_children(comm);
    let bytes = match parent {
        Some(parent) => comm.recv(parent, TAG).await?.bytes().to_vec(),
        None => postcard::to_stdvec(&decide()).map_err(|error| comm.invalid(error))?,
    };
    for &child in children.iter().rev() {
        comm.send(child, TAG, &bytes).await?;
    }
    postcard::from_bytes(&bytes).map_err(|error| comm.invalid(error))
}

/// Gives rank 0 the texts of all ranks.
pub(crate) async fn collect(comm: &Comm, mut texts: Vec<String>) -> Result<Vec<String>> {
    let (parent, children) = parent_and_children(comm);
    for child in children {
        let theirs = postcard::from_bytes::<Vec<String>>(comm.recv(child, TAG).await?.bytes());
        texts.extend(theirs.map_err(|error| comm.invalid(error))?);
    }
    if let Some(parent) = parent {
        let bytes = postcard::to_stdvec(&texts).map_err(|error| comm.invalid(error))?;
        comm.send(parent, TAG, &bytes).await?;
    }
    Ok(texts)
}
