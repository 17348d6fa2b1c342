//! Tuning as users meet it: `bsprun`'s flags, `bspbench params` and `bspbench tune`.

use std::fs;
use std::path::Path;

use crate::support::{Ended, run_in};

/// The lines of `--explain` for broadcasts of `sizes`.
fn explained(folder: &Path, flags: &str, sizes: &str) -> Vec<String> {
    let flags = format!("-npes 3 -x BSP_COLL_SEARCH_BUDGET=0.02 --explain {flags}");
    let line = format!("{} bspbench collectives bcast {sizes} 0", flags.trim_end());
    run_in(folder, &line, &[]).ok().stderr.lines().map(String::from).collect()
}

/// Why the one kind of call that `what` names got its algorithm.
#[track_caller]
fn reason<'a>(lines: &'a [String], what: &str) -> &'a str {
    let lines: Vec<&String> = lines.iter().filter(|line| line.contains(what)).collect();
    assert_eq!(lines.len(), 1, "{what} in {lines:#?}");
    lines[0].split_once("; ").unwrap().1
}

#[test]
fn the_four_modes_and_accumulating_over_runs() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    assert!(reason(&explained(folder, "", "4K"), "bcast of 4 KiB").starts_with("by the model"));
    let online = explained(folder, "--search", "4K");
    assert!(reason(&online, "bcast of 4 KiB").starts_with("searched"));
    assert!(reason(&online, "sync:").starts_with("searched"));
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0, "nothing is saved unless asked");

    let accumulate = "--search --tuning-file t.toml --save-tuning t.toml";
    explained(folder, accumulate, "4K");
    let second = explained(folder, accumulate, "4K,8K");
    assert_eq!(reason(&second, "bcast of 4 KiB"), "from the tuning file");
    assert!(reason(&second, "bcast of 8 KiB").starts_with("searched"));
    let saved = fs::read_to_string(folder.join("t.toml")).unwrap();
    let third = explained(folder, accumulate, "4K,8K");
    assert!(third.iter().all(|line| line.ends_with("from the tuning file")), "{third:#?}");
    assert_eq!(fs::read_to_string(folder.join("t.toml")).unwrap(), saved);

    // Those runs were the proxy for a job with more ranks and longer vectors.
    let large = explained(folder, "--tuning-file t.toml -npes 6", "16K,256K");
    assert!(
        reason(&large, "bcast of 16 KiB")
            .starts_with("from the tuning file's closest entry (8 KiB")
    );
    assert!(reason(&large, "bcast of 256 KiB").starts_with("by the model"));
}

#[test]
fn a_ranks_own_environment_does_not_count() {
    let script = format!(
        "[ $BSP_RANK = 0 ] || export BSP_COLL_BCAST=ring_bcast BSP_COLL_ENABLE_SEARCH=yes; \
         exec '{}' collectives bcast 4K 0",
        env!("CARGO_BIN_EXE_bspbench")
    );
    let line = "-npes 3 -x BSP_COLL_BCAST=naive_bcast sh -c";
    assert_eq!(run_in(Path::new("/"), line, &[&script]).json()[0]["algorithm"], "naive_bcast");
}

/// The ranks run in another folder, as they would on another host.
fn elsewhere(folder: &Path, flags: &str, arguments: &str) -> Ended {
    fs::create_dir_all(folder.join("away")).unwrap();
    let mut words = vec![env!("CARGO_BIN_EXE_bspbench")];
    words.extend(arguments.split(' '));
    run_in(folder, &format!("{flags} env -C away"), &words)
}

#[test]
fn params_and_tune_share_a_file_on_the_launching_machine() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let measured = &elsewhere(folder, "-npes 2", "params --json -o t.toml").json()[0];
    for key in ["r", "g", "l", "alpha", "beta"] {
        assert!(measured[key].as_f64().unwrap() > 0.0, "{measured}");
    }
    let table = elsewhere(folder, "-npes 2", "tune --budget 0.02 -ot.toml bcast,sync 8,4K");
    let table = table.ok().stdout;
    assert!(table.contains(" 33% bcast") && table.contains("[##########] 100% sync"), "{table}");

    let ran =
        elsewhere(folder, "-npes 2 --explain --tuning-file t.toml", "collectives bcast 4K,1M 0");
    let lines: Vec<String> = ran.ok().stderr.lines().map(String::from).collect();
    assert_eq!(reason(&lines, "bcast of 4 KiB"), "from the tuning file");
    assert_eq!(reason(&lines, "sync:"), "from the tuning file");
    assert!(reason(&lines, "bcast of 1 MiB").ends_with("MB/s from the file)"));
    assert_eq!(fs::read_dir(folder.join("away")).unwrap().count(), 0);
}

#[test]
fn a_file_that_cannot_serve_stops_the_job_before_it_starts() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("new.toml"), "\nformat = 9\n").unwrap();
    let refused = |flags: &str, message| run_in(folder, flags, &["echo", "ran"]).refused(message);
    refused("--tuning-file none.toml", "cannot read the tuning file none.toml");
    refused("--search --tuning-file new.toml", "new.toml:2: the file has format 9");
    refused("--save-tuning new.toml", "new.toml:2: the file has format 9");
    refused("--save-tuning nowhere/t.toml", "its folder does not exist");
    refused("-x BSP_COLL_BCAST=warp", "bcast has no algorithm \"warp\"");
    assert_eq!(fs::read_to_string(folder.join("new.toml")).unwrap(), "\nformat = 9\n");
}
