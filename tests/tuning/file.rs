//! Reading the tuning file.

use std::fs;

use superstep_collectives::raw::tuning::{Contents, Missing, read_file, save_file};

pub const FORMAT_1: &str = include_str!("fixtures/format-1.toml");

fn read(bytes: &[u8]) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let contents = read_file(file.path(), Missing::IsAnError);
    contents.map(|c| c.to_text()).map_err(|error| error.replace(file.path().to_str().unwrap(), "F"))
}

#[test]
fn a_file_as_editors_save_it_reads_like_a_clean_one() {
    let clean = read(FORMAT_1.as_bytes()).unwrap();
    assert!(clean.contains("from = 65536\nto = 100000\nalgorithm = \"chain\"\nchunk = 2048"));
    let windows = format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let loose =
        FORMAT_1.replace(" = ", "\t=  ").replace("1600.0", "1_600").replace("64K", "64 KiB");
    for bytes in [windows.as_bytes(), &wide, loose.trim_end().as_bytes(), clean.as_bytes()] {
        assert_eq!(read(bytes).unwrap(), clean);
    }
}

#[test]
fn an_error_is_named_with_its_line_and_the_file_is_left_untouched() {
    let errors = [
        ("format = 1", "format = 2\nnovelty = 1", "F:2: the file has format 2"),
        ("format = 1", "", "F:1: a tuning file starts with `format = 1`"),
        ("hosts = 4", "hosts = 0", "F:6: "),
        ("r = 2.5e9", "r = 0", "F:8: expected a finite number above 0"),
        ("alpha =", "alfa =", "F:12: unknown field `alfa`"),
        ("9e-8", "nan", "F:13: expected a finite number"),
        ("9e-8", "0,5", "F:13: "),
        ("to = 100000", "to = 100", "F:15: `from` (65536) is above `to` (100)"),
        ("\"bcast\"", "\"broadcast\"", "F:16: no operation is named \"broadcast\""),
        ("\"64K\"", "\"64Q\"", "F:17: \"64Q\" is not a size"),
        ("\"2K\"", "0", "F:20: a chunk is at least 1 byte"),
        ("machine = \"elsewhere\"\noperation = \"scan\"\n", "", "F:22: missing field `operation`"),
        ("degree = 3", "degree = 1", "F:38: a degree is at least 2"),
        ("\"direct\"\n", "\"dir", "F:56: "),
    ];
    let found = Contents::parse(FORMAT_1, "").unwrap();
    for (valid, damaged, message) in errors {
        let text = FORMAT_1.replacen(valid, damaged, 1);
        let error = read(text.as_bytes()).unwrap_err();
        assert!(error.starts_with(message), "{damaged}: {error}");

        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, &text).unwrap();
        assert!(save_file(file.path(), &found, &found).is_err());
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
    }
}

#[test]
fn what_is_no_tuning_file_is_refused() {
    assert!(read(b"format = 1\n# caf\xe9\n").unwrap_err().starts_with("F:2: this is not UTF-8"));
    assert!(read(&vec![b'\n'; 5 << 20]).unwrap_err().contains("larger than 4 MiB"));
    // It uses a value that is missing as a table.
    let garbled = String::from_utf8_lossy(include_bytes!("fixtures/garbled.bin"));
    assert!(read(garbled.as_bytes()).unwrap_err().starts_with("F:1: "));
    let deep = format!("format = 1\nchoice = {}", "[".repeat(100_000));
    assert!(read(deep.as_bytes()).unwrap_err().starts_with("F:2: "));
}

#[test]
fn the_manuals_example_is_a_valid_file() {
    let (_, example) = include_str!("../../docs/tuning.md").split_once("```toml").unwrap();
    assert!(!Contents::parse(example.split_once("```").unwrap().0, "").unwrap().is_empty());
}
