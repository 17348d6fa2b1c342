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

use super::Launcher;
use crate::wire::{Content, FromAgent, PIECE, ToAgent};

/// An entry that no job has used for this long is removed.
const LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);

/// How many pieces are asked for ahead.
const PIECES_AHEAD: usize = 64;

pub(super) struct Cache {
    folder: PathBuf,
    /// The entries in use, locked so that they outlast any lifetime while this job runs.
    held: Vec<File>,
}

impl Cache {
    pub fn open(folder: PathBuf) -> Cache {
        let mut cache = Cache { folder, held: Vec::new() };
        if let Some(entry) = std::env::current_exe().ok().as_deref().and_then(Path::parent) {
            cache.hold(entry);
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
        content: Content,
        launcher: &mut Launcher,
    ) -> io::Result<PathBuf> {
        let entry = self.folder.join(content.name());
        fs::create_dir_all(&entry)?;
        self.hold(&entry);
        let path = entry.join(name);
        let is_damaged = match path.exists() {
            true if content.is_at(&path).await => return Ok(path),
            exists => exists,
        };
        let mut copy = tempfile::Builder::new().prefix("part.").tempfile_in(&entry)?;
        fetch(file, content, copy.as_file_mut(), launcher).await?;
        copy.as_file().set_permissions(Permissions::from_mode(0o500))?;
        // Hosts that share a home race here. The first wins: replacing a program that another
        // host already runs from NFS would crash it.
        let copy = copy.into_temp_path();
        match if is_damaged { copy.persist(&path) } else { copy.persist_noclobber(&path) } {
            Err(refused) if refused.error.kind() != io::ErrorKind::AlreadyExists => {
                Err(refused.error)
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

    fn hold(&mut self, entry: &Path) {
        if let Ok(entry) = File::open(entry) {
            let _ = entry.try_lock_shared();
            let _ = entry.set_modified(SystemTime::now());
            self.held.push(entry);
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
    content: Content,
    into: &mut File,
    launcher: &mut Launcher,
) -> io::Result<()> {
    let mut fetches =
        (0..content.length).step_by(PIECE as usize).map(|offset| FromAgent::Fetch { file, offset });
    fetches.by_ref().take(PIECES_AHEAD).for_each(|fetch| launcher.tell(fetch));
    let mut hasher = blake3::Hasher::new();
    for _ in 0..content.length.div_ceil(PIECE) {
        let ToAgent::Piece(piece) = launcher.order().await? else {
            return Err(io::ErrorKind::Interrupted.into());
        };
        fetches.next().into_iter().for_each(|fetch| launcher.tell(fetch));
        hasher.update(&piece);
        into.write_all(&piece)?;
    }
    match hasher.finalize() == content.hash {
        true => Ok(()),
        false => Err(io::Error::other("it changed while it was being copied")),
    }
}
