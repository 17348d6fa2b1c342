//! Sizes, and bytes that no encoder has made. `tests/runtime/values.rs` compares values with JSON.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::kind::ValueKind;
use super::{BatchDecoder, BatchEncoder, data_length, decode, encode, varint};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Particle {
    position: [f64; 3],
    id: u64,
    charge: i8,
    label: Option<String>,
    state: State,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum State {
    Free,
    Bound(u32, f32),
    Split { into: Vec<Particle>, shares: BTreeMap<u16, bool> },
}

fn particle(id: u64) -> Particle {
    let state = if id.is_multiple_of(2) { State::Free } else { State::Bound(id as u32, 0.5) };
    let label = id.is_multiple_of(3).then(|| id.to_string());
    Particle { position: [id as f64; 3], id: id << 20, charge: -1, label, state }
}

fn batch(data: &[u8], kind: ValueKind, shapes: &[u8]) -> Vec<u8> {
    let description = [&[1, kind.as_byte().unwrap()], shapes].concat();
    [data, &description, &[description.len() as u8]].concat()
}

#[test]
fn plain_values_take_the_bytes_of_a_positional_format() {
    fn check<T: Serialize>(values: impl Iterator<Item = T>, lists: usize) {
        let (mut encoder, mut positional) = (BatchEncoder::default(), 0);
        for value in values {
            encoder.push(&value).unwrap();
            positional += postcard::to_stdvec(&value).unwrap().len();
        }
        let batch = encoder.finish();
        assert_eq!(data_length(&batch), positional + lists);
        assert!(batch.len() - data_length(&batch) < 100);
    }
    check((0..64).map(|shift| 1u64 << shift), 0);
    check((0..128).map(|shift| i128::MIN >> shift), 0);
    check((0..1000u64).map(|index| [index, !index]), 0);
    check((0..1000).map(|index| (index.to_string(), -index, 1f32)), 0);
    check((0..1000).map(particle), 0);
    check([vec![0xffu8; 10_000]].into_iter(), 1);
    check([Vec::from_iter((0..1000).map(particle))].into_iter(), 1);
}

#[test]
fn a_value_that_cannot_be_encoded_leaves_its_batch_whole() {
    #[derive(Serialize)]
    enum Local {
        #[serde(skip)]
        Only,
    }
    let mut encoder = BatchEncoder::default();
    encoder.push(&particle(1)).unwrap();
    assert!(encoder.push(&(particle(2), Local::Only)).is_err());
    encoder.push(&particle(3)).unwrap();
    let batch = encoder.finish();
    let values: Result<Vec<Particle>, _> = BatchDecoder::new(&batch).unwrap().values().collect();
    assert_eq!(values.unwrap(), [particle(1), particle(3)]);
}

#[test]
fn damaged_bytes_never_panic_and_extra_ones_are_refused() {
    let state = State::Split { into: vec![particle(3), particle(4)], shares: [(300, true)].into() };
    let bytes = encode(&Particle { state, ..particle(0) }).unwrap();
    for position in 0..bytes.len() {
        for byte in 0..=u8::MAX {
            let mut damaged = bytes.clone();
            damaged[position] = byte;
            let _ = (decode::<Particle>(&damaged), decode::<IgnoredAny>(&damaged));
        }
        assert!(decode::<Particle>(&bytes[..position]).is_err());
    }
    let (data, description) = bytes.split_at(data_length(&bytes));
    assert!(decode::<Particle>(&[data, &[0], description].concat()).is_err());
}

#[test]
fn lengths_that_the_bytes_cannot_hold_are_refused() {
    for kind in [ValueKind::SEQUENCE, ValueKind::MAP, ValueKind::STR, ValueKind::BYTES] {
        let mut data = Vec::new();
        varint::write(&mut data, 1 << 60);
        data.extend([ValueKind::ABSENT.as_byte().unwrap(); 2]);
        assert!(decode::<IgnoredAny>(&batch(&data, kind, &[])).is_err());
    }
    // Each length fits the bytes, but their sum does not, and the elements have no data.
    let inner = [100, ValueKind::ABSENT.as_byte().unwrap()].repeat(100);
    let data = [&[100, ValueKind::SEQUENCE.as_byte().unwrap()], &inner[..]].concat();
    assert!(decode::<Vec<Vec<()>>>(&batch(&data, ValueKind::SEQUENCE, &[])).is_err());
}

#[test]
fn endless_nesting_is_an_error() {
    #[derive(Debug, Deserialize)]
    struct Chain(#[allow(dead_code)] Option<Box<Chain>>);
    #[derive(Debug, Deserialize)]
    #[serde(untagged)]
    #[allow(dead_code)]
    enum Buffered {
        End(()),
        More(Vec<Buffered>),
    }
    let options =
        batch(&vec![ValueKind::OPTION.as_byte().unwrap(); 1 << 20], ValueKind::OPTION, &[]);
    let own = ValueKind::of_shape(0);
    let tuple_of_itself = batch(&[0], own, &[1, 1, own.as_byte().unwrap(), 1]);
    let errors = [
        decode::<Chain>(&options).unwrap_err(),
        decode::<Chain>(&encode(&1u8).unwrap()).unwrap_err(),
        decode::<IgnoredAny>(&tuple_of_itself).unwrap_err(),
        decode::<Buffered>(&tuple_of_itself).unwrap_err(),
    ];
    for error in errors {
        assert!(error.to_string().contains("levels deep"), "{error}");
    }
    // What serde buffers it walks again, so every depth must either be refused or survive that.
    for depth in (0..3000).step_by(50) {
        let level = [1, ValueKind::SEQUENCE.as_byte().unwrap()];
        let nested = batch(&[level.repeat(depth), vec![0, 0]].concat(), ValueKind::SEQUENCE, &[]);
        assert!(decode::<Buffered>(&nested).is_ok() || depth > 100);
    }
}
