//! The wrapper that makes a value take its human-readable form.

use std::fmt;
use std::marker::PhantomData;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The name by which the serializer and the deserializer know the wrapper. No Rust type has it.
pub(super) const READABLE: &str = "$superstep::Readable";

/// Sends a value in the form that it has in JSON.
///
/// A few types, such as `IpAddr` and `Uuid`, have a text form and a shorter binary one, and normally
/// travel in the binary one. Serde cannot read that within a tagged, untagged or flattened type.
/// Wrap the field, or the whole value, when an error says so.
///
/// ```
/// # use superstep_runtime as superstep;
/// use superstep::Readable;
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// #[serde(tag = "event")]
/// enum Event {
///     Joined { address: Readable<std::net::IpAddr> },
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Readable<T>(pub T);

impl<T: Serialize> Serialize for Readable<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(READABLE, &self.0)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Readable<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(READABLE, ReadableVisitor(PhantomData))
    }
}

struct ReadableVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ReadableVisitor<T> {
    type Value = Readable<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a newtype struct")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Readable<T>, D::Error> {
        T::deserialize(inner).map(Readable)
    }
}
