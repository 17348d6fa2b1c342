//! The flags of SimGrid's `smpirun`, put as ours.

use std::ffi::{OsStr, OsString};

use super::Segment;

/// If `word` is one of its flags, takes any value from `rest` and adds its meaning to `into`.
pub(super) fn translate(
    word: &OsStr,
    rest: &mut impl Iterator<Item = OsString>,
    into: &mut Segment,
) -> bool {
    match word.to_str().unwrap_or_default() {
        flag @ ("-map" | "-no-privatize" | "-keep-temps" | "-foreground" | "-analyze"
        | "-trace" | "-trace-ti" | "-trace-grouped" | "-trace-resource") => {
            into.ignored.push(flag.to_owned())
        }
        flag @ ("-tmpdir" | "-trace-file" | "-trace-comment" | "-trace-comment-file") => {
            rest.next();
            into.ignored.push(flag.to_owned());
        }
        _ => return take_setting(word, into),
    }
    true
}

/// Takes a `--cfg=` or a `--log=`, which `smpirun` also looks for among the program's arguments.
pub(super) fn take_setting(word: &OsStr, into: &mut Segment) -> bool {
    let word = word.to_string_lossy();
    if word.starts_with("--log=") {
        into.ignored.push("--log".to_owned());
        return true;
    }
    let Some(settings) = word.strip_prefix("--cfg=") else { return false };
    for setting in settings.split([' ', ',']).filter(|setting| !setting.is_empty()) {
        let (name, value) = setting.split_once(':').unwrap_or((setting, ""));
        let is_off = ["0", "no", "off", "false"].contains(&value);
        match &*name.replace('_', "-") {
            "smpi/simulate-computation" if !is_off => into.flags.push("--simulate-compute".into()),
            // These ask for what happens anyway.
            "smpi/simulate-computation" | "network/crosstraffic" | "network/TCP-gamma"
                if is_off => {}
            "network/model" if value == "CM02" => {}
            "smpi/privatization" if !is_off => {}
            _ => into.ignored.push(format!("--cfg={name}")),
        }
    }
    true
}
