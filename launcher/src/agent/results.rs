//! The agent's side of `--fetch`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use walkdir::{DirEntry, WalkDir};

use super::{LauncherChannel, claims};
use crate::files::{ContentId, Snapshot, at_path, below, blocking, resolve};
use crate::wire::{CHUNK_SIZE, FromAgent, Kind, OWN_DIRECTORY, ResultEntry, ToAgent};

/// So many entries fit in a frame, however long their paths.
const ENTRIES_AT_ONCE: usize = 1000;

pub(super) struct Results {
    roots: Vec<PathBuf>,
    before: Snapshot,
    cache: Option<PathBuf>,
}

#[derive(Default)]
struct Listing {
    roots: Vec<PathBuf>,
    entries: Vec<ResultEntry>,
    unreadable: Vec<String>,
}

impl Results {
    /// Notes what is there before the ranks start.
    pub async fn watch(roots: &[OsString], cache: Option<PathBuf>) -> io::Result<Results> {
        let roots = Vec::from_iter(roots.iter().map(PathBuf::from));
        blocking(move || Ok(Results { before: Snapshot::take(&roots), roots, cache })).await
    }

    /// Lists and sends the files, until the launcher says stop.
    pub async fn serve(self, launcher: &mut LauncherChannel) -> io::Result<()> {
        launcher.send(FromAgent::Stopped);
        while !matches!(launcher.recv().await?, ToAgent::ListResults) {}
        let Listing { roots, entries, mut unreadable } = blocking(move || Ok(self.list())).await?;
        for some in entries.chunks(ENTRIES_AT_ONCE) {
            launcher.send(FromAgent::Results(some.to_vec()));
        }
        unreadable.truncate(ENTRIES_AT_ONCE);
        launcher.send(FromAgent::Listed(unreadable));
        loop {
            match launcher.recv().await? {
                ToAgent::SendResult { entry, offset } => {
                    let entry = entries.get(entry).ok_or(io::ErrorKind::InvalidInput)?;
                    let chunk = read_chunk(&below(&roots[entry.root], &entry.path), offset);
                    launcher.send(FromAgent::Chunk(chunk.map_err(|error| error.to_string())));
                }
                ToAgent::Stop => return Ok(()),
                _ => {}
            }
        }
    }

    fn list(&self) -> Listing {
        let mut listing = Listing::default();
        let here = std::env::current_dir().unwrap_or_default();
        let cache = self.cache.as_deref().map(resolve);
        let staged = self.cache.as_deref().map(claims::placed_paths).unwrap_or_default();
        let is_of_others = |found: &DirEntry| {
            let is_own_directory =
                found.file_name().as_encoded_bytes().starts_with(OWN_DIRECTORY.as_bytes());
            Some(found.path()) == cache.as_deref()
                || (is_own_directory && found.depth() > 0 && !here.starts_with(found.path()))
        };
        for (index, root) in self.roots.iter().map(|root| resolve(root)).enumerate() {
            // The working directory may be the user's home, of which only the job's part is wanted.
            let is_only_new = here.starts_with(&root);
            let mut entries = Vec::new();
            let walk = WalkDir::new(&root).sort_by_file_name().into_iter();
            for found in walk.filter_entry(|found| !is_of_others(found)) {
                let found = match found {
                    Ok(found) => found,
                    Err(error) if error.depth() == 0 && !root.exists() => break,
                    Err(error) => {
                        listing.unreadable.push(error.to_string());
                        continue;
                    }
                };
                let is_new = self.before.is_new(found.path());
                let is_wanted = (is_new || !is_only_new) && !staged.contains(found.path());
                if !is_wanted && !found.file_type().is_dir() {
                    continue;
                }
                let path = found.path().strip_prefix(&root).unwrap_or(found.path()).into();
                match kind_of(&found).map_err(at_path(found.path())) {
                    Ok(kind) => entries.extend(kind.map(|kind| ResultEntry {
                        root: index,
                        path,
                        kind,
                        is_new,
                    })),
                    Err(error) => listing.unreadable.push(error.to_string()),
                }
            }
            drop_empty_folders(&mut entries, |path| {
                is_only_new || staged.contains(&below(&root, path))
            });
            listing.entries.extend(entries);
            listing.roots.push(root);
        }
        listing
    }
}

/// `None` for a socket, a pipe or a device, which holds nothing.
fn kind_of(found: &DirEntry) -> io::Result<Option<Kind>> {
    let metadata = found.metadata()?;
    Ok(if metadata.is_dir() {
        Some(Kind::Folder)
    } else if metadata.is_symlink() {
        Some(Kind::Link(fs::read_link(found.path())?.into()))
    } else if metadata.is_file() {
        Some(Kind::File {
            content: ContentId::of(File::open(found.path())?)?,
            mode: metadata.mode(),
        })
    } else {
        None
    })
}

/// Drops the folders that `may_go`, and below which nothing is left.
fn drop_empty_folders(entries: &mut Vec<ResultEntry>, may_go: impl Fn(&Path) -> bool) {
    let files = entries.iter().filter(|it| it.kind != Kind::Folder || !may_go(Path::new(&it.path)));
    let needed = files.flat_map(|file| Path::new(&file.path).ancestors()).map(Path::to_owned);
    let needed: HashSet<PathBuf> = needed.collect();
    entries.retain(|entry| needed.contains(Path::new(&entry.path)));
}

fn read_chunk(path: &Path, offset: u64) -> io::Result<Bytes> {
    let (mut file, mut chunk) = (File::open(path)?, Vec::with_capacity(CHUNK_SIZE as usize));
    file.seek(io::SeekFrom::Start(offset))?;
    file.take(CHUNK_SIZE).read_to_end(&mut chunk)?;
    Ok(chunk.into())
}
