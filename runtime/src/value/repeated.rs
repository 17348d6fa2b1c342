//! Single values, of types that come again and again. A thread keeps the shapes that it last wrote and
//! those that it last read, since making them takes longer than a short message does.
#![allow(unsafe_code)]

use std::cell::Cell;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::batch::{append_length, encode, first_value, single_value};
use super::error::ValueError;
use super::kind::KindList;
use super::schema::Schema;
use super::serializer::BatchOutput;

/// A value carries all shapes that have been kept. Past this length they are forgotten.
const LONGEST_TABLE: usize = 200;
/// A larger buffer is not kept.
const LONGEST_BUFFER: usize = 64 << 10;

thread_local! {
    static ENCODER: Cell<Option<Box<Encoder>>> = const { Cell::new(None) };
    static SCHEMA: Cell<Option<Box<KeptSchema>>> = const { Cell::new(None) };
}

#[derive(Default)]
struct Encoder {
    output: BatchOutput,
    /// The shapes as they are written, and how many those are.
    table: Vec<u8>,
    shapes: usize,
}

/// A batch of one value.
pub(crate) struct Encoded(Option<Box<Encoder>>);

impl Encoded {
    /// Without `reuses`, the bytes do not depend on what was encoded before.
    #[inline]
    pub(crate) fn new<T: Serialize + ?Sized>(
        value: &T,
        reuses: bool,
    ) -> Result<Encoded, ValueError> {
        let kept = if reuses { ENCODER.try_with(Cell::take).ok().flatten() } else { None };
        let mut encoder = kept.unwrap_or_default();
        let Encoder { output, table, shapes } = &mut *encoder;
        output.bytes.clear();
        let Ok(kind) = output.write(value, 0) else {
            // It may need a larger stack, or else an error that names its type.
            let mut fresh = Box::<Encoder>::default();
            fresh.output.bytes = encode(value)?;
            return Ok(Encoded(Some(fresh)));
        };
        if output.shapes.len() != *shapes {
            table.clear();
            output.shapes.write_to(table);
            *shapes = output.shapes.len();
        }
        let (data_length, mut kinds) = (output.bytes.len(), KindList::default());
        kinds.push(kind);
        output.bytes.push(1);
        kinds.write(&mut output.bytes);
        if !table.is_empty() {
            output.bytes.extend_from_slice(table);
        }
        append_length(&mut output.bytes, data_length);
        Ok(Encoded(Some(encoder)))
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |encoder| &encoder.output.bytes)
    }
}

impl Drop for Encoded {
    #[inline]
    fn drop(&mut self) {
        let is_small = |encoder: &Encoder| {
            encoder.table.len() <= LONGEST_TABLE
                && encoder.output.bytes.capacity() <= LONGEST_BUFFER
        };
        let encoder = self.0.take().filter(|encoder| is_small(encoder));
        let _ = ENCODER.try_with(|kept| kept.set(encoder));
    }
}

struct KeptSchema {
    /// It borrows from `table`, and so is dropped first.
    schema: Schema<'static>,
    table: Vec<u8>,
}

impl KeptSchema {
    #[cold]
    fn read(table: &[u8]) -> Option<Box<KeptSchema>> {
        let table = table.to_vec();
        // SAFETY: the bytes are on the heap, never change, and outlive the schema.
        let schema = Schema::read(unsafe { &*std::ptr::from_ref(&table[..]) })?;
        Some(Box::new(KeptSchema { schema, table }))
    }
}

/// As [`decode`](super::decode).
#[inline]
pub(crate) fn decode_repeated<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ValueError> {
    let malformed = || ValueError::malformed().of_type::<T>("decode");
    let (data, kinds, table) = single_value(bytes).ok_or_else(malformed)?;
    if table.is_empty() {
        return first_value(data, kinds, &Schema::default());
    }
    let last = SCHEMA.try_with(Cell::take).ok().flatten().filter(|last| last.table == table);
    let kept = last.or_else(|| KeptSchema::read(table)).ok_or_else(malformed)?;
    let value = first_value(data, kinds, &kept.schema);
    if table.len() <= LONGEST_BUFFER {
        let _ = SCHEMA.try_with(|slot| slot.set(Some(kept)));
    }
    value
}
