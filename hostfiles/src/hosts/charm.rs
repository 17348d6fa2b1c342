//! Charm++'s nodelists: `group main`, then lines such as `host ash ++cpus 4`.

use super::Host;
use super::lines::without_comment;
use super::listing::{self, Listing, Listings};
use super::pattern::{self, HostPattern};
use crate::Result;
use crate::error::quote;

/// What a line says of its hosts. A group's line says it of all that follow.
#[derive(Clone, Default)]
struct Qualifiers {
    cpus: Option<usize>,
    login: Option<String>,
}

/// `host 4` and `host slots=4` describe a machine that is named `host`.
pub(super) fn recognises(text: &str) -> bool {
    let mut lines = text.lines().map(without_comment);
    let first = lines.find(|line| !line.trim().is_empty()).unwrap_or_default();
    let words = Vec::from_iter(first.split_whitespace().take(3));
    let [keyword, name, rest @ ..] = &words[..] else { return false };
    ["group", "host"].contains(&&*keyword.to_ascii_lowercase())
        && pattern::number(name).is_none()
        && !name.contains(['=', ','])
        && !rest.first().is_some_and(|word| word.starts_with('='))
}

/// Takes the hosts of the group `main`, and those before any group.
pub(super) fn parse(text: &str, into: &mut Listings<'_>) -> Result<()> {
    let mut group = Some(Qualifiers::default());
    for (line, text) in (1..).zip(text.lines()) {
        parse_line(without_comment(text), line, &mut group, into)
            .map_err(|cause| into.error(Some(line), cause))?;
    }
    Ok(())
}

/// `group` is `None` within a group other than `main`.
fn parse_line(
    text: &str,
    line: usize,
    group: &mut Option<Qualifiers>,
    into: &mut Listings<'_>,
) -> Result<(), String> {
    let mut words = text.split_whitespace();
    let Some(keyword) = words.next() else { return Ok(()) };
    match (&*keyword.to_ascii_lowercase(), words.next()) {
        ("group", Some(name)) => {
            let qualifiers = qualify(Qualifiers::default(), words)?;
            *group = name.eq_ignore_ascii_case("main").then_some(qualifiers);
            Ok(())
        }
        ("host", Some(name)) => {
            let names = HostPattern::parse(name)?;
            let Some(defaults) = group else { return Ok(()) };
            let Qualifiers { cpus, login } = qualify(defaults.clone(), words)?;
            let details = Host { user: login, ..Host::default() };
            into.include(Listing { line: Some(line), names, slots: cpus.unwrap_or(1), details })
        }
        _ => Err(format!("expected `group NAME` or `host NAME`, not {}", quote(text.trim()))),
    }
}

fn qualify<'a>(
    mut qualifiers: Qualifiers,
    mut words: impl Iterator<Item = &'a str>,
) -> Result<Qualifiers, String> {
    while let Some(word) = words.next() {
        let mut value = || words.next().ok_or_else(|| format!("{} lacks its value", quote(word)));
        match &*word.trim_start_matches('+').to_ascii_lowercase() {
            "cpus" => qualifiers.cpus = Some(listing::count(value()?)?),
            "login" => qualifiers.login = Some(listing::user(value()?)?),
            // These say how to reach and find the program, which the launcher settles itself.
            "shell" | "speed" | "ext" => _ = value()?,
            "pathfix" => _ = (value()?, value()?),
            _ => {
                let known = "++cpus, ++login, ++shell, ++speed, ++ext and ++pathfix";
                return Err(format!("unknown qualifier {}: they are {known}", quote(word)));
            }
        }
    }
    Ok(qualifiers)
}
