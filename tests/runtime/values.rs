//! Serde values through every call that takes them, against what JSON delivers.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::marker::PhantomData;
use std::net::IpAddr;

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};
use superstep::prelude::*;
use superstep::testing::{processes, simulated};
use superstep::{Aggregator, Readable, Result};
use superstep_runtime::raw::value::{decode, encode};

trait Sendable: Serialize + DeserializeOwned + Clone + Debug + Send + Sync {}
impl<T: Serialize + DeserializeOwned + Clone + Debug + Send + Sync> Sendable for T {}

/// Derives what a value needs for each of the items.
macro_rules! sendable {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[allow(dead_code)]
        $item
    )*};
}

const CALLS: usize = 13;

/// What arrives at the last of three ranks when all pass `value` to call number `call`.
async fn through<T: Sendable>(call: usize, bsp: &mut Bsp, value: T) -> Result<Vec<T>> {
    let (last, each) = (|_: T, right: T| right, vec![value.clone(); 3]);
    Ok(match call {
        0 => vec![bsp.bcast_value(0, Some(value)).await?],
        1 => Vec::from_iter(bsp.reduce_value(2, value, last).await?),
        2 => vec![bsp.allreduce_value(value, last).await?],
        3 => vec![bsp.scan_value(value, last).await?],
        4 => Vec::from_iter(bsp.exscan_value(value, last).await?),
        5 => bsp.gather_values(2, value).await?.unwrap_or_default(),
        6 => vec![bsp.scatter_values(0, Some(each)).await?],
        7 => bsp.allgather_values(value).await?,
        8 => bsp.alltoall_values(each).await?,
        9 => vec![bsp.reduce_scatter_values(each, last).await?],
        10 => {
            let queue = bsp.queue();
            for value in &each {
                bsp.enqueue(bsp.next(), queue, value);
            }
            bsp.sync().await?;
            bsp.messages(queue)?.into_iter().map(|(_, value)| value).collect()
        }
        // Rank 0 sends to the last rank: directly, or by a reply of the rank between.
        _ => {
            let (own, mut arrived) = (bsp.rank(), Vec::new());
            let mut aggregator = Aggregator::new(bsp, |_, message: T, replies| {
                arrived.push(message);
                if own == 1 { replies.send(2, &value) } else { Ok(()) }
            });
            for value in each.iter().filter(|_| own == 0) {
                aggregator.send(if call == 11 { 2 } else { 1 }, value).await?;
            }
            aggregator.finish().await?;
            arrived
        }
    })
}

/// The outcome of each call, and of returning `value` from a process. Values are compared by their
/// `Debug` text, in which NaN equals itself.
fn outcomes<T: Sendable>(value: &T) -> Vec<Result<Vec<String>>> {
    let show = |values: Vec<T>| values.iter().map(|value| format!("{value:?}")).collect();
    // The process comes first, since it runs the test up to here again.
    let mut outcomes = vec![processes(1, async |_| Ok(value.clone())).map(show)];
    for call in 0..CALLS {
        let by_rank = simulated(3, async |bsp| through(call, bsp, value.clone()).await);
        outcomes.push(by_rank.map(|mut by_rank| show(by_rank.remove(2))));
    }
    outcomes
}

fn assert_arrives_as<T: Sendable>(value: &T, expected: &T) {
    for (call, outcome) in outcomes(value).into_iter().enumerate() {
        let arrived = outcome.unwrap();
        assert!(!arrived.is_empty(), "call {call}");
        for arrived in arrived {
            assert_eq!(arrived, format!("{expected:?}"), "call {call}");
        }
    }
}

fn assert_arrives_as_in_json<T: Sendable>(value: T) {
    let json = serde_json::to_string(&value).unwrap();
    assert_arrives_as(&value, &serde_json::from_str(&json).unwrap());
}

fn assert_is_refused<T: Sendable>(value: T, words: &[&str]) {
    for outcome in outcomes(&value) {
        let error = outcome.unwrap_err().to_string();
        for word in [std::any::type_name::<T>(), "Remedy: "].iter().chain(words) {
            assert!(error.contains(word), "{word} is not in: {error}");
        }
    }
}

