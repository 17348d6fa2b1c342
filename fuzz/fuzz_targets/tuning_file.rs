//! Tuning files. What is read can be saved, and what is saved reads the same.
#![no_main]

use superstep_collectives::raw::tuning::Contents;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(contents) = Contents::parse(text, "file") else { return };
    let saved = contents.to_text();
    let reread =
        Contents::parse(&saved, "saved").unwrap_or_else(|error| panic!("{error}\n{saved}"));
    assert_eq!(reread.to_text(), saved);
});
