//! Batches of values, and single values as batches of one.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::ValueError;
use super::input::{BatchInput, ReadPosition};
use super::kind::{KindList, KindReader, ValueKind};
use super::schema::Schema;
use super::serializer::BatchOutput;
use super::{stack, varint};

/// As the last byte of a batch, says that the length of the description is in the 8 bytes before.
const LONG_DESCRIPTION: u8 = u8::MAX;

/// Encodes one value.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, ValueError> {
    let mut encoder = BatchEncoder::default();
    encoder.reserve(64);
    encoder.push(value)?;
    Ok(encoder.finish())
}

/// Decodes what [`encode`] has made. Any other bytes give an error.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ValueError> {
    let malformed = || ValueError::malformed().of_type::<T>("decode");
    let (data, kinds, table) = single_value(bytes).ok_or_else(malformed)?;
    first_value(data, kinds, &Schema::read(table).ok_or_else(malformed)?)
}

/// How many bytes of `batch` are the values themselves, and not their description.
pub fn data_length(batch: &[u8]) -> usize {
    split(batch).map_or(0, |(data, _)| data.len())
}

/// Ends a batch whose description follows `data_length` bytes.
#[inline]
pub(super) fn append_length(batch: &mut Vec<u8>, data_length: usize) {
    let length = batch.len() - data_length;
    if length < usize::from(LONG_DESCRIPTION) {
        batch.push(length as u8);
    } else {
        batch.extend_from_slice(&(length as u64).to_le_bytes());
        batch.push(LONG_DESCRIPTION);
    }
}

/// The data, the kind and the shapes of a batch of one value.
#[inline]
pub(super) fn single_value(batch: &[u8]) -> Option<(&[u8], KindReader<'_>, &[u8])> {
    let (data, mut description) = split(batch)?;
    varint::read_length(&mut description).filter(|&count| count == 1 && !data.is_empty())?;
    Some((data, KindReader::read(&mut description)?, description))
}

#[inline]
pub(super) fn first_value<'a, T: DeserializeOwned>(
    data: &'a [u8],
    kinds: KindReader<'a>,
    schema: &'a Schema<'a>,
) -> Result<T, ValueError> {
    let input = BatchInput::new(data, schema);
    BatchValues { input, kinds, remaining: 1, value: PhantomData }.next().expect("one remains")
}

/// A batch's data and its description.
#[inline]
fn split(batch: &[u8]) -> Option<(&[u8], &[u8])> {
    let (rest, length) = match batch.split_last()? {
        (&LONG_DESCRIPTION, rest) => {
            let (rest, length) = rest.split_last_chunk()?;
            (rest, u64::from_le_bytes(*length).try_into().ok()?)
        }
        (&length, rest) => (rest, usize::from(length)),
    };
    Some(rest.split_at(rest.len().checked_sub(length)?))
}

/// Collects values into a batch, in which they share one description.
#[derive(Default)]
pub struct BatchEncoder {
    output: BatchOutput,
    kinds: KindList,
}

impl BatchEncoder {
    /// Appends `value`. After an error, the batch is as it was.
    #[inline]
    pub fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), ValueError> {
        let start = self.output.bytes.len();
        let kind = match self.output.write(value, 0) {
            Ok(kind) => kind,
            Err(error) => self.retry(value, start, error)?,
        };
        self.kinds.push(kind);
        Ok(())
    }

    #[cold]
    fn retry<T: Serialize + ?Sized>(
        &mut self,
        value: &T,
        start: usize,
        error: ValueError,
    ) -> Result<ValueKind, ValueError> {
        self.output.bytes.truncate(start);
        stack::retry_if_too_deep(error, || self.output.write(value, 0)).map_err(|error| {
            self.output.bytes.truncate(start);
            error.of_type::<T>("encode")
        })
    }

    /// The bytes of the values so far. Every value has at least one.
    #[inline]
    pub fn len(&self) -> usize {
        self.output.bytes.len()
    }

    /// Whether there is no value.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.output.bytes.is_empty()
    }

    /// Makes room for `additional` more bytes.
    pub fn reserve(&mut self, additional: usize) {
        self.output.bytes.reserve(additional);
    }

    /// Returns the batch, and starts an empty one.
    pub fn finish(&mut self) -> Vec<u8> {
        let (mut batch, kinds) =
            (std::mem::take(&mut self.output.bytes), std::mem::take(&mut self.kinds));
        let data_length = batch.len();
        varint::write(&mut batch, kinds.len() as u64);
        kinds.write(&mut batch);
        self.output.shapes.write_to(&mut batch);
        self.output.shapes.clear();
        append_length(&mut batch, data_length);
        batch
    }

    /// Gives an empty encoder the memory of a finished `batch`.
    pub(crate) fn reuse(&mut self, mut batch: Vec<u8>) {
        debug_assert!(self.is_empty());
        batch.clear();
        self.output.bytes = batch;
    }
}

