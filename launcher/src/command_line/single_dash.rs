//! Long flags with one dash, as the Oxford toolset and `mpirun` spell them.

use std::ffi::OsString;

use clap::{Arg, Command};

/// Rewrites a flag for clap, so that `-npes` becomes `--npes`, and says whether the next word is
/// its value.
pub(super) fn expand(command: &Command, word: OsString) -> (OsString, bool) {
    let text = word.to_string_lossy().into_owned();
    let name = text.trim_start_matches('-').split('=').next().unwrap_or_default();
    let long = find_long(command, name);
    let wants_value = long.is_some_and(takes_value) && !text.contains('=');
    if text.starts_with("--") {
        (word, wants_value)
    } else if long.is_some() || is_misspelt_long(name) {
        (OsString::from_iter(["-".into(), word]), wants_value)
    } else {
        (word, ends_wanting_value(command, &text[1..]))
    }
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
