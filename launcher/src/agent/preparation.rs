//! Getting a host ready: the working directory, the program and the input files.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::LauncherChannel;
use super::cache::FileCache;
use crate::program;
use crate::wire::{ContentId, FromAgent, Manifest};

/// A program from here belongs to the system, and needs that system's libraries and files.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// Returns where this host has the program.
pub(super) async fn prepare(
    manifest: &Manifest,
    mut cache: Option<&mut FileCache>,
    launcher: &mut LauncherChannel,
) -> io::Result<PathBuf> {
    let lacks_directory =
        manifest.directory.as_ref().is_some_and(|wanted| !enter(Path::new(wanted)));
    let original = Path::new(&manifest.program);
    let program = match (manifest.content, cache.as_deref_mut()) {
        (Some(content), Some(cache)) => stage_program(original, content, cache, launcher)
            .await
            .map_err(|error| copy_error(original, &error))?,
        _ => installed(original).ok_or_else(|| {
            io::Error::other(format!(
                "{} is neither there nor on PATH, and --no-stage forbids copying it",
                original.display()
            ))
        })?,
    };
    if let Some(cache) = cache {
        for (index, (path, content)) in manifest.inputs.iter().enumerate() {
            let path = Path::new(path);
            let staged = stage_input(index + 1, path, *content, cache, launcher).await;
            staged.map_err(|error| copy_error(path, &error))?;
        }
        cache.expire();
    }
    launcher.send(FromAgent::Ready { lacks_directory });
    Ok(program)
}

/// Changes directory to `wanted`, or failing that to the home directory. Returns whether it entered
/// `wanted`.
fn enter(wanted: &Path) -> bool {
    let entered = std::env::set_current_dir(wanted).is_ok();
    if !entered && let Some(home) = std::env::home_dir() {
        let _ = std::env::set_current_dir(home);
    }
    entered
}

/// The host's own program of this path or name.
fn installed(original: &Path) -> Option<PathBuf> {
    if original.is_file() {
        return Some(original.to_owned());
    }
    program::find(file_name(original)).ok()
}

async fn stage_program(
    original: &Path,
    content: ContentId,
    cache: &mut FileCache,
    launcher: &mut LauncherChannel,
) -> io::Result<PathBuf> {
    let is_system =
        SYSTEM_FOLDERS.iter().any(|folder| original.parent() == Some(Path::new(folder)));
    // On a shared file system it runs in place, so that it finds the files beside it.
    if program::is_executable(original) && (is_system || content.is_at(original).await) {
        return Ok(original.to_owned());
    }
    cache.obtain(0, file_name(original), content, launcher).await
}

/// Makes `path` a link into the cache, unless the host has that content there already.
async fn stage_input(
    file: usize,
    path: &Path,
    content: ContentId,
    cache: &mut FileCache,
    launcher: &mut LauncherChannel,
) -> io::Result<()> {
    if path.symlink_metadata().is_ok() && !cache.is_linked_from(path) {
        if content.is_at(path).await {
            return Ok(());
        }
        return Err(io::Error::other("the host has a different file there: move it away"));
    }
    let copy = cache.obtain(file, file_name(path), content, launcher).await?;
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(Path::new("/"));
    std::fs::create_dir_all(folder)?;
    let link =
        tempfile::Builder::new().make_in(folder, |link| std::os::unix::fs::symlink(&copy, link))?;
    Ok(link.persist(&path)?)
}

fn file_name(path: &Path) -> &OsStr {
    path.file_name().unwrap_or(path.as_os_str())
}

fn copy_error(path: &Path, error: &io::Error) -> io::Error {
    io::Error::other(format!("cannot copy {}: {error}", path.display()))
}
