//! `load_tuning` and `save_tuning`, and which entry serves a call.

use std::fs;

use superstep::prelude::*;
use superstep_collectives::raw::tuning::Operation::{Allreduce, Bcast, Scan};

use crate::file::FORMAT_1;
use crate::{agreed, chosen, switched_hosts, tuning_file};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tuning/fixtures/format-1.toml");

#[test]
fn a_file_of_format_1_is_followed() {
    let (choices, parameters) = agreed(switched_hosts(4).run(async |bsp| {
        let before = chosen(bsp, Scan, 4096).await?;
        // Only rank 0 reads.
        bsp.load_tuning(if bsp.rank() == 0 { FIXTURE } else { "no-such.toml" }).await?;
        let after = [chosen(bsp, Scan, 4096).await?, chosen(bsp, Bcast, 70_000).await?];
        assert_ne!(before, after[0]);
        chosen(bsp, Allreduce, 4096).await?;
        let machine = bsp.parameters()?;
        Ok((after, [machine.r, machine.g, machine.l, machine.n_half, machine.alpha, machine.beta]))
    }));
    assert_eq!(choices, ["butterfly (degree 3)", "chain (chunk 2048)"]);
    assert_eq!(parameters, [2.5e9, 1600.0, 500000.0, 0.25, 3e-5, 9e-8]);
}

#[test]
fn an_entry_serves_what_is_close_and_nothing_else() {
    let serves = |hosts: &[usize], machine: &str, bytes| {
        let job = switched_hosts(hosts.len()).hosts(hosts).setting("BSP_COLL_MACHINE", machine);
        let job = job.setting("BSP_COLL_TUNING_FILE", FIXTURE);
        agreed(job.run(async |bsp| chosen(bsp, Scan, bytes).await)).starts_with("butterfly")
    };
    let apart: Vec<usize> = (0..17).collect();
    assert!(serves(&apart[..4], "lab", 16 << 10) && serves(&apart[..4], "lab", 520));
    assert!(serves(&apart[..16], "lab", 4096) && serves(&[0, 0, 1, 1], "lab", 4096));
    assert!(!serves(&apart[..4], "lab", 17 << 10) && !serves(&apart[..4], "lab", 512));
    assert!(!serves(&apart, "lab", 4096) && !serves(&[0; 4], "lab", 4096));
    assert!(!serves(&apart[..4], "another", 4096));
}

#[test]
fn a_refused_file_is_an_error_on_all_ranks_and_the_team_goes_on() {
    let damaged = tuning_file("[[choice]");
    let (errors, choice) = agreed(switched_hosts(3).run(async |bsp| {
        bsp.load_tuning(FIXTURE).await?;
        let results = [
            bsp.load_tuning(&damaged).await,
            bsp.save_tuning(&damaged).await,
            bsp.load_tuning("no-such.toml").await,
        ];
        let errors = results.map(|result| result.unwrap_err().report().cause.clone());
        Ok((errors, chosen(bsp, Scan, 4096).await?))
    }));
    let line = format!("{}:2: ", damaged.display());
    assert!(errors[0].starts_with(&line) && errors[1].starts_with(&line), "{errors:?}");
    assert!(errors[2].starts_with("cannot read the tuning file no-such.toml"));
    assert_eq!(choice, "butterfly (degree 3)");
}

#[test]
fn teams_search_on_their_own_and_one_save_keeps_it_all() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tuning.toml");
    fs::write(&file, FORMAT_1).unwrap();
    let run = || {
        let times = switched_hosts(5).setting("BSP_COLL_ENABLE_SEARCH", "yes").run(async |bsp| {
            bsp.load_tuning(folder.path().join("missing.toml")).await?;
            bsp.load_tuning(&file).await?;
            let team = bsp.split(u64::from(bsp.rank() >= 2), 0).await?;
            team.barrier().await?;
            let start = bsp.time();
            team.allreduce(&mut [1.0; 1000], Sum).await?;
            let seconds = bsp.time() - start;
            bsp.save_tuning(&file).await?;
            Ok(seconds)
        });
        (times.unwrap()[4], fs::read_to_string(&file).unwrap())
    };
    let (searching, saved) = run();
    assert!(saved.starts_with(FORMAT_1));
    for hosts in [2, 3] {
        let entry =
            format!("hosts = {hosts}\nranks_per_host = 1\noperation = \"allreduce\"\nbytes = 8192");
        assert!(saved.contains(&entry), "{saved}");
    }
    let (knowing, again) = run();
    assert_eq!(again, saved);
    assert!(knowing < searching / 3.0, "{knowing} s against {searching} s");
}
