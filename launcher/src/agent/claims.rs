//! The record of what running jobs have put on this host, outside the cache.
//!
//! Each agent that places inputs writes a claim, and keeps it locked while its job runs. Jobs that
//! stage the same content share the files. Whoever finds a claim unlocked removes what no running
//! job has, so a job that was killed with its host is cleared up by the next.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::cache;
use crate::files::{ContentId, Stamp};

/// The number is the version of the format.
const FOLDER: &str = "claims-1";
const LOCK: &str = "lock";

/// A claim is a journal of these, so that it also covers an agent that is killed part-way. All paths
/// are absolute.
#[derive(Serialize, Deserialize)]
pub(super) enum Record {
    /// A path that was given to `--stage`.
    Root(OsString, ContentId),
    File(OsString, Stamp),
    Folder(OsString),
}

/// What one agent has placed.
#[derive(Default)]
pub(super) struct Placed {
    pub roots: Vec<(PathBuf, ContentId)>,
    pub files: Vec<(PathBuf, Stamp)>,
    pub folders: Vec<PathBuf>,
}

impl Placed {
    fn read(mut journal: &[u8]) -> Placed {
        let mut placed = Placed::default();
        while let Ok((record, rest)) = postcard::take_from_bytes(journal) {
            journal = rest;
            match record {
                Record::Root(path, content) => placed.roots.push((path.into(), content)),
                Record::File(path, stamp) => placed.files.push((path.into(), stamp)),
                Record::Folder(path) => placed.folders.push(path.into()),
            }
        }
        placed
    }

    /// Hosts that share a cache may have disks of their own.
    pub fn is_on_this_host(&self) -> bool {
        self.files.iter().any(|(path, stamp)| stamp.is_still_at(path))
    }
}

/// A claim holds until this is dropped.
pub(super) struct Claim(File);

impl Claim {
    pub fn add(&mut self, record: Record) -> io::Result<()> {
        self.0.write_all(&postcard::to_stdvec(&record).map_err(io::Error::other)?)
    }
}

/// All claims in one cache. No other agent reads or changes them while this lives.
pub(super) struct Claims {
    folder: PathBuf,
    _lock: File,
    /// What running jobs have placed.
    pub held: Vec<Placed>,
}

impl Claims {
    /// Waits for its turn, and clears up after the jobs that have ended.
    pub fn open(cache: &Path) -> io::Result<Claims> {
        let folder = cache.join(FOLDER);
        fs::create_dir_all(&folder)?;
        let mut claims = Claims { _lock: lock(&folder.join(LOCK))?, folder, held: Vec::new() };
        claims.refresh()?;
        Ok(claims)
    }

    /// Reads the claims that hold, and removes what only the others list.
    pub fn refresh(&mut self) -> io::Result<()> {
        self.held.clear();
        let (mut ended, mut stale) = (Vec::new(), Vec::new());
        // NFS leaves names of its own here for a moment.
        let is_claim = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().contains(&b'@');
        for entry in fs::read_dir(&self.folder)?.flatten().filter(is_claim) {
            let file = match File::options().read(true).write(true).open(entry.path()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                file => file?,
            };
            let placed = Placed::read(&fs::read(entry.path())?);
            if matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
                self.held.push(placed);
                continue;
            }
            ended.push(placed);
            // Another host's claim may list files on that host's own disk.
            if entry.file_name().as_encoded_bytes().starts_with(own_prefix().as_bytes())
                || cache::is_past_lifetime(file.metadata()?.modified()?)
            {
                stale.push(entry.path());
            }
        }
        if !ended.is_empty() {
            self.remove(&ended);
        }
        stale.iter().try_for_each(fs::remove_file)
    }

    pub fn begin(&self) -> io::Result<Claim> {
        let file = tempfile::Builder::new().prefix(&own_prefix()).tempfile_in(&self.folder)?;
        // Where a file system has no locks, jobs that run at once are not told apart.
        let _ = file.as_file().lock();
        Ok(Claim(file.keep()?.0))
    }

    /// What a rank has changed or added stays.
    fn remove(&self, ended: &[Placed]) {
        let files: HashSet<_> = self.held.iter().flat_map(|held| &held.files).collect();
        let folders: HashSet<_> = self.held.iter().flat_map(|held| &held.folders).collect();
        for file @ (path, stamp) in ended.iter().flat_map(|placed| &placed.files) {
            if !files.contains(file) && stamp.is_still_at(path) {
                let _ = fs::remove_file(path);
            }
        }
        let deepest_first = BTreeSet::from_iter(ended.iter().flat_map(|placed| &placed.folders));
        for folder in deepest_first.into_iter().rev().filter(|folder| !folders.contains(folder)) {
            let _ = fs::remove_dir(folder);
        }
    }
}

impl Drop for Claims {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.folder.join(LOCK));
    }
}

/// Clears up after the jobs that have ended, in every folder that an agent with this cache may use.
pub(super) fn sweep(cache: &Path) {
    let spares = cache::spare_folders(cache).into_iter().filter(|it| cache::is_private(it));
    for cache in spares.chain([cache.to_owned()]) {
        if fs::read_dir(cache.join(FOLDER)).is_ok_and(|mut claims| claims.next().is_some()) {
            let _ = Claims::open(&cache);
        }
    }
}

/// The files and folders that running jobs have placed, and that are as they were.
pub(super) fn placed_paths(cache: &Path) -> HashSet<PathBuf> {
    let claims = cache.join(FOLDER).exists().then(|| Claims::open(cache).ok()).flatten();
    let held = || claims.iter().flat_map(|claims| &claims.held);
    let files = held().flat_map(|held| &held.files).filter(|(path, stamp)| stamp.is_still_at(path));
    files.map(|file| &file.0).chain(held().flat_map(|held| &held.folders)).cloned().collect()
}

fn own_prefix() -> String {
    format!("{}@", rustix::system::uname().nodename().to_string_lossy().replace('/', ""))
}

/// NFS locks only files. Its holder removes this one, so a lock counts only if it is still there.
fn lock(path: &Path) -> io::Result<File> {
    loop {
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        let _ = file.lock();
        let inode = |metadata: io::Result<fs::Metadata>| metadata.map(|it| it.ino()).ok();
        if inode(path.metadata()).is_some_and(|there| Some(there) == inode(file.metadata())) {
            return Ok(file);
        }
    }
}
