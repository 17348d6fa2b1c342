//! The files that hosts may ask for, by index.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::folder;
use crate::files::{ContentId, at_path};
use crate::wire::{Kind, Offer};

/// So many files stay open, and a rebuild that replaces one of them meanwhile changes nothing. The
/// others are opened again, and a host notices a change by its hash.
const MOST_OPEN: usize = 16;

#[derive(Default)]
pub(crate) struct Catalog {
    files: Vec<CatalogFile>,
    open: usize,
}

pub(super) struct CatalogFile {
    path: PathBuf,
    pub length: u64,
    /// Machine code shrinks to a third. Data may not shrink at all, and deflating is slower than
    /// a fast link.
    pub is_code: bool,
    body: Body,
}

enum Body {
    Open(File),
    Closed,
    Listing(Vec<u8>),
}

impl Catalog {
    pub(super) fn add_file(&mut self, path: &Path) -> io::Result<Offer> {
        let file = File::open(path).map_err(at_path(path))?;
        let content = ContentId::of(&file).map_err(at_path(path))?;
        let mut magic = [0; 4];
        let is_code = file.read_exact_at(&mut magic, 0).is_ok() && magic == *b"\x7fELF";
        self.open += 1;
        let body = if self.open <= MOST_OPEN { Body::Open(file) } else { Body::Closed };
        Ok(self.add(path.to_owned(), content, is_code, body))
    }

    /// Offers the folder's listing, and after it each of its files.
    pub(super) fn add_folder(&mut self, path: &Path) -> io::Result<Offer> {
        let entries = folder::list(path)?;
        let listing = postcard::to_stdvec(&entries).map_err(io::Error::other)?;
        let content = ContentId::of(&listing[..])?;
        let offer = self.add(path.to_owned(), content, false, Body::Listing(listing));
        for entry in entries {
            if let Kind::File { content, mode } = entry.kind {
                self.add(path.join(entry.path), content, mode & 0o100 != 0, Body::Closed);
            }
        }
        Ok(offer)
    }

    fn add(&mut self, path: PathBuf, content: ContentId, is_code: bool, body: Body) -> Offer {
        self.files.push(CatalogFile { path, length: content.length, is_code, body });
        Offer { index: self.files.len() - 1, content }
    }

    pub(super) fn files(&self) -> &[CatalogFile] {
        &self.files
    }
}

impl CatalogFile {
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match &self.body {
            Body::Open(file) => file.read_exact_at(buffer, offset),
            Body::Closed => File::open(&self.path).and_then(|it| it.read_exact_at(buffer, offset)),
            Body::Listing(bytes) => io::Read::read_exact(&mut &bytes[offset as usize..], buffer),
        }
        .map_err(|error| {
            io::Error::other(format!("cannot read {} to its end: {error}", self.path.display()))
        })
    }
}
