//! Getting the content of the staged files and folders onto this host.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::cache::FileCache;
use super::receiving::{Receiver, Wanted};
use crate::files::{ContentId, below, blocking};
use crate::wire::{FolderEntry, Input, Kind, Offer};

/// A path that was given to `--stage`.
pub(super) struct Tree {
    pub path: PathBuf,
    pub content: ContentId,
    /// The first is the path itself.
    pub items: Vec<Item>,
}

pub(super) struct Item {
    /// Relative to the tree's path.
    pub path: PathBuf,
    pub kind: Kind,
    /// Where this host has a file's content.
    pub source: PathBuf,
}

/// Fetches what is neither in the cache nor, as on a shared disk, in its place already.
pub(super) async fn obtain(
    inputs: &[Input],
    cache: &mut FileCache,
    receiver: &mut Receiver<'_>,
) -> io::Result<Vec<Tree>> {
    let folder = cache.inputs().await?;
    let listings = inputs.iter().filter(|input| input.is_folder).map(|input| Wanted {
        file: input.file,
        copy: folder.join(input.file.content.name()),
        mode: 0o400,
        original: input.path.clone().into(),
    });
    receiver.obtain(listings.collect()).await?;
    let inputs = inputs.to_vec();
    let surveying = blocking(move || {
        let mut survey = Survey { folder, wanted: Vec::new(), coming: HashSet::new() };
        let trees = inputs.iter().map(|input| survey.tree(input)).collect::<io::Result<_>>()?;
        Ok((trees, survey.wanted))
    });
    let (trees, wanted) = surveying.await?;
    receiver.fetch(wanted).await?;
    Ok(trees)
}

struct Survey {
    folder: PathBuf,
    wanted: Vec<Wanted>,
    /// The copies that are wanted already, for another file with the same content.
    coming: HashSet<PathBuf>,
}

impl Survey {
    fn tree(&mut self, input: &Input) -> io::Result<Tree> {
        let Offer { mut index, content } = input.file;
        let root = |kind| FolderEntry { path: Default::default(), kind };
        let mut entries = vec![root(Kind::File { content, mode: 0o500 })];
        if input.is_folder {
            let listing = self.folder.join(content.name());
            keep(&listing, 0o400);
            let listed: Vec<_> =
                postcard::from_bytes(&fs::read(listing)?).map_err(io::Error::other)?;
            entries = [root(Kind::Folder)].into_iter().chain(listed).collect();
            index += 1;
        }
        let mut tree = Tree { path: input.path.clone().into(), content, items: Vec::new() };
        for FolderEntry { path, kind } in entries {
            let mut source = PathBuf::new();
            if let Kind::File { content, mode } = kind {
                source = self.locate(Offer { index, content }, mode, below(&tree.path, &path))?;
                index += 1;
            }
            tree.items.push(Item { path: path.into(), kind, source });
        }
        Ok(tree)
    }

    fn locate(&mut self, file: Offer, mode: u32, original: PathBuf) -> io::Result<PathBuf> {
        // Links share their mode.
        let suffix = if mode & 0o100 == 0 { "" } else { ".x" };
        let copy = self.folder.join(file.content.name() + suffix);
        if self.coming.contains(&copy) {
            return Ok(copy);
        }
        if file.content.is_at(&copy) {
            keep(&copy, mode);
            return Ok(copy);
        }
        if file.content.is_at(&original) {
            return original.canonicalize();
        }
        self.coming.insert(copy.clone());
        self.wanted.push(Wanted { file, copy: copy.clone(), mode, original });
        Ok(copy)
    }
}

/// Undoes what a rank has done to the mode, and marks the copy as used.
fn keep(copy: &Path, mode: u32) {
    let _ = fs::set_permissions(copy, Permissions::from_mode(mode));
}