/// Reads a batch of `T`s. Bytes of any content give values or an error, in bounded stack and memory.
pub struct BatchDecoder<'a, T> {
    data: &'a [u8],
    count: usize,
    kinds: KindReader<'a>,
    schema: Schema<'a>,
    value: PhantomData<fn() -> T>,
}

impl<'a, T: DeserializeOwned> BatchDecoder<'a, T> {
    /// Reads the description of `batch`.
    pub fn new(batch: &'a [u8]) -> Result<Self, ValueError> {
        let read = || {
            let (data, mut description) = split(batch)?;
            let count =
                varint::read_length(&mut description).filter(|&count| count <= data.len())?;
            let kinds = KindReader::read(&mut description)?;
            let schema = Schema::read(description)?;
            Some(BatchDecoder { data, count, kinds, schema, value: PhantomData })
        };
        read().ok_or_else(|| ValueError::malformed().of_type::<T>("decode"))
    }

    /// The values in order. It ends after an error.
    #[inline]
    pub fn values(&self) -> impl Iterator<Item = Result<T, ValueError>> {
        let input = BatchInput::new(self.data, &self.schema);
        BatchValues { input, kinds: self.kinds, remaining: self.count, value: PhantomData }
    }
}

struct BatchValues<'a, T> {
    input: BatchInput<'a>,
    kinds: KindReader<'a>,
    remaining: usize,
    value: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Iterator for BatchValues<'_, T> {
    type Item = Result<T, ValueError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.remaining = self.remaining.checked_sub(1)?;
        let (kind, start) = (self.kinds.next(), self.input.position);
        match self.input.value(kind, 0, |value| T::deserialize(value)) {
            Ok(value) if self.has_no_extra_bytes() => Some(Ok(value)),
            Ok(_) => Some(Err(ValueError::malformed().of_type::<T>("decode"))),
            Err(error) => Some(self.retry(kind, start, error)),
        }
    }
}

impl<'a, T: DeserializeOwned> BatchValues<'a, T> {
    #[inline(always)]
    fn has_no_extra_bytes(&self) -> bool {
        self.remaining > 0 || self.input.position.rest.is_empty()
    }

    /// Reads a value again: on a larger stack if it needs one, and otherwise with structs shown as
    /// maps, which is all that some hand-written `Deserialize`s take.
    #[cold]
    fn retry(
        &mut self,
        kind: ValueKind,
        start: ReadPosition<'a>,
        error: ValueError,
    ) -> Result<T, ValueError> {
        let mut read = |structs_as_maps| {
            self.input.position = start;
            self.input.structs_as_maps = structs_as_maps;
            let value = self.input.value(kind, 0, |value| T::deserialize(value));
            self.input.structs_as_maps = false;
            let value = value?;
            if self.has_no_extra_bytes() { Ok(value) } else { Err(ValueError::malformed()) }
        };
        let value = if error.is_too_deep() {
            stack::retry_if_too_deep(error, || read(false))
        } else {
            read(true).map_err(|_| error)
        };
        value.map_err(|error| {
            self.remaining = 0;
            error.of_type::<T>("decode")
        })
    }
}
