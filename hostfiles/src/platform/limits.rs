//! Refuses XML that would cost the parser far more than its size: entities that expand, nesting
//! that overflows the stack, and attributes that it compares pair by pair.

use crate::{Error, Result};

const MAX_DEPTH: usize = 32;
const MAX_ATTRIBUTES: usize = 32;

/// XML that is only malformed passes, and the parser reports it.
pub(super) fn check(text: &str, origin: &str) -> Result<()> {
    let mut depth = 0usize;
    let mut rest = text;
    while let Some(start) = rest.find('<') {
        rest = &rest[start..];
        let refuse = |cause: String| {
            let line = text[..text.len() - rest.len()].matches('\n').count() + 1;
            Err(Error::new(origin, Some(line), cause))
        };
        let opaque = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>")];
        if let Some((open, close)) = opaque.iter().find(|(open, _)| rest.starts_with(open)) {
            rest = rest[open.len()..].split_once(close).map_or("", |(_, after)| after);
            continue;
        }
        let (tag, attributes) = tag(rest);
        if tag.starts_with("<!") {
            if tag.ends_with('[') {
                return refuse("entities and other DOCTYPE declarations are not supported".into());
            }
        } else if tag.starts_with("</") {
            depth = depth.saturating_sub(1);
        } else if !tag.ends_with("/>") {
            depth += 1;
        }
        if depth > MAX_DEPTH {
            return refuse(format!("elements are nested more than {MAX_DEPTH} deep"));
        }
        if attributes > MAX_ATTRIBUTES {
            return refuse(format!("an element has more than {MAX_ATTRIBUTES} attributes"));
        }
        rest = &rest[tag.len()..];
    }
    Ok(())
}

/// The text up to the first `>` or `[` outside quotes, and how many quoted values it holds.
fn tag(text: &str) -> (&str, usize) {
    let mut quote = None;
    let mut values = 0;
    for (index, byte) in text.bytes().enumerate() {
        match (quote, byte) {
            (None, b'>' | b'[') => return (&text[..=index], values),
            (None, b'"' | b'\'') => {
                quote = Some(byte);
                values += 1;
            }
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
    }
    (text, values)
}
