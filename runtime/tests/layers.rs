//! Each folder of `src` is a layer, and imports only those that `lib.rs` declares before it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The place of each layer, and of each name that `lib.rs` exports from a layer.
struct Layers(BTreeMap<String, usize>);

impl Layers {
    fn of(lib: &str) -> Layers {
        let mut places = BTreeMap::new();
        let statements: Vec<Vec<String>> = tokens(lib)
            .split(|token| is_punct(token, ';'))
            .map(|statement| statement.iter().flat_map(words).collect())
            .collect();
        for (place, words) in statements.iter().enumerate() {
            if let [.., keyword, layer] = &words[..]
                && keyword == "mod"
            {
                places.insert(layer.clone(), place);
            }
        }
        for words in &statements {
            if let [_, keyword, layer, path @ ..] = &words[..]
                && keyword == "use"
            {
                // What comes from another crate lies below every layer.
                let place = places.get(layer).copied().unwrap_or(0);
                for name in path {
                    places.entry(name.clone()).or_insert(place);
                }
            }
        }
        Layers(places)
    }

    /// The names of higher layers in `source`, a module of `layer` that is `depth` below the crate.
    fn upward(&self, layer: &str, depth: usize, source: &str) -> Vec<String> {
        let mut names = Vec::new();
        find_paths(&tokens(source), depth, &mut names);
        names.retain(|name| self.0.get(name).is_none_or(|&place| place > self.0[layer]));
        names
    }
}

fn tokens(source: &str) -> Vec<TokenTree> {
    source.parse::<TokenStream>().unwrap().into_iter().collect()
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

/// The identifiers of a token, without those of attributes.
fn words(token: &TokenTree) -> Vec<String> {
    match token {
        TokenTree::Ident(word) => vec![word.to_string()],
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
            group.stream().into_iter().flat_map(|token| words(&token)).collect()
        }
        _ => Vec::new(),
    }
}

/// Adds the first name below the crate's root of each path that passes through the root.
fn find_paths(tokens: &[TokenTree], depth: usize, names: &mut Vec<String>) {
    for (index, token) in tokens.iter().enumerate() {
        let continues_path = index > 1 && tokens[index - 2..index].iter().all(|t| is_punct(t, ':'));
        match token {
            TokenTree::Group(group) => {
                let is_module = index > 1 && words(&tokens[index - 2]) == ["mod"];
                let inner: Vec<TokenTree> = group.stream().into_iter().collect();
                find_paths(&inner, depth + usize::from(is_module), names);
            }
            TokenTree::Ident(word) if !continues_path && (word == "crate" || word == "super") => {
                follow(&tokens[index..], depth, names);
            }
            _ => {}
        }
    }
}

fn follow(path: &[TokenTree], depth: usize, names: &mut Vec<String>) {
    match path {
        [TokenTree::Ident(word), colon, _, rest @ ..]
            if is_punct(colon, ':') && word == "crate" =>
        {
            follow(rest, 0, names);
        }
        [TokenTree::Ident(word), colon, _, rest @ ..]
            if is_punct(colon, ':') && word == "super" =>
        {
            follow(rest, depth.saturating_sub(1), names);
        }
        [TokenTree::Group(group), ..] => {
            let inner: Vec<TokenTree> = group.stream().into_iter().collect();
            for branch in inner.split(|token| is_punct(token, ',')) {
                follow(branch, depth, names);
            }
        }
        [name, ..] if depth == 0 => names.push(name.to_string()),
        _ => {}
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn layers() -> Layers {
    Layers::of(&fs::read_to_string(source_folder().join("lib.rs")).unwrap())
}

/// Each file but `lib.rs`, by its path within `src`, with its text.
fn sources() -> Vec<(PathBuf, String)> {
    let folder = source_folder();
    let read = |path: PathBuf| {
        (path.strip_prefix(&folder).unwrap().to_owned(), fs::read_to_string(&path).unwrap())
    };
    files_in(&folder).into_iter().map(read).filter(|(path, _)| path != "lib.rs").collect()
}

fn layer_of(path: &Path) -> &str {
    path.iter().next().unwrap().to_str().unwrap()
}

#[test]
fn no_layer_imports_a_higher_one() {
    let layers = layers();
    let mut offences = Vec::new();
    for (path, source) in sources() {
        assert!(layers.0.contains_key(layer_of(&path)), "{path:?} is in no layer's folder");
        let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
        for name in layers.upward(layer_of(&path), depth, &source) {
            offences.push(format!("{} imports {name}", path.display()));
        }
    }
    assert_eq!(offences, [""; 0]);
}

#[test]
fn an_upward_import_is_found_however_it_is_written() {
    let layers = layers();
    let cases: [(&str, &[&str]); 8] = [
        ("use crate::transport::Event; use super::frame::Header; use crate::Error;", &[]),
        ("/// See [`Comm`](crate::Comm).\npub(crate) fn f(x: u8) { \"crate::job\"; }", &[]),
        ("use crate::executor::rank::Rank;", &["executor"]),
        ("use crate::{common::lock, Comm, Result, job::{self, start}};", &["Comm", "job"]),
        ("fn f() { let x: crate::Bsp = g(crate::raw::block_on); }", &["Bsp", "raw"]),
        ("use super::super::team::comm::Comm;", &["team"]),
        ("mod tests { use super::super::frame; use super::super::super::testing; }", &["testing"]),
        ("use crate::*;", &["*"]),
    ];
    for (source, expected) in cases {
        assert_eq!(layers.upward("protocol", 2, source), expected, "{source}");
    }
}

/// The job layer has sockets of its own, for control.
#[test]
fn only_transports_name_descriptors_and_the_protocol_reads_no_clock() {
    let descriptors =
        ["AsFd", "OwnedFd", "BorrowedFd", "RawFd", "PollFd", "TcpStream", "Poller", "Bell"];
    let clocks_and_threads = ["Instant", "SystemTime", "thread", "tokio", "sys"];
    fn all_words(tokens: TokenStream) -> Vec<String> {
        let of = |token| match token {
            TokenTree::Group(group) => all_words(group.stream()),
            other => words(&other),
        };
        tokens.into_iter().flat_map(of).collect()
    }
    for (path, source) in sources() {
        let banned = match layer_of(&path) {
            "protocol" => [&descriptors[..], &clocks_and_threads].concat(),
            "executor" | "team" | "superstep" | "diagnose" | "raw" => descriptors.to_vec(),
            _ => continue,
        };
        let found =
            all_words(source.parse().unwrap()).into_iter().find(|word| banned.contains(&&**word));
        assert_eq!(found, None, "{}", path.display());
    }
}
