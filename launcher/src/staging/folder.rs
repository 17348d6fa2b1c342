//! Listing a folder that is to be staged.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::executable::{is_system_library, is_system_program};
use crate::files::{ContentId, at_path, stays_within};
use crate::wire::{FolderEntry, Kind};

const MOST_ENTRIES: usize = 1_000_000;
const MOST_DEPTH: usize = 256;

/// All that is below `root`, hashed. A link that leads out of it is replaced by what it leads to,
/// which the host may lack, unless that belongs to the system.
pub(super) fn list(root: &Path) -> io::Result<Vec<FolderEntry>> {
    let mut walk = Walk { root, entries: Vec::new(), ancestors: Vec::new() };
    walk.descend(Path::new(""), 0)?;
    // Only now, so that a folder beyond the limits is refused without being read.
    for entry in &mut walk.entries {
        if let Kind::File { content, .. } = &mut entry.kind {
            let path = root.join(&entry.path);
            *content = File::open(&path).and_then(ContentId::of).map_err(at_path(&path))?;
        }
    }
    Ok(walk.entries)
}

struct Walk<'a> {
    root: &'a Path,
    entries: Vec<FolderEntry>,
    /// The device and inode of each folder that is being listed.
    ancestors: Vec<(u64, u64)>,
}

impl Walk<'_> {
    /// `depth` counts the folders since the root, or since the last link that was followed.
    fn descend(&mut self, relative: &Path, depth: usize) -> io::Result<()> {
        let folder = self.root.join(relative);
        let names = self.enter(&folder).map_err(at_path(&folder))?;
        // Python rewrites these on the host, where they would then clash with the next job's.
        for name in names.into_iter().filter(|name| name != Path::new("__pycache__")) {
            let path = folder.join(&name);
            let (kind, is_followed) = kind_of(&path, depth).map_err(at_path(&path))?;
            let (relative, is_folder) = (relative.join(name), kind == Kind::Folder);
            self.entries.push(FolderEntry { path: relative.clone().into(), kind });
            if self.entries.len() > MOST_ENTRIES {
                let cause = io::Error::other(format!("it holds more than {MOST_ENTRIES} files"));
                return Err(at_path(self.root)(cause));
            }
            if is_folder {
                self.descend(&relative, if is_followed { 0 } else { depth + 1 })?;
            }
        }
        self.ancestors.pop();
        Ok(())
    }

    fn enter(&mut self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let metadata = folder.metadata()?;
        if self.ancestors.contains(&(metadata.dev(), metadata.ino())) {
            return Err(io::Error::other("it is a link to a folder that holds it"));
        }
        if self.ancestors.len() > MOST_DEPTH {
            return Err(io::Error::other(format!("it is more than {MOST_DEPTH} folders deep")));
        }
        self.ancestors.push((metadata.dev(), metadata.ino()));
        let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().into()));
        let mut names = names.collect::<io::Result<Vec<PathBuf>>>()?;
        names.sort_unstable();
        Ok(names)
    }
}

/// What `path` becomes on a host, with its content yet to be hashed, and whether it is a link that
/// is followed.
fn kind_of(path: &Path, depth: usize) -> io::Result<(Kind, bool)> {
    let mut metadata = path.symlink_metadata()?;
    let is_link = metadata.is_symlink();
    if is_link {
        let target = fs::read_link(path)?;
        let is_system = || is_system_program(path) || is_system_library(path);
        if stays_within(&target, depth) || !path.exists() || (target.is_absolute() && is_system()) {
            return Ok((Kind::Link(target.into()), false));
        }
        metadata = path.metadata()?;
    }
    if metadata.is_dir() {
        return Ok((Kind::Folder, is_link));
    }
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file, a folder or a link"));
    }
    let content = ContentId { hash: [0; 32], length: 0 };
    Ok((Kind::File { content, mode: 0o400 | (metadata.mode() & 0o100) }, is_link))
}
