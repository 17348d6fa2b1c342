//! The tuning file: TOML that searches write and people edit.

mod entries;
mod merge;
mod store;

use serde::{Deserialize, Serialize};

pub(crate) use entries::{Measured, Rule, Tuned, TuningKey};
pub use store::{Missing, check_savable, read_file, save_file};

/// The version of the format that this code writes, and the newest that it reads.
const FORMAT: i64 = 1;

/// What a tuning file holds. Where two entries have one key, the later counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contents {
    #[serde(default, skip_serializing)]
    format: Checked,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) parameters: Vec<Measured>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) force: Vec<Rule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) choice: Vec<Tuned>,
}

/// A value that was looked at before the rest was read.
type Checked = serde::de::IgnoredAny;

impl Contents {
    /// Reads a tuning file's text. An error starts with `origin` and the line.
    pub fn parse(text: &str, origin: &str) -> Result<Contents, String> {
        let at = |span: Option<std::ops::Range<usize>>, cause: &str| {
            let line = line_of(text.as_bytes(), span.map_or(0, |span| span.start));
            format!("{origin}:{line}: {}", cause.trim_end())
        };
        let document =
            toml_edit::Document::parse(text).map_err(|error| at(error.span(), error.message()))?;
        // The version comes first: whatever else a newer file holds would only mislead.
        let format = document.get("format");
        let problem = match format.map(toml_edit::Item::as_integer) {
            Some(Some(FORMAT)) => None,
            None if document.is_empty() => None,
            Some(Some(newer)) if newer > FORMAT => Some(format!(
                "the file has format {newer}, and this version of Superstep reads format {FORMAT}"
            )),
            _ => Some(format!("a tuning file starts with `format = {FORMAT}`")),
        };
        if let Some(problem) = problem {
            return Err(at(format.and_then(toml_edit::Item::span), &problem));
        }
        Contents::deserialize(toml_edit::de::Deserializer::from(document))
            .map_err(|error| at(error.span(), error.message()))
    }

    /// All the entries in the texts that ranks have sent.
    pub fn of_ranks(texts: impl IntoIterator<Item: AsRef<str>>) -> Result<Contents, String> {
        let mut all = Contents::default();
        for text in texts {
            all.extend(Contents::parse(text.as_ref(), "a rank's tuning")?);
        }
        Ok(all)
    }

    /// The text of a file that holds these entries alone.
    pub fn to_text(&self) -> String {
        merge::merge("", "", self, &Contents::default()).expect("empty text is a valid file")
    }

    /// Adds `later`'s entries, which win over those with the same key.
    pub fn extend(&mut self, later: Contents) {
        self.parameters.extend(later.parameters);
        self.force.extend(later.force);
        self.choice.extend(later.choice);
    }

    /// Whether there is no entry of any kind.
    pub fn is_empty(&self) -> bool {
        self.parameters.is_empty() && self.force.is_empty() && self.choice.is_empty()
    }
}

fn line_of(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}
