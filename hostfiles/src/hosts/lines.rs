//! The forms with one host per line: plain, PBS, Open MPI, MPICH, Grid Engine and Slurm.

use super::Host;
use super::listing::{self, Listing, Listings, set_once};
use super::pattern::{self, HostPattern};
use crate::Result;
use crate::error::quote;

/// Above this, `host:n` is far more likely to mean a port than slots.
const MAX_COUNT_AFTER_COLON: usize = 1024;

pub(super) fn parse(text: &str, line: Option<usize>, into: &mut Listings<'_>) -> Result<()> {
    parse_line(text, line, into).map_err(|cause| into.error(line, cause))
}

fn parse_line(text: &str, line: Option<usize>, into: &mut Listings<'_>) -> Result<(), String> {
    let text = without_comment(text);
    let text = normalise_spaces(text);
    let mut words = text.split(' ');
    let names = words.next().unwrap_or_default();
    if names.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("host(")) {
        return Err("Oxford's `host(…);` cannot follow lines of another form".to_owned());
    }
    let mut hosts = pattern::split_list(names).peekable();
    // The name is checked first: `-oX=y` is a bad name, whatever follows it.
    if let Some(first) = hosts.peek() {
        parse_host(first.trim_start_matches('^'), line)?;
    }
    let (slots, details) = parse_options(words)?;
    for host in hosts {
        if let Some(host) = host.strip_prefix('^') {
            into.exclude(parse_host(host, line)?.0.names)?;
            continue;
        }
        let (mut listing, mut own_slots) = parse_host(host, line)?;
        let name_host = |cause| format!("{} {cause}", quote(host));
        set_once("slots", &mut own_slots, slots).map_err(name_host)?;
        set_once("user", &mut listing.details.user, details.user.clone()).map_err(name_host)?;
        listing.details.port = details.port;
        listing.details.adapter = details.adapter.clone();
        listing.details.max_slots = details.max_slots;
        listing.slots = own_slots.or(details.max_slots).unwrap_or(1);
        into.include(listing)?;
    }
    Ok(())
}

pub(super) fn without_comment(line: &str) -> &str {
    let line = line.split_once('#').map_or(line, |(code, _)| code);
    line.split_once("//").map_or(line, |(code, _)| code)
}

/// Leaves one space between words, and none around `=` and `,`.
pub(super) fn normalise_spaces(text: &str) -> String {
    const SEPARATORS: [char; 2] = ['=', ','];
    let mut normal = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        if !(normal.is_empty() || normal.ends_with(SEPARATORS) || word.starts_with(SEPARATORS)) {
            normal.push(' ');
        }
        normal.push_str(word);
    }
    normal
}

/// Parses `[user@]names[:slots]`. The slots are returned separately, since they may be absent.
fn parse_host(text: &str, line: Option<usize>) -> Result<(Listing, Option<usize>), String> {
    let (user, text) = listing::split_user(text)?;
    let (names, slots) = match text.rsplit_once(':') {
        Some((names, slots)) if !names.contains(':') || names.ends_with(']') => {
            (names, Some(slots))
        }
        _ => (text, None),
    };
    let names = HostPattern::parse(names)?;
    let slots = slots.map(listing::count).transpose()?;
    if slots.is_some_and(|slots| slots > MAX_COUNT_AFTER_COLON) {
        return Err(format!(
            "the number in {} counts slots, but looks like a port: write `port=N` for ssh's port, \
             or `slots=N` for more than {MAX_COUNT_AFTER_COLON} slots",
            quote(text)
        ));
    }
    Ok((Listing { line, names, slots: 1, details: Host { user, ..Host::default() } }, slots))
}

/// Parses what follows the names. Returns the slots, and everything else.
fn parse_options<'a>(
    words: impl Iterator<Item = &'a str>,
) -> Result<(Option<usize>, Host), String> {
    let mut words = words.peekable();
    let mut slots = None;
    let mut details = Host::default();
    if let Some(count) = words.next_if(|word| pattern::number(word).is_some()) {
        slots = Some(listing::count(count)?);
        // Grid Engine goes on with a queue and the processors to bind to.
        let is_queue = |word: &&str| word.contains('@') || word.ends_with(".q");
        if words.next_if(|word| is_queue(word) && !word.contains('=')).is_some() {
            words.next_if(|word| !word.contains('='));
        }
    }
    for word in words {
        let Some((key, value)) = word.split_once('=') else {
            return Err(format!(
                "expected a count of slots or `key=value`, not {}: list one host a line",
                quote(word)
            ));
        };
        match key.to_ascii_lowercase().as_str() {
            "slots" | "cpu" | "count" => {
                set_once("slots", &mut slots, Some(listing::count(value)?))
            }
            "max_slots" | "max-slots" => {
                set_once("max_slots", &mut details.max_slots, Some(listing::count(value)?))
            }
            "user" | "username" => set_once("user", &mut details.user, Some(listing::user(value)?)),
            "port" => set_once("port", &mut details.port, Some(port(value)?)),
            "ifhn" => {
                pattern::check_word("adapter", value, value, ":")?;
                set_once("adapter", &mut details.adapter, Some(value.to_owned()))
            }
            _ => {
                let known = "slots, max_slots, user, port and ifhn";
                return Err(format!("unknown key {}: the keys are {known}", quote(key)));
            }
        }
        .map_err(|cause| format!("the host {cause}"))?;
    }
    Ok((slots, details))
}

fn port(text: &str) -> Result<u16, String> {
    let port = pattern::number(text).and_then(|port| port.try_into().ok());
    port.filter(|&port| port != 0)
        .ok_or_else(|| format!("{} is not a port from 1 to 65535", quote(text)))
}
