//! Saving the tuning file.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use superstep_collectives::raw::tuning::{Contents, Missing, read_file, save_file};

use crate::file::FORMAT_1;

fn entry(machine: &str, algorithm: &str) -> Contents {
    let shape = "hosts = 4\nranks_per_host = 1\noperation = 'scan'\nbytes = 3000";
    let text = format!(
        "format = 1\n[[choice]]\nmachine = '{machine}'\n{shape}\nalgorithm = '{algorithm}'"
    );
    Contents::parse(&text, "").unwrap()
}

#[test]
fn saving_replaces_its_own_entry_and_keeps_all_else() {
    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (folder.path().join("real.toml"), folder.path().join("link.toml"));
    fs::write(&file, FORMAT_1).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o664)).unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();

    save_file(&link, &Contents::default(), &entry("lab", "stale")).unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), FORMAT_1);

    save_file(&link, &entry("lab", "chain"), &entry("new \"one\"", "doubling")).unwrap();
    let replaced = FORMAT_1
        .replace("\"butterfly\"\ndegree = 3\nmicroseconds = 812.5", "\"chain\"")
        .replace("\"scan\"\nbytes = 4096", "\"scan\"\nbytes = 3000");
    let saved = fs::read_to_string(&file).unwrap();
    let added = saved.strip_prefix(&replaced).unwrap_or_else(|| panic!("{saved}"));
    assert_eq!(
        Contents::parse(&format!("format = 1{added}"), ""),
        Ok(entry("new \"one\"", "doubling"))
    );
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o664);
}

#[test]
fn entries_join_a_file_of_comments_or_of_inline_tables() {
    let inline =
        "{ machine = 'old', hosts = 1, ranks_per_host = 1, operation = 'x', algorithm = 'y' }";
    for before in ["# mine".to_owned(), format!("format = 1 # mine\nchoice = [\n  {inline},\n]\n")]
    {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, &before).unwrap();
        save_file(file.path(), &entry("lab", "chain"), &Contents::default()).unwrap();
        let mut expected = Contents::parse(&before, "").unwrap();
        expected.extend(entry("lab", "chain"));
        assert_eq!(read_file(file.path(), Missing::IsAnError), Ok(expected));
        assert!(fs::read_to_string(&file).unwrap().contains("# mine"));
    }
}

/// Two processes do nothing but save, so a kill finds them in a save. The lock is not fair, and
/// one may make all its saves before the other makes any, so those are few.
#[test]
fn concurrent_savers_that_are_killed_lose_no_entry() {
    if let (Ok(file), Ok(name)) = (std::env::var("SAVER_FILE"), std::env::var("SAVER_NAME")) {
        for number in 0..30 {
            let machine = format!("{name}-{number}");
            save_file(Path::new(&file), &entry(&machine, "chain"), &Contents::default()).unwrap();
            eprintln!("{machine}");
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tuning.toml");
    let mut saved = Vec::new();
    for round in 0..4 {
        let savers = ["a", "b"].map(|name| {
            Command::new(std::env::current_exe().unwrap())
                .args([
                    "--exact",
                    "--nocapture",
                    "saving::concurrent_savers_that_are_killed_lose_no_entry",
                ])
                .env("SAVER_FILE", &file)
                .env("SAVER_NAME", format!("{name}{round}"))
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap()
        });
        for mut saver in savers {
            let mut lines =
                BufReader::new(saver.stderr.take().unwrap()).lines().map(Result::unwrap);
            saved.extend(lines.by_ref().take(3 + round));
            saver.kill().unwrap();
            saver.wait().unwrap();
        }
        let text = read_file(&file, Missing::IsAnError).unwrap().to_text();
        let lost: Vec<_> =
            saved.iter().filter(|name| !text.contains(&format!("\"{name}\""))).collect();
        assert!(lost.is_empty(), "{lost:?}");
    }
    assert_eq!(saved.len(), 2 * (3 + 4 + 5 + 6));
}
