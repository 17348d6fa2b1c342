//! The links in the manual's pages find their files, and their examples are compiled.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension() == Some("md".as_ref())).map(read)
}

fn read(path: PathBuf) -> (PathBuf, String) {
    let text = fs::read_to_string(&path).unwrap();
    (path, text)
}

#[test]
fn every_page_with_rust_in_it_is_a_doctest() {
    let (_, listing) = read(root().join("src/manual.rs"));
    let listed: Vec<&str> = listing.split_once("\npages!(").unwrap().1.split([' ', ')']).collect();
    for (path, _) in pages().filter(|(_, text)| text.contains("```rust")) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        assert!(listed.contains(&name), "add {name} to src/manual.rs");
    }
}

#[test]
fn every_link_to_a_file_finds_it() {
    for (path, text) in pages().chain([read(root().join("README.md"))]) {
        let prose = text.split("```").step_by(2);
        for link in prose.flat_map(|prose| prose.split("](").skip(1)) {
            let target = link.split([')', '#']).next().unwrap();
            let is_there = target.contains("://") || path.parent().unwrap().join(target).exists();
            assert!(is_there, "{} links to {target}", path.display());
        }
    }
}
