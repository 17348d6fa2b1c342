//! Staging: the launcher's side of copying files to other hosts.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::exit_reason::ExitReason;
use crate::wire::{CHUNK_SIZE, ContentId};

/// A file as it was when it was opened: a rebuild that replaces it meanwhile changes nothing.
pub(crate) struct StagedFile {
    pub path: PathBuf,
    pub content: ContentId,
    file: File,
}

impl StagedFile {
    /// Reads and hashes the file on another thread.
    pub async fn open(path: &Path) -> io::Result<StagedFile> {
        let path = path.to_owned();
        tokio::task::spawn_blocking(move || {
            require_file(&path)?;
            let file = File::open(&path)?;
            let mut hasher = blake3::Hasher::new();
            hasher.update_reader(&file)?;
            let content = ContentId { hash: hasher.finalize().into(), length: hasher.count() };
            Ok(StagedFile { path, content, file })
        })
        .await?
    }

    /// The chunk that begins at `offset`.
    pub fn chunk(&self, offset: u64) -> io::Result<Bytes> {
        let mut chunk =
            vec![0; self.content.length.saturating_sub(offset).min(CHUNK_SIZE) as usize];
        self.file.read_exact_at(&mut chunk, offset).map_err(|error| {
            io::Error::other(format!("cannot read {} to its end: {error}", self.path.display()))
        })?;
        Ok(chunk.into())
    }
}

/// Refuses a folder, and a pipe or a device, which could be read only once or for ever.
pub(crate) fn require_file(path: &Path) -> io::Result<()> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(())
}

pub(crate) fn unreadable(path: &Path, error: &io::Error) -> ExitReason {
    ExitReason::usage(format!("cannot copy {}: {error}", path.display()))
}

impl ContentId {
    /// Its name in a host's cache.
    pub fn name(&self) -> String {
        blake3::Hash::from(self.hash).to_string()
    }

    /// Whether the file at `path` has this content.
    pub async fn is_at(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|metadata| metadata.len() == self.length)
            && StagedFile::open(path).await.is_ok_and(|staged| staged.content == *self)
    }
}
