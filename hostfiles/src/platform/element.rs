//! An XML element whose errors name its file and line.

use std::fmt::Display;

use roxmltree::Node;

use crate::error::quote;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct XmlElement<'a> {
    node: Node<'a, 'a>,
    pub(super) origin: &'a str,
}

impl<'a> XmlElement<'a> {
    pub(super) fn new(node: Node<'a, 'a>, origin: &'a str) -> Self {
        XmlElement { node, origin }
    }

    pub(super) fn name(self) -> &'a str {
        self.node.tag_name().name()
    }

    pub(super) fn children(self) -> impl Iterator<Item = XmlElement<'a>> {
        self.node.children().filter(Node::is_element).map(move |node| XmlElement { node, ..self })
    }

    pub(super) fn error(self, cause: impl Display) -> Error {
        self.error_at(self.node.range().start, cause)
    }

    /// This counts lines from the top of the file, so it is not for use on every element.
    fn error_at(self, offset: usize, cause: impl Display) -> Error {
        let line = self.node.document().text_pos_at(offset).row as usize;
        let name: String = self.name().chars().take(60).collect();
        Error::new(self.origin, Some(line), format!("<{name}> {cause}"))
    }

    pub(super) fn unsupported(self) -> Error {
        self.error("is not supported here")
    }

    /// Refuses any attribute but these.
    pub(super) fn allow(self, known: &[&str]) -> Result<()> {
        match self.node.attributes().find(|attribute| !known.contains(&attribute.name())) {
            Some(unknown) => Err(self.error_at(
                unknown.range().start,
                format!("has the attribute {}, which is not supported", quote(unknown.name())),
            )),
            None => Ok(()),
        }
    }

    pub(super) fn optional(self, attribute: &str) -> Option<&'a str> {
        self.node.attribute(attribute)
    }

    pub(super) fn required(self, attribute: &str) -> Result<&'a str> {
        self.optional(attribute).ok_or_else(|| self.error(format!("lacks `{attribute}`")))
    }

    /// Parses an attribute, or `default` if it is absent. Without a default it is required.
    pub(super) fn value<T>(
        self,
        attribute: &str,
        default: Option<&str>,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T> {
        let text = match default {
            Some(default) => self.optional(attribute).unwrap_or(default),
            None => self.required(attribute)?,
        };
        parse(text).map_err(|cause| {
            let place =
                self.node.attribute_node(attribute).map_or(self.node.range(), |a| a.range());
            self.error_at(place.start, format!("{attribute}: {cause}"))
        })
    }

    /// The meaning of an attribute that is one of a few words. The first is the default.
    pub(super) fn choice<T: Copy>(self, attribute: &str, choices: &[(&str, T)]) -> Result<T> {
        self.value(attribute, Some(choices[0].0), |text| {
            let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
            chosen.map(|&(_, meaning)| meaning).ok_or_else(|| {
                let words: Vec<&str> = choices.iter().map(|&(word, _)| word).collect();
                format!("{} is not supported, only {}", quote(text), words.join(", "))
            })
        })
    }
}
