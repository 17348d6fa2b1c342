//! Long flags with one dash, as the Oxford toolset and `mpirun` spell them.

use std::ffi::OsString;

use clap::{Arg, Command};

/// Rewrites a command line for clap: `-npes` becomes `--npes`, and `--` marks where the program
/// begins, so that none of its arguments is taken for ours.
pub fn expand_single_dash(
    mut command: Command,
    words: impl IntoIterator<Item = OsString>,
) -> Vec<OsString> {
    command.build();
    let mut words = words.into_iter();
    let mut expanded = Vec::from_iter(words.next());
    while let Some(word) = words.next() {
        let text = word.to_string_lossy().into_owned();
        if text == "--" || text == "-" || !text.starts_with('-') {
            expanded.push("--".into());
            if text != "--" {
                expanded.push(word);
            }
            break;
        }
        let name = text.trim_start_matches('-').split('=').next().unwrap_or_default();
        let long = find_long(&command, name);
        let (mut dashes, wants_value) = if text.starts_with("--") {
            (OsString::new(), long.is_some_and(takes_value) && !text.contains('='))
        } else if long.is_some() || is_misspelt_long(name) {
            ("-".into(), long.is_some_and(takes_value) && !text.contains('='))
        } else {
            (OsString::new(), ends_wanting_value(&command, &text[1..]))
        };
        dashes.push(word);
        expanded.push(dashes);
        if wants_value && let Some(value) = words.next() {
            expanded.push(value);
        }
    }
    expanded.extend(words);
    expanded
}

fn find_long<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|flag| {
        flag.get_long() == Some(name) || flag.get_all_aliases().unwrap_or_default().contains(&name)
    })
}

/// `-npse` deserves "did you mean --npes", not a complaint about the value `pse` of `-n`.
fn is_misspelt_long(name: &str) -> bool {
    let is_word = name.chars().all(|letter| letter.is_ascii_lowercase() || letter == '-');
    name.len() > 2 && is_word && !name.starts_with('x')
}

/// Whether a run of short flags, such as `vn`, leaves its last one's value to the next word.
fn ends_wanting_value(command: &Command, letters: &str) -> bool {
    let wants_value = |letter| {
        command
            .get_arguments()
            .filter(|flag| takes_value(flag))
            .any(|flag| flag.get_short_and_visible_aliases().unwrap_or_default().contains(&letter))
    };
    letters.find(wants_value).is_some_and(|position| position + 1 == letters.len())
}

fn takes_value(flag: &Arg) -> bool {
    flag.get_action().takes_values()
}
