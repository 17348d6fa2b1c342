//! The files that go to other hosts.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::ending::Ending;
use crate::wire::{Content, PIECE};

/// A file as it was when it was opened: a rebuild that replaces it meanwhile changes nothing.
pub(crate) struct Parcel {
    pub path: PathBuf,
    pub content: Content,
    file: File,
}

impl Parcel {
    /// Reads and hashes the file on another thread.
    pub async fn pack(path: &Path) -> io::Result<Parcel> {
        let path = path.to_owned();
        tokio::task::spawn_blocking(move || {
            require_file(&path)?;
            let file = File::open(&path)?;
            let mut hasher = blake3::Hasher::new();
            hasher.update_reader(&file)?;
            let content = Content { hash: hasher.finalize().into(), length: hasher.count() };
            Ok(Parcel { path, content, file })
        })
        .await?
    }

    /// The piece that begins at `offset`.
    pub fn piece(&self, offset: u64) -> io::Result<Bytes> {
        let mut piece = vec![0; self.content.length.saturating_sub(offset).min(PIECE) as usize];
        self.file.read_exact_at(&mut piece, offset).map_err(|error| {
            io::Error::other(format!("cannot read {} to its end: {error}", self.path.display()))
        })?;
        Ok(piece.into())
    }
}

/// Refuses a folder, and a pipe or a device, which could be read only once or for ever.
pub(crate) fn require_file(path: &Path) -> io::Result<()> {
    match path.metadata()?.is_file() {
        true => Ok(()),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Ending {
    Ending::usage(format!("cannot copy {}: {error}", path.display()))
}

impl Content {
    /// Its name in a host's cache.
    pub fn name(&self) -> String {
        blake3::Hash::from(self.hash).to_string()
    }

    /// Whether the file at `path` has this content.
    pub async fn is_at(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|metadata| metadata.len() == self.length)
            && Parcel::pack(path).await.is_ok_and(|parcel| parcel.content == *self)
    }
}
