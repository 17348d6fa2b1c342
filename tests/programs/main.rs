//! `ppf`, `brd` and `bspbench collectives`, under the real `bsprun`.

mod collectives;
mod launch;
mod showcase;

fn bsprun(line: &str) -> launch::Ran {
    launch::bsprun(tempfile::tempdir().unwrap().path(), line, &[])
}

fn keys(object: &serde_json::Value) -> Vec<&str> {
    let mut keys: Vec<&str> = object.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys
}
