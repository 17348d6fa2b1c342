//! Collectives on values of any serde type.

use serde::Serialize;
use serde::de::DeserializeOwned;
use superstep_runtime::{Result, Signature};

use super::encoded::{ValueCall, fold};
use super::using::Team;
use crate::Operator;

/// Runs `$body` as the call `$name` on values of type `V`, with `$call` for its [`ValueCall`].
macro_rules! on_values {
    ($team:expr, $name:literal, $root:expr, |$call:ident| $body:expr) => {{
        let call =
            ValueCall::begin($team.caller(), Signature::new($name).element_type::<V>(), $root);
        async move {
            let $call = &call;
            let result = async move { $body }.await;
            call.finish(result)
        }
    }};
}

/// [`Collectives`](crate::Collectives) on values of any type that serde can encode, such as strings
/// and maps. The values may differ in size, and operators are always applied in rank order.
///
/// A value arrives as JSON would deliver it, whatever its serde attributes. If it cannot, the error
/// names its type, the field and the remedy.
///
/// For plain data the calls on slices are faster. Errors and cancel safety are the same as theirs.
pub trait ValueCollectives: Team {
    /// Gives all ranks the value that the root passes. What the others pass is ignored.
    #[track_caller]
    fn bcast_value<V: Serialize + DeserializeOwned + Send>(
        &self,
        root: usize,
        value: Option<V>,
    ) -> impl Future<Output = Result<V>> + Send {
        on_values!(self, "bcast_value", Some(root), |call| {
            let bytes = call.at_root(value)?.map(|value| call.encode(&value)).transpose()?;
            call.decode(&call.bcast(bytes).await?)
        })
    }

    /// Gives the root the combination of all ranks' values, and the others `None`.
    #[track_caller]
    fn reduce_value<V: Serialize + DeserializeOwned + Send>(
        &self,
        root: usize,
        value: V,
        operator: impl Operator<V>,
    ) -> impl Future<Output = Result<Option<V>>> + Send {
        on_values!(self, "reduce_value", Some(root), |call| {
            let bytes = call.encode(&value)?;
            call.reduce(bytes, &merge(call, operator))
                .await?
                .map(|total| call.decode(&total))
                .transpose()
        })
    }

    /// Gives the combination of all ranks' values.
    #[track_caller]
    fn allreduce_value<V: Serialize + DeserializeOwned + Send>(
        &self,
        value: V,
        operator: impl Operator<V>,
    ) -> impl Future<Output = Result<V>> + Send {
        on_values!(self, "allreduce_value", None, |call| {
            let bytes = call.encode(&value)?;
            let total = call.reduce(bytes, &merge(call, operator)).await?;
            call.decode(&call.bcast(total).await?)
        })
    }

    /// Gives the combination of the values of all ranks up to and including this one.
    #[track_caller]
    fn scan_value<V: Serialize + DeserializeOwned + Send>(
        &self,
        value: V,
        operator: impl Operator<V>,
    ) -> impl Future<Output = Result<V>> + Send {
        on_values!(self, "scan_value", None, |call| {
            let bytes = call.encode(&value)?;
            call.decode(&call.scan(bytes, &merge(call, operator)).await?.1)
        })
    }

    /// Gives the combination of the values of all lower ranks, and rank 0 `None`.
    #[track_caller]
    fn exscan_value<V: Serialize + DeserializeOwned + Send>(
        &self,
        value: V,
        operator: impl Operator<V>,
    ) -> impl Future<Output = Result<Option<V>>> + Send {
        on_values!(self, "exscan_value", None, |call| {
            let bytes = call.encode(&value)?;
            call.scan(bytes, &merge(call, operator))
                .await?
                .0
                .map(|before| call.decode(&before))
                .transpose()
        })
    }

    /// Gives the root all ranks' values, and the others `None`.
    #[track_caller]
    fn gather_values<V: Serialize + DeserializeOwned + Send>(
        &self,
        root: usize,
        value: V,
    ) -> impl Future<Output = Result<Option<Vec<V>>>> + Send {
        on_values!(self, "gather_values", Some(root), |call| {
            let bytes = call.encode(&value)?;
            call.gather(bytes).await?.map(|list| call.decode_each(list)).transpose()
        })
    }

    /// Gives rank i value i of those that the root passes. What the others pass is ignored.
    #[track_caller]
    fn scatter_values<V: Serialize + DeserializeOwned + Send>(
        &self,
        root: usize,
        values: Option<Vec<V>>,
    ) -> impl Future<Output = Result<V>> + Send {
        on_values!(self, "scatter_values", Some(root), |call| {
            let list = call.at_root(values)?.map(|values| call.encode_each(values)).transpose()?;
            call.decode(&call.scatter(list).await?)
        })
    }

    /// Gives all ranks' values.
    #[track_caller]
    fn allgather_values<V: Serialize + DeserializeOwned + Send>(
        &self,
        value: V,
    ) -> impl Future<Output = Result<Vec<V>>> + Send {
        on_values!(self, "allgather_values", None, |call| {
            let bytes = call.encode(&value)?;
            call.decode_each(call.allgather(bytes).await?)
        })
    }

    /// Takes a value for each rank, and gives the value from each rank.
    #[track_caller]
    fn alltoall_values<V: Serialize + DeserializeOwned + Send>(
        &self,
        values: Vec<V>,
    ) -> impl Future<Output = Result<Vec<V>>> + Send {
        on_values!(self, "alltoall_values", None, |call| {
            let list = call.encode_each(values)?;
            call.decode_each(call.alltoall(list).await?)
        })
    }

    /// Takes a value for each rank, and gives the combination of those for this one.
    #[track_caller]
    fn reduce_scatter_values<V: Serialize + DeserializeOwned + Send>(
        &self,
        values: Vec<V>,
        operator: impl Operator<V>,
    ) -> impl Future<Output = Result<V>> + Send {
        on_values!(self, "reduce_scatter_values", None, |call| {
            let list = call.encode_each(values)?;
            call.decode(&fold(call.alltoall(list).await?, &merge(call, operator))?)
        })
    }
}

impl<C: Team> ValueCollectives for C {}

fn merge<V: Serialize + DeserializeOwned>(
    call: &ValueCall,
    operator: impl Operator<V>,
) -> impl Fn(&[u8], &[u8]) -> Result<Vec<u8>> + Send + Sync {
    move |left, right| call.encode(&operator.combine(call.decode(left)?, call.decode(right)?))
}
