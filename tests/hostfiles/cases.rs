//! The host files of `cases.json`, as they are and as editors save them.

use serde::Deserialize;
use superstep_hostfiles::Placing;

use crate::{assert_mentions, map, parse};

#[derive(Deserialize)]
struct Case {
    name: String,
    text: String,
    args: Vec<String>,
    hosts: Option<Vec<String>>,
    #[serde(default)]
    error: Vec<String>,
    line: Option<usize>,
}

impl Case {
    fn all() -> Vec<Case> {
        serde_json::from_str(include_str!("cases.json")).unwrap()
    }

    fn check(&self, saved_as: &str, outcome: Result<String, String>) {
        let name = format!("{}, saved as {saved_as}", self.name);
        match &self.hosts {
            Some(hosts) => assert_eq!(outcome, Ok(hosts.join(" ")), "{name}"),
            None => {
                let mut words: Vec<&str> = self.error.iter().map(String::as_str).collect();
                let place = self.line.map(|line| format!("hosts:{line}:"));
                if let Some(place) = &place {
                    words.push(place);
                }
                assert_mentions(outcome.expect_err(&name), &words);
            }
        }
    }
}

/// The text as various editors would save it, each with a name.
fn encodings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let clean = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let latin = [clean.trim_end().as_bytes(), b" # caf\xe9\n"].concat();
    vec![
        ("it is", text.into()),
        ("UTF-16LE", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16BE", windows.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("Notepad's UTF-8", windows.into()),
        ("Latin-1", latin),
        ("classic Mac", clean.replace('\n', "\r").into()),
        ("tabs", clean.replace(' ', "\t").into()),
        ("no-break spaces", clean.replace(' ', "\u{a0}").into()),
        ("padded lines", format!("  {}\n\n", clean.replace('\n', " \n  ")).into()),
        ("no last newline", clean.trim_end().into()),
    ]
}

#[test]
fn every_case_holds_however_it_is_saved() {
    for case in Case::all() {
        let ranks = case.args.get(1).map(|ranks| ranks.parse().unwrap());
        for (saved_as, bytes) in encodings(&case.text) {
            let outcome =
                parse(bytes).and_then(|list| map(&list, Placing { ranks, ..Placing::default() }));
            case.check(saved_as, outcome.map_err(|error| error.to_string()));
        }
    }
}
