//! The Oxford BSP toolset's `~/.bsptcphosts`: `host(ash) ncpus(2) adapter(ash-fast);`.

use super::listing::{self, Listing, Listings, NCPUS};
use super::pattern::HostPattern;
use super::{Host, MAX_BYTES, Variables};
use crate::Result;
use crate::error::quote;

pub(super) fn recognises(text: &str) -> bool {
    let mut scanner = Scanner::new(text, &|_| None);
    scanner.word().eq_ignore_ascii_case("host") && scanner.take('(')
}

pub(super) fn parse(text: &str, variables: Variables<'_>, into: &mut Listings<'_>) -> Result<()> {
    let mut scanner = Scanner::new(text, variables);
    while !scanner.at_end() {
        scanner
            .host()
            .and_then(|listing| into.include(listing))
            .map_err(|cause| into.error(Some(scanner.line), cause))?;
    }
    Ok(())
}

struct Scanner<'a> {
    rest: &'a str,
    /// The line of the last token taken, which an error about a missing token names.
    line: usize,
    /// The line where `rest` begins.
    next_line: usize,
    variables: Variables<'a>,
    /// Bytes that variables and ranges have added to the file.
    growth: usize,
}

impl<'a> Scanner<'a> {
    fn new(text: &'a str, variables: Variables<'a>) -> Self {
        Scanner { rest: text, line: 1, next_line: 1, variables, growth: 0 }
    }

    fn host(&mut self) -> Result<Listing, String> {
        let keyword = self.word();
        if !keyword.eq_ignore_ascii_case("host") {
            let found = if keyword.is_empty() { self.ahead() } else { quote(keyword) };
            self.line = self.next_line;
            return Err(format!("expected `host(NAME)`, not {found}"));
        }
        let line = self.line;
        let name = self.argument()?;
        let (user, name) = listing::split_user(&name)?;
        let details = Host { user, ..Host::default() };
        let mut listing =
            Listing { line: Some(line), names: HostPattern::parse(name)?, slots: 1, details };
        while !self.take(';') {
            let unfinished = self.line;
            let key = self.word();
            if key.is_empty() || key.eq_ignore_ascii_case("host") {
                self.line = unfinished;
                return Err(format!("expected `;` or `key(value)` after host {}", quote(name)));
            }
            let value = self.argument()?;
            let copies = listing.names.count() - 1;
            self.grow(copies.saturating_mul(key.len() + value.len() + size_of::<Host>()))?;
            set(&mut listing, key, value)?;
        }
        Ok(listing)
    }

    /// `(word)`, `("text")` or `($VARIABLE)`.
    fn argument(&mut self) -> Result<String, String> {
        self.expect('(')?;
        let value = if self.take('"') {
            let end = self.rest.find(['"', '\n']).filter(|&end| self.rest[end..].starts_with('"'));
            let end = end.ok_or("the quotation is not closed")?;
            let value = self.rest[..end].to_owned();
            self.rest = &self.rest[end + 1..];
            value
        } else if self.take('$') {
            let name = self.word();
            let name = name.strip_prefix('{').and_then(|n| n.strip_suffix('}')).unwrap_or(name);
            let value = if is_identifier(name) { (self.variables)(name) } else { None };
            let value = value.ok_or_else(|| format!("the variable {} is not set", quote(name)))?;
            self.grow(value.len())?;
            value
        } else {
            self.word().to_owned()
        };
        self.expect(')')?;
        Ok(value)
    }

    fn grow(&mut self, bytes: usize) -> Result<(), String> {
        self.growth = self.growth.saturating_add(bytes);
        if self.growth > MAX_BYTES {
            return Err(format!("variables and ranges add more than {} MiB", MAX_BYTES >> 20));
        }
        Ok(())
    }

    /// The next word, which is empty if something else comes next.
    fn word(&mut self) -> &'a str {
        self.skip_space();
        let ends = |c: char| c.is_whitespace() || "();\"#".contains(c);
        let (word, rest) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        if !word.is_empty() {
            self.rest = rest;
            self.line = self.next_line;
        }
        word
    }

    fn take(&mut self, mark: char) -> bool {
        self.skip_space();
        let Some(rest) = self.rest.strip_prefix(mark) else { return false };
        self.rest = rest;
        self.line = self.next_line;
        true
    }

    fn expect(&mut self, mark: char) -> Result<(), String> {
        if self.take(mark) {
            Ok(())
        } else {
            Err(format!("expected `{mark}`, not {}", self.ahead()))
        }
    }

    fn ahead(&self) -> String {
        self.rest.lines().next().map_or("the end of the file".to_owned(), quote)
    }

    fn at_end(&mut self) -> bool {
        self.skip_space();
        self.rest.is_empty()
    }

    fn skip_space(&mut self) {
        loop {
            let (space, rest) = self.rest.split_at(self.rest.len() - self.rest.trim_start().len());
            self.next_line += space.matches('\n').count();
            self.rest = rest;
            if !(rest.starts_with('#') || rest.starts_with("//")) {
                return;
            }
            self.rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
        }
    }
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn set(listing: &mut Listing, key: &str, value: String) -> Result<(), String> {
    if !is_identifier(key) {
        return Err(format!("the key {} may hold only letters, digits and `_`", quote(key)));
    }
    if value.contains('\0') {
        return Err(format!("the value of {} holds a NUL", quote(key)));
    }
    let name = format!("BSPTCP_{}", key.to_ascii_uppercase());
    if name == NCPUS {
        listing.slots = listing::count(&value)?;
    } else if name == "BSPTCP_ADAPTER" {
        let adapter = HostPattern::parse(&value)?;
        if adapter.count() != 1 {
            return Err(format!("the adapter {} must be one name", quote(&value)));
        }
        listing.details.adapter = adapter.names().pop();
    }
    match listing.details.variables.insert(name, value) {
        Some(_) => Err(format!("the key {} is given twice", quote(key))),
        None => Ok(()),
    }
}
