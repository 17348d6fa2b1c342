//! The encoding of serde values, for every call that takes them.
//!
//! It is self-describing, so a value arrives as JSON or CBOR would deliver it: fields and variants
//! are matched by name, and tagged, untagged and flattened types work. It is also as compact as a
//! positional format, because the description is apart from the data and is not repeated, as in Avro.
//!
//! A *batch* holds any number of values:
//!
//! | Part | Contents |
//! |---|---|
//! | Data | The values end to end, with no names and no type tags |
//! | Kinds | How many values there are, and the kind of each, as for the elements of a sequence |
//! | Shapes | Each struct, tuple and enum variant that occurs, once: its names, and its parts' kinds |
//! | Length | Of the kinds and the shapes: one byte, or a `u64` followed by the byte 255 |
//!
//! A value's *kind* is a built-in one or the number of a shape, and is recorded by whatever contains
//! the value. The kind says what the data is:
//!
//! | Kind | Data |
//! |---|---|
//! | `bool`, `u8`, `i8`, floats | Their little-endian bytes |
//! | Other integers, `char` | A LEB128 varint, zigzagged if signed |
//! | String, bytes | The length, then the bytes |
//! | Option | The kind of the content, then the content |
//! | Enum | The variant's shape, then its content |
//! | Sequence | The length, the elements' kind (or each one's, if they differ), then the elements |
//! | Map | The same, with kinds for the keys and for the values |
//! | Struct, tuple | The fields |
//! | Unit, or a struct or tuple with no fields | One byte, so that bytes bound the work of decoding |

mod access;
mod batch;
mod containers;
mod deserializer;
mod error;
mod input;
mod kind;
mod readable;
mod repeated;
mod schema;
mod serializer;
mod shapes;
#[allow(unsafe_code)]
mod stack;
#[cfg(test)]
mod tests;
mod varint;

pub use self::batch::{BatchDecoder, BatchEncoder, data_length, decode, encode};
pub use self::error::ValueError;
pub use self::readable::Readable;
pub(crate) use self::repeated::{Encoded, decode_repeated};
pub(crate) use self::stack::{thread_stack_size, use_stack};
