//! Host files, allocations, placement and platform files.
#![cfg(feature = "cli")]

mod cases;
mod forms;
mod placement;
mod platforms;
mod routes;
mod schedulers;

use superstep_hostfiles::{HostList, Placing, Result};

fn parse(text: impl AsRef<[u8]>) -> Result<HostList> {
    HostList::parse(text.as_ref(), "hosts", &|name| (name == "FAST").then(|| "oak".to_owned()))
}

/// The host of each rank, joined by spaces, when the launcher runs on `desk.lab.example`.
fn map(list: &HostList, placing: Placing) -> Result<String> {
    let placement = list.place(&placing, "desk.lab.example")?;
    let names = placement.host_of.iter().map(|&host| placement.hosts[host].name.as_str());
    Ok(names.collect::<Vec<_>>().join(" "))
}

#[track_caller]
fn assert_mentions(message: impl ToString, words: &[&str]) {
    let message = message.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}
