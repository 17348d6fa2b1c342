//! Copies of programs and input files, kept on a host by the hash of their content.
//!
//! An entry is a folder `HASH/` that holds the file under its own name. The login script has chosen
//! the cache folder, made it private and put the agent there.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::LauncherChannel;
use crate::wire::{CHUNK_SIZE, ContentId, FromAgent, ToAgent};

/// An entry that no job has used for this long is removed.
const LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);

/// How many chunks may be requested and not yet received.
const CHUNKS_AHEAD: usize = 64;

pub(super) struct FileCache {
    folder: PathBuf,
    /// The entries in use, locked so that no other job removes them as expired.
    locked: Vec<File>,
}

impl FileCache {
    pub fn open(folder: PathBuf) -> FileCache {
        let mut cache = FileCache { folder, locked: Vec::new() };
        if let Some(entry) = std::env::current_exe().ok().as_deref().and_then(Path::parent) {
            cache.lock(entry);
        }
        cache
    }

    /// Whether `path` is a link to an entry, even one that has expired.
    pub fn is_linked_from(&self, path: &Path) -> bool {
        fs::read_link(path).is_ok_and(|target| target.starts_with(&self.folder))
    }

    /// The path of a copy of the launcher's file number `file`, fetched now if need be.
    pub async fn obtain(
        &mut self,
        file: usize,
        name: &OsStr,
        content: ContentId,
        launcher: &mut LauncherChannel,
    ) -> io::Result<PathBuf> {
        let entry = self.folder.join(content.name());
        fs::create_dir_all(&entry)?;
        self.lock(&entry);
        let path = entry.join(name);
        let exists = path.exists();
        if exists && content.is_at(&path).await {
            return Ok(path);
        }
        let mut copy = tempfile::Builder::new().prefix("part.").tempfile_in(&entry)?;
        fetch(file, content, copy.as_file_mut(), launcher).await?;
        copy.as_file().set_permissions(Permissions::from_mode(0o500))?;
        // Hosts that share a home race here. The first wins: replacing a program that another
        // host already runs from NFS would crash it.
        let copy = copy.into_temp_path();
        // A file that existed and did not match is damaged, and must be replaced.
        let saved = if exists { copy.persist(&path) } else { copy.persist_noclobber(&path) };
        match saved {
            Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => {
                Err(failure.error)
            }
            _ => Ok(path),
        }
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

fn is_expired(entry: &fs::DirEntry) -> bool {
    let is_ours = blake3::Hash::from_hex(entry.file_name().as_encoded_bytes()).is_ok();
    let used = entry.metadata().and_then(|metadata| metadata.modified());
    is_ours && used.is_ok_and(|used| used.elapsed().is_ok_and(|age| age > LIFETIME))
}

async fn fetch(
    file: usize,
    content: ContentId,
    into: &mut File,
    launcher: &mut LauncherChannel,
) -> io::Result<()> {
    let mut fetches = (0..content.length)
        .step_by(CHUNK_SIZE as usize)
        .map(|offset| FromAgent::Fetch { file, offset });
    for fetch in fetches.by_ref().take(CHUNKS_AHEAD) {
        launcher.send(fetch);
    }
    let mut hasher = blake3::Hasher::new();
    for _ in 0..content.length.div_ceil(CHUNK_SIZE) {
        let ToAgent::Chunk(chunk) = launcher.recv().await? else {
            return Err(io::ErrorKind::Interrupted.into());
        };
        if let Some(fetch) = fetches.next() {
            launcher.send(fetch);
        }
        hasher.update(&chunk);
        into.write_all(&chunk)?;
    }
    if hasher.finalize() != content.hash {
        return Err(io::Error::other("it changed while it was being copied"));
    }
    Ok(())
}
