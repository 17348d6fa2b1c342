//! Telling whether two files are alike, and whether one has changed.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

/// Identifies the content of a file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ContentId {
    pub hash: [u8; 32],
    pub length: u64,
}

impl ContentId {
    pub fn of(content: impl io::Read) -> io::Result<ContentId> {
        Ok(ContentId::from(&*blake3::Hasher::new().update_reader(content)?))
    }

    /// Its name in a host's cache.
    pub fn name(&self) -> String {
        blake3::Hash::from(self.hash).to_string()
    }

    /// Whether the file at `path` has this content.
    pub fn is_at(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == self.length)
            && File::open(path).and_then(ContentId::of).is_ok_and(|content| content == *self)
    }
}

impl From<&blake3::Hasher> for ContentId {
    fn from(hasher: &blake3::Hasher) -> ContentId {
        ContentId { hash: hasher.finalize().into(), length: hasher.count() }
    }
}

/// Changes when a file is written or replaced.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp {
    inode: u64,
    length: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Stamp {
        let modified = (metadata.mtime(), metadata.mtime_nsec());
        Stamp { inode: metadata.ino(), length: metadata.len(), modified }
    }

    /// That of a link itself, and not of its target.
    pub fn at(path: &Path) -> Option<Stamp> {
        path.symlink_metadata().ok().as_ref().map(Stamp::of)
    }

    /// Whether `path` is still that file. The time of a hard link may have been set by another name.
    pub fn is_still_at(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|there| {
            let now = Stamp::of(&there);
            now == *self
                || (there.nlink() > 1 && (now.inode, now.length) == (self.inode, self.length))
        })
    }
}

/// What was below some paths at one moment.
#[derive(Default)]
pub(crate) struct Snapshot(HashMap<PathBuf, Stamp>);

impl Snapshot {
    pub fn take(roots: &[PathBuf]) -> Snapshot {
        let entries = roots.iter().flat_map(|root| WalkDir::new(resolve(root))).flatten();
        Snapshot(entries.filter_map(|at| Some((at.path().into(), Stamp::at(at.path())?))).collect())
    }

    /// Whether anything at or below `root` has been written since.
    pub fn has_new(&self, root: &Path) -> bool {
        WalkDir::new(resolve(root)).into_iter().flatten().any(|found| self.is_new(found.path()))
    }

    /// Whether `path`, which is below a [resolved](resolve) root, has been written since.
    pub fn is_new(&self, path: &Path) -> bool {
        self.0.get(path).copied() != Stamp::at(path)
    }
}

/// Follows the links in a path that the user has named, as far as it exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(&Path::new(".").join(parent)).join(name),
        _ => path.to_owned(),
    })
}

/// `root` joined with `path`, and without a last slash if that is empty.
pub(crate) fn below(root: &Path, path: impl AsRef<Path>) -> PathBuf {
    root.components().chain(path.as_ref().components()).collect()
}

/// Whether a link that lies `depth` folders below a root names something within that root.
pub(crate) fn stays_within(target: &Path, depth: usize) -> bool {
    let is_parent = |part: &Component<'_>| *part == Component::ParentDir;
    let parts = || target.components().filter(|part| *part != Component::CurDir);
    // After a name, `..` may lead anywhere, since that name may be a link.
    parts().take_while(is_parent).count() <= depth
        && parts().skip_while(is_parent).all(|part| matches!(part, Component::Normal(_)))
}

/// Puts a path before an error, and keeps its kind.
pub(crate) fn at_path(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Runs work on files on another thread, so that heartbeats go on.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
