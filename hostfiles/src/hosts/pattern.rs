//! Host names, addresses, and Slurm's ranges such as `r[1-2]n[01-03,7]`.

use std::fmt::Write;
use std::net::Ipv6Addr;

use crate::error::quote;

/// The longest name that DNS allows.
const MAX_NAME: usize = 253;

/// One or more host names, not yet expanded.
#[derive(Debug)]
pub(super) struct HostPattern {
    /// Each set of ranges, with the text before it.
    sets: Vec<(String, Vec<NumberRange>)>,
    suffix: String,
}

#[derive(Debug)]
struct NumberRange {
    first: u64,
    last: u64,
    width: usize,
}

impl HostPattern {
    pub(super) fn parse(text: &str) -> Result<HostPattern, String> {
        if text.contains(':') {
            return Ok(HostPattern { sets: Vec::new(), suffix: address(text)?.to_owned() });
        }
        let mut sets = Vec::new();
        let mut longest = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('[') {
            let (set, after) =
                after.split_once(']').ok_or_else(|| format!("{} lacks a `]`", quote(text)))?;
            let ranges = set.split(',').map(NumberRange::parse).collect::<Result<Vec<_>, _>>()?;
            let digits = ranges.iter().map(NumberRange::digits).max().unwrap_or_default();
            longest.push_str(before);
            longest.push_str(&"0".repeat(digits));
            sets.push((before.to_owned(), ranges));
            rest = after;
            if longest.len() > MAX_NAME {
                break;
            }
        }
        longest.push_str(rest);
        check_word("host name", &longest, text, "")?;
        Ok(HostPattern { sets, suffix: rest.to_owned() })
    }

    /// How many names there are, without making them. It saturates.
    pub(super) fn count(&self) -> usize {
        let size = |range: &NumberRange| (range.last - range.first).saturating_add(1);
        let sizes =
            self.sets.iter().map(|(_, set)| set.iter().map(size).fold(0, u64::saturating_add));
        sizes.fold(1, u64::saturating_mul).try_into().unwrap_or(usize::MAX)
    }

    /// The names, with the last range varying fastest.
    pub(super) fn names(&self) -> Vec<String> {
        let mut names = vec![String::new()];
        for (before, ranges) in &self.sets {
            let mut longer = Vec::new();
            for name in &names {
                for &NumberRange { first, last, width } in ranges {
                    longer.extend((first..=last).map(|number| {
                        let mut name = name.clone();
                        let _ = write!(name, "{before}{number:0width$}");
                        name
                    }));
                }
            }
            names = longer;
        }
        for name in &mut names {
            name.push_str(&self.suffix);
        }
        names
    }
}

impl NumberRange {
    fn parse(text: &str) -> Result<NumberRange, String> {
        let (low, high) = text.split_once('-').unwrap_or((text, text));
        let bound = |digits: &str| {
            number(digits).ok_or_else(|| format!("{} is not a number or a range", quote(text)))
        };
        let range = NumberRange { first: bound(low)?, last: bound(high)?, width: low.len() };
        if range.first > range.last {
            return Err(format!("the range {} descends", quote(text)));
        }
        Ok(range)
    }

    fn digits(&self) -> usize {
        self.width.max(self.last.checked_ilog10().unwrap_or(0) as usize + 1)
    }
}

/// Decimal digits alone: `parse` would also take a sign.
pub(super) fn number(text: &str) -> Option<u64> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) { text.parse().ok() } else { None }
}

/// An IPv6 address, with or without brackets and a zone. Returns it without brackets.
fn address(text: &str) -> Result<&str, String> {
    let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
    let (address, zone) = bare.split_once('%').unwrap_or((bare, "0"));
    if address.parse::<Ipv6Addr>().is_err() {
        return Err(format!("{} is neither a host name nor an IPv6 address", quote(text)));
    }
    check_word("address", zone, text, "")?;
    Ok(bare)
}

/// Refuses what a remote shell could take for an option or a command. `written` is the text that
/// `word` came from, and `also` the characters allowed beyond those of a host name.
pub(super) fn check_word(what: &str, word: &str, written: &str, also: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c) || also.contains(c);
    let problem = if word.is_empty() {
        "is empty".to_owned()
    } else if word.len() > MAX_NAME {
        format!("is longer than {MAX_NAME} characters")
    } else if word.starts_with('-') {
        "begins with `-`, like an option".to_owned()
    } else if let Some(c) = word.chars().find(|&c| !allowed(c)) {
        format!("holds the character {c:?}")
    } else {
        return Ok(());
    };
    Err(format!("the {what} {} {problem}", quote(written)))
}

/// A form of `name` that is the same for all spellings of one host.
pub(super) fn canonical_name(name: &str) -> String {
    match name.parse::<Ipv6Addr>() {
        Ok(address) => address.to_string(),
        Err(_) => name.to_ascii_lowercase(),
    }
}

/// Splits at the commas that are outside brackets.
pub(super) fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    text.split(move |c| {
        inside = c == '[' || inside && c != ']';
        c == ',' && !inside
    })
    .filter(|item| !item.is_empty())
}
