//! Copies of programs and input files, kept on a host by the hash of their content.
//!
//! A program or a library is `HASH/NAME`, since it needs its name. Input files lie side by side in one
//! folder, and are linked from where the ranks look for them. The login script has chosen the cache
//! folder, made it private and put the agent there.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{StatVfsMountFlags, statvfs};

use crate::files::{ContentId, blocking};

/// What no job has used for this long is removed.
const LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);

/// The folder of input files. The number is the version of its layout.
const INPUTS: &str = "inputs-1";

pub(super) struct FileCache {
    pub folder: PathBuf,
    /// Where to go when that is full, the next one last.
    spares: Vec<PathBuf>,
    /// The entries in use, locked so that no other job removes them as expired.
    locked: Vec<File>,
}

impl FileCache {
    pub fn open(folder: PathBuf) -> FileCache {
        let spares = spare_folders(&folder).into_iter().rev().collect();
        let mut cache = FileCache { folder, spares, locked: Vec::new() };
        if let Some(entry) = std::env::current_exe().ok().as_deref().and_then(Path::parent) {
            cache.lock(entry);
        }
        cache
    }

    /// Goes on in the next folder that can be a cache, if there is one.
    pub fn move_on(&mut self) -> bool {
        while let Some(folder) = self.spares.pop() {
            let _ = DirBuilder::new().mode(0o700).create(&folder);
            let runs =
                statvfs(&folder).is_ok_and(|it| !it.f_flag.contains(StatVfsMountFlags::NOEXEC));
            if runs && is_private(&folder) {
                self.folder = folder;
                return true;
            }
        }
        false
    }

    /// Where a program or a library is kept.
    pub fn entry(&mut self, content: ContentId, name: &OsStr) -> io::Result<PathBuf> {
        let entry = self.folder.join(content.name());
        fs::create_dir_all(&entry)?;
        self.lock(&entry);
        Ok(entry.join(name))
    }

    /// The folder of input files. If no other job uses it, its old files are removed first.
    pub async fn inputs(&mut self) -> io::Result<PathBuf> {
        let folder = self.folder.join(INPUTS);
        let pruned = folder.clone();
        let lock = blocking(move || {
            fs::create_dir_all(&pruned)?;
            let lock = File::open(&pruned)?;
            if lock.try_lock().is_ok() {
                // Using a file changes its mode or its links, and so this time.
                let is_old = |file: &fs::Metadata| {
                    let changed = Duration::from_secs(file.ctime().max(0) as u64);
                    is_past_lifetime(SystemTime::UNIX_EPOCH + changed)
                };
                for file in fs::read_dir(&pruned)?.flatten() {
                    if file.metadata().is_ok_and(|file| is_old(&file)) {
                        let _ = fs::remove_file(file.path());
                    }
                }
            }
            let _ = lock.lock_shared();
            let _ = lock.set_modified(SystemTime::now());
            Ok(lock)
        });
        self.locked.push(lock.await?);
        Ok(folder)
    }

    /// Removes old entries in the background. Whatever is left over goes the next time.
    pub fn expire(&self) {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        tokio::task::spawn_blocking(|| {
            for entry in entries.filter(is_expired) {
                if let Ok(unused) = File::open(entry.path())
                    && !matches!(unused.try_lock(), Err(fs::TryLockError::WouldBlock))
                {
                    let _ = fs::remove_dir_all(entry.path());
                }
            }
        });
    }

    fn lock(&mut self, entry: &Path) {
        if let Ok(entry) = File::open(entry) {
            let _ = entry.try_lock_shared();
            let _ = entry.set_modified(SystemTime::now());
            self.locked.push(entry);
        }
    }
}

/// The folders that the login script would have tried after `first`.
pub(super) fn spare_folders(first: &Path) -> Vec<PathBuf> {
    let user = std::env::var("USER").unwrap_or_else(|_| rustix::process::geteuid().to_string());
    let folders =
        [std::env::temp_dir(), "/var/tmp".into()].map(|it| it.join(format!("superstep-{user}")));
    let tried = folders.iter().rposition(|folder| folder == first).map_or(0, |at| at + 1);
    folders[tried..].to_vec()
}

/// Whether `folder` is this user's own, and no other can write to it.
pub(super) fn is_private(folder: &Path) -> bool {
    folder.symlink_metadata().is_ok_and(|it| {
        it.is_dir() && it.uid() == rustix::process::geteuid().as_raw() && it.mode() & 0o022 == 0
    })
}

pub(super) fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

pub(super) fn is_past_lifetime(used: SystemTime) -> bool {
    used.elapsed().is_ok_and(|age| age > LIFETIME)
}

fn is_expired(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name();
    let is_ours = name == INPUTS || blake3::Hash::from_hex(name.as_encoded_bytes()).is_ok();
    is_ours && entry.metadata().and_then(|metadata| metadata.modified()).is_ok_and(is_past_lifetime)
}
