//! The three kinds of entry. Each value is checked as it is read, so that an error has its line.

use std::num::NonZeroUsize;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::tuning::settings::operation_names;
use crate::tuning::size::parse_size;

/// `[[parameters]]`: a machine's measured parameters, in the units of [`crate::Parameters`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Measured {
    pub machine: Option<String>,
    pub hosts: Option<NonZeroUsize>,
    pub ranks_per_host: Option<NonZeroUsize>,
    #[serde(default, deserialize_with = "positive")]
    pub r: Option<f64>,
    #[serde(default, deserialize_with = "amount")]
    pub g: Option<f64>,
    #[serde(default, alias = "L", deserialize_with = "amount")]
    pub l: Option<f64>,
    #[serde(default, deserialize_with = "amount")]
    pub n_half: Option<f64>,
    #[serde(default, deserialize_with = "amount")]
    pub alpha: Option<f64>,
    #[serde(default, deserialize_with = "amount")]
    pub beta: Option<f64>,
}

/// `[[force]]`: the algorithm for a range of sizes, both ends included.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub(crate) struct Rule {
    pub machine: Option<String>,
    #[serde(deserialize_with = "known_operation")]
    pub operation: String,
    #[serde(default, deserialize_with = "some_size")]
    pub from: Option<usize>,
    #[serde(default, deserialize_with = "some_size")]
    pub to: Option<usize>,
    pub algorithm: String,
    #[serde(default, deserialize_with = "degree")]
    pub degree: Option<usize>,
    #[serde(default, deserialize_with = "chunk")]
    pub chunk: Option<usize>,
}

impl Rule {
    pub fn covers(&self, bytes: usize) -> bool {
        (self.from.unwrap_or(0)..=self.to.unwrap_or(usize::MAX)).contains(&bytes)
    }
}

impl Serialize for Rule {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Rule::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Rule, D::Error> {
        /// An error that arises within a visitor gets the line of its own table.
        struct Table;
        impl<'de> Visitor<'de> for Table {
            type Value = Rule;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a [[force]] table")
            }

            fn visit_map<A: serde::de::MapAccess<'de>>(self, map: A) -> Result<Rule, A::Error> {
                let rule = Rule::deserialize(serde::de::value::MapAccessDeserializer::new(map))?;
                match rule.from.zip(rule.to) {
                    Some((from, to)) if from > to => {
                        Err(A::Error::custom(format!("`from` ({from}) is above `to` ({to})")))
                    }
                    _ => Ok(rule),
                }
            }
        }
        deserializer.deserialize_map(Table)
    }
}

/// `[[choice]]`: the winner of a search. Operations and algorithms of other versions are kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tuned {
    pub machine: String,
    pub hosts: NonZeroUsize,
    pub ranks_per_host: NonZeroUsize,
    pub operation: String,
    #[serde(default, deserialize_with = "size")]
    pub bytes: usize,
    #[serde(default = "yes")]
    pub commutative: bool,
    #[serde(default = "yes")]
    pub blocking: bool,
    #[serde(default)]
    pub in_place: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reproducible: bool,
    pub algorithm: String,
    #[serde(default, deserialize_with = "degree")]
    pub degree: Option<usize>,
    #[serde(default, deserialize_with = "chunk")]
    pub chunk: Option<usize>,
    /// For the reader alone.
    #[serde(default, deserialize_with = "amount")]
    pub microseconds: Option<f64>,
}

/// The calls that one search's result applies to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TuningKey {
    pub machine: String,
    pub hosts: NonZeroUsize,
    pub ranks_per_host: NonZeroUsize,
    pub operation: String,
    pub size_class: u32,
    pub commutative: bool,
    pub blocking: bool,
    pub in_place: bool,
    pub reproducible: bool,
}

impl TuningKey {
    /// Class k holds the sizes above 2^(k-1), up to 2^k.
    pub fn size_class(bytes: usize) -> u32 {
        usize::BITS - bytes.saturating_sub(1).leading_zeros()
    }
}

impl Tuned {
    pub fn key(&self) -> TuningKey {
        TuningKey {
            machine: self.machine.clone(),
            hosts: self.hosts,
            ranks_per_host: self.ranks_per_host,
            operation: self.operation.clone(),
            size_class: TuningKey::size_class(self.bytes),
            commutative: self.commutative,
            blocking: self.blocking,
            in_place: self.in_place,
            reproducible: self.reproducible,
        }
    }
}

fn yes() -> bool {
    true
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    struct Size;
    impl Visitor<'_> for Size {
        type Value = usize;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a size in bytes, such as 4096 or \"64K\"")
        }

        fn visit_i64<E: Error>(self, bytes: i64) -> Result<usize, E> {
            self.visit_str(&bytes.to_string())
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<usize, E> {
            parse_size(text).map_err(E::custom)
        }
    }
    deserializer.deserialize_any(Size)
}

fn some_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    size(deserializer).map(Some)
}

fn chunk<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    require(size(deserializer)?, |&bytes| bytes > 0, "a chunk is at least 1 byte")
}

fn degree<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    require(usize::deserialize(deserializer)?, |&degree| degree > 1, "a degree is at least 2")
}

fn amount<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let is_valid = |value: &f64| value.is_finite() && *value >= 0.0;
    require(f64::deserialize(deserializer)?, is_valid, "expected a finite number, 0 or above")
}

fn positive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let is_valid = |value: &f64| value.is_finite() && *value > 0.0;
    require(f64::deserialize(deserializer)?, is_valid, "expected a finite number above 0")
}

fn require<T: std::fmt::Display, E: Error>(
    value: T,
    is_valid: impl Fn(&T) -> bool,
    rule: &str,
) -> Result<Option<T>, E> {
    if is_valid(&value) { Ok(Some(value)) } else { Err(E::custom(format!("{rule}, not {value}"))) }
}

fn known_operation<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    if operation_names().any(|known| known == name) {
        return Ok(name);
    }
    let known = operation_names().collect::<Vec<_>>().join(", ");
    Err(D::Error::custom(format!("no operation is named {name:?}; there are {known}")))
}
