//! `ppf`, `brd` and `bspbench collectives`, under the real `bsprun`.

mod collectives;
mod documents;
mod showcase;
#[path = "../support/mod.rs"]
mod support;

fn bsprun(line: &str) -> support::Ended {
    support::run_in(tempfile::tempdir().unwrap().path(), line, &[])
}

fn keys(object: &serde_json::Value) -> Vec<&str> {
    let mut keys: Vec<&str> = object.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys
}