/// The encoding alone, for cases that add nothing to what the calls are tested with.
fn convert<T: DeserializeOwned>(value: &impl Serialize) -> Result<T, String> {
    decode(&encode(value).unwrap()).map_err(|error| error.to_string())
}

#[test]
fn skipped_fields_and_variants_move_nothing() {
    sendable! {
        struct Outcome {
            #[serde(default, skip_serializing_if = "Option::is_none")]
            error: Option<String>,
            retries: u32,
            #[serde(skip_serializing, default)]
            unsent: u32,
            steps: u32,
            #[serde(skip_deserializing)]
            unread: Vec<(u8, String)>,
            #[serde(skip)]
            local: u32,
            #[serde(rename(serialize = "old"), alias = "old")]
            samples: Vec<Stage>,
        }
        enum Stage {
            #[serde(skip)]
            Local,
            First,
            #[serde(skip_deserializing)]
            Unread,
            Second(u32),
            #[serde(skip_serializing)]
            Unsent,
            #[serde(alias = "third")]
            Third { #[serde(default, skip_serializing_if = "Vec::is_empty")] left: Vec<u8>, right: u8 },
            Fourth,
        }
    }
    let outcome = |error: Option<&str>| Outcome {
        error: error.map(str::to_owned),
        retries: 0,
        unsent: 1,
        steps: 42,
        unread: vec![(2, "x".into())],
        local: 3,
        samples: vec![
            Stage::First,
            Stage::Second(7),
            Stage::Third { left: vec![], right: 9 },
            Stage::Fourth,
        ],
    };
    assert_arrives_as_in_json(BTreeMap::from([(
        1,
        vec![outcome(None), outcome(Some("e")), outcome(None)],
    )]));
}

#[test]
fn tagged_untagged_and_flattened_types_arrive() {
    sendable! {
        #[serde(tag = "type")]
        enum Internal { Unit, Fields { x: i64, inner: Option<Box<Internal>>, plain: Vec<External> }, Newtype(Flat) }
        #[serde(tag = "t", content = "c")]
        enum Adjacent { Unit, Pair(u8, f32), Fields { x: char } }
        #[serde(untagged)]
        enum Untagged { Number(u64), Text(String), Fields { x: bool }, List(Vec<Untagged>), Nothing }
        enum External { Unit, Newtype(u8), Pair(u8, u8), Fields { x: u8 }, Empty {} }
        struct Flat { id: u8, #[serde(flatten)] rest: BTreeMap<String, Value> }
    }
    let document = json!({"a": [1, -2, 0.5, null, "x", {"b": []}], "c": u64::MAX});
    let flat = Flat { id: 1, rest: [("document".to_owned(), document.clone())].into() };
    let plain = vec![
        External::Unit,
        External::Newtype(1),
        External::Pair(2, 3),
        External::Fields { x: 4 },
        External::Empty {},
    ];
    let list = vec![Untagged::Number(1), Untagged::Text("1".into()), Untagged::Fields { x: true }];
    assert_arrives_as_in_json((
        [
            Internal::Fields { x: -1, inner: Some(Box::new(Internal::Unit)), plain },
            Internal::Newtype(flat),
        ],
        [Adjacent::Unit, Adjacent::Pair(1, 0.5), Adjacent::Fields { x: 'é' }],
        [Untagged::List(list), Untagged::Nothing],
        document,
    ));
}

#[test]
fn what_json_cannot_hold_arrives_unchanged() {
    sendable! {
        struct Unit;
        struct Empty {}
        struct Pair(u8, String);
        #[serde(rename_all(serialize = "camelCase"))]
        struct Renamed { user_id: Option<u8>, #[serde(skip_serializing_if = "Option::is_none")] last_seen: Option<u8>, kind: Kind }
        #[serde(rename_all(serialize = "kebab-case"))]
        enum Kind { FirstKind, SecondKind }
    }
    let value = (
        (i128::MIN, u128::MAX, i64::MIN, u64::MAX, -1i16, f64::NAN, f32::NEG_INFINITY, -0.0f64),
        [None, Some(None), Some(Some(()))],
        BTreeMap::from([((1u8, true), 'x'), ((2, false), char::MAX)]),
        (Unit, Empty {}, Pair(1, String::new()), PhantomData::<u8>, vec![(); 3], [0u8; 0]),
        "::1".parse::<IpAddr>().unwrap(),
        Renamed { user_id: Some(1), last_seen: None, kind: Kind::SecondKind },
    );
    assert_arrives_as(&value, &value);
}

#[test]
fn conversions_and_lists_of_unknown_length_arrive() {
    fn widened<S: Serializer>(number: &u8, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64((*number).into())
    }
    fn filtered<S: Serializer>(numbers: &[u32], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(numbers.iter().filter(|&number| number % 2 == 1))
    }
    sendable! {
        struct Converted {
            #[serde(serialize_with = "widened")]
            small: u8,
            #[serde(serialize_with = "filtered")]
            odd: Vec<u32>,
            count: Count,
        }
        #[serde(into = "u32", from = "i64")]
        struct Count(u32);
    }
    impl From<Count> for u32 {
        fn from(count: Count) -> u32 {
            count.0
        }
    }
    impl From<i64> for Count {
        fn from(count: i64) -> Count {
            Count(count as u32)
        }
    }
    assert_arrives_as_in_json(Converted { small: 200, odd: (0..1000).collect(), count: Count(7) });
}

#[test]
fn a_field_that_is_read_but_never_written_is_named() {
    sendable! {
        struct Account { #[serde(skip_serializing)] secret: u32, balance: u32 }
        struct Bank { accounts: Vec<Account> }
    }
    let bank = Bank { accounts: vec![Account { secret: 1, balance: 2 }] };
    assert_is_refused(bank, &["`.accounts[0]`", "`secret`", "#[serde(default)]"]);
}

#[test]
fn a_skipped_variant_is_named() {
    sendable! {
        enum Stage { #[serde(skip_deserializing)] Unread, #[serde(skip)] Local, Last }
        struct Job { stage: Stage }
    }
    assert_is_refused(Job { stage: Stage::Unread }, &["`.stage`", "`Unread`"]);
    assert_is_refused(Job { stage: Stage::Local }, &["`.stage`", "Stage::Local"]);
}

#[test]
fn what_json_would_lose_or_misplace_is_refused() {
    sendable! {
        struct Renamed { #[serde(rename(serialize = "age"))] years: Option<u8> }
        struct Unnamed(#[serde(default, skip_serializing_if = "Option::is_none")] Option<u8>, #[serde(default)] Option<u8>);
    }
    assert_is_refused(Renamed { years: Some(1) }, &["`years`", "alias = \"age\""]);
    assert_is_refused(Unnamed(None, Some(1)), &["give the fields names"]);
}

#[test]
fn a_binary_form_in_a_buffered_type_needs_readable() {
    sendable! {
        #[serde(untagged)]
        enum Peer<A> { Known { address: A }, Other(Value) }
    }
    let address: IpAddr = "10.0.0.1".parse().unwrap();
    assert_is_refused(Peer::Known { address }, &["`.address`", "superstep::Readable"]);
    let whole = Readable(Peer::Known { address });
    let value = (whole, Peer::Known { address: Readable(address) }, address);
    assert_arrives_as(&value, &value);
}

#[test]
fn hand_written_implementations_keep_their_place_in_the_data() {
    fn or_zero<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
        Ok(u8::deserialize(deserializer).unwrap_or(0))
    }
    fn unread<'de, D: Deserializer<'de>>(_: D) -> Result<u8, D::Error> {
        Ok(1)
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Lenient(
        #[serde(deserialize_with = "or_zero")] u8,
        #[serde(deserialize_with = "unread")] u8,
        u8,
    );
    assert_eq!(convert(&(vec![7u8; 4], "text", 9u8)), Ok(Lenient(0, 1, 9)));

    #[derive(Debug, PartialEq, Serialize)]
    struct OnlyAsMap {
        x: u8,
    }
    impl<'de> Visitor<'de> for OnlyAsMap {
        type Value = OnlyAsMap;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<OnlyAsMap, A::Error> {
            Ok(map.next_entry::<String, u8>()?.map_or(self, |(_, x)| OnlyAsMap { x }))
        }
    }
    impl<'de> Deserialize<'de> for OnlyAsMap {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_struct("OnlyAsMap", &["x"], OnlyAsMap { x: 0 })
        }
    }
    assert_eq!(convert(&OnlyAsMap { x: 5 }), Ok(OnlyAsMap { x: 5 }));
}

#[test]
fn another_type_is_converted_only_without_loss() {
    sendable! {
        struct Point { x: u8, y: u8 }
    }
    assert_eq!(convert(&Point { x: 1, y: 2 }), Ok((1u8, 2u8)));
    assert_eq!(convert(&c"ab"), Ok(vec![b'a', b'b']));
    assert_eq!(convert(&vec![b'a']), Ok(c"a".to_owned()));
    assert_eq!(convert(&(Some(1u8), 2u8)), Ok((1u64, Some(2i8))));
    assert_eq!(convert(&BTreeMap::from([("Err", 1)])), Ok(Err::<(), u8>(1)));
    assert!(convert::<u8>(&256).unwrap_err().contains("256"));
    assert!(convert::<u32>(&"1").is_err());
    assert!(convert::<(u8, u8)>(&(1, 2, 3)).unwrap_err().contains("left unread"));
}

#[test]
fn many_shapes_and_deep_values_arrive() {
    sendable! {
        struct Sparse {
            #[serde(skip_serializing_if = "Option::is_none")] a: Option<u8>,
            #[serde(skip_serializing_if = "Option::is_none")] b: Option<u8>,
        }
        struct Link { next: Option<Box<Link>> }
    }
    let sparse =
        |bits: u8| Sparse { a: (bits & 1 > 0).then_some(1), b: (bits & 2 > 0).then_some(2) };
    // The 256 shapes of these tuples have kinds of more than one byte.
    let shapes: Vec<_> =
        (0..=255u8).map(|bits| Some([0, 2, 4, 6].map(|shift| sparse(bits >> shift)))).collect();
    let list = (0..300).fold(Link { next: None }, |next, _| Link { next: Some(Box::new(next)) });
    let value = (shapes, list);
    assert_arrives_as(&value, &value);
}

#[test]
fn a_list_that_needs_more_than_the_threads_stack_arrives() {
    #[derive(Serialize, Deserialize)]
    struct Link {
        next: Option<Box<Link>>,
    }
    let links = if cfg!(debug_assertions) { 2000 } else { 12_000 };
    let list = (1..links).fold(Link { next: None }, |next, _| Link { next: Some(Box::new(next)) });
    let arrived: Link = convert(&list).unwrap();
    assert_eq!(std::iter::successors(Some(&arrived), |link| link.next.as_deref()).count(), links);
}

#[test]
fn queues_keep_their_order_across_batches() {
    simulated(3, async |bsp| {
        let queues = [bsp.queue::<(usize, String)>(), bsp.queue()];
        for count in [400, 0, 2] {
            let message = |index: usize| (index, "x".repeat(index * 7 % 2000));
            for index in 0..count {
                for to in 0..3 {
                    bsp.enqueue(to, queues[index % 2], &message(index));
                }
            }
            bsp.sync().await?;
            for (parity, &queue) in queues.iter().enumerate() {
                let from =
                    |source| (parity..count).step_by(2).map(move |index| (source, message(index)));
                assert!(bsp.messages(queue)? == Vec::from_iter((0..3).flat_map(from)));
            }
        }
        Ok(())
    })
    .unwrap();
}
