//! Making the staged inputs appear at their paths, for as long as the job runs.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind::AlreadyExists};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf, absolute};

use super::cache::is_full;
use super::claims::{Claim, Claims, Placed, Record};
use super::inputs::{Item, Tree};
use crate::files::{Stamp, at_path, below};
use crate::wire::Kind;

/// Where a hard link is impossible, a file up to this size is copied, so that a script or a program
/// finds the files beside it. A longer one gets a symbolic link.
const LONGEST_COPY: u64 = 16 << 20;

/// Another running job has staged something else there.
const CLASH: io::ErrorKind = io::ErrorKind::ResourceBusy;

/// Places `trees` in the working directory. If that fails for the directory's sake and the job may
/// have an `own_directory`, it moves there, and this returns its description. It blocks.
pub(super) fn place(
    trees: &[Tree],
    cache: &Path,
    own_directory: Option<&str>,
) -> io::Result<(Claim, Option<String>)> {
    let mut claims = Claims::open(cache)?;
    let here = std::env::current_dir()?;
    let error = match place_in(trees, &here, cache, &mut claims) {
        Ok(claim) => return Ok((claim, None)),
        Err(error) => error,
    };
    let is_unwritable =
        matches!(error.kind(), io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied);
    let Some(name) = own_directory else { return Err(error) };
    let (directory, description) = if error.kind() == CLASH {
        let why = "since another job has staged other files in the home directory";
        (here.join(name), format!("~/{name}, {why}"))
    } else if is_full(&error) || is_unwritable {
        let directory = cache.join(name);
        let description =
            format!("{}, since the home directory cannot be written", directory.display());
        (directory, description)
    } else {
        return Err(error);
    };
    let claim = place_in(trees, &directory, cache, &mut claims)?;
    std::env::set_current_dir(&directory)?;
    Ok((claim, Some(description)))
}

/// Leaves nothing behind if it fails.
fn place_in(
    trees: &[Tree],
    directory: &Path,
    cache: &Path,
    claims: &mut Claims,
) -> io::Result<Claim> {
    let held = Vec::from_iter(claims.held.iter().filter(|held| held.is_on_this_host()));
    let mut placer = Placer {
        cache,
        held_folders: held.iter().flat_map(|held| &held.folders).map(PathBuf::as_path).collect(),
        held,
        claim: claims.begin()?,
        linked: HashSet::new(),
    };
    let placing = trees.iter().try_for_each(|tree| placer.place(tree, directory));
    let claim = placer.claim;
    placing.map(|()| claim).inspect_err(|_| _ = claims.refresh())
}

struct Placer<'a> {
    cache: &'a Path,
    held: Vec<&'a Placed>,
    held_folders: HashSet<&'a Path>,
    claim: Claim,
    /// The cached files that this job has a hard link to.
    linked: HashSet<&'a Path>,
}

impl<'a> Placer<'a> {
    fn place(&mut self, tree: &'a Tree, directory: &Path) -> io::Result<()> {
        let root = self.make_parents(&tree.path, directory).map_err(at_path(&tree.path))?;
        self.claim.add(Record::Root(root.clone().into(), tree.content))?;
        if self.share(&root, tree)? {
            return Ok(());
        }
        let mut roots = self.held.iter().flat_map(|held| &held.roots);
        if roots.any(|(other, _)| root.starts_with(other) || other.starts_with(&root)) {
            let cause = "another running job has staged something else there: \
                wait for it, or start this one from another directory";
            return Err(at_path(&tree.path)(io::Error::new(CLASH, cause)));
        }
        tree.items.iter().try_for_each(|item| {
            let made = self.make(item, &below(&root, &item.path));
            made.map_err(|error| at_path(&below(&tree.path, &item.path))(error))
        })
    }

    /// Returns the one spelling of `path` by which two jobs' paths can be compared.
    fn make_parents(&mut self, path: &Path, directory: &Path) -> io::Result<PathBuf> {
        let wanted = absolute(directory.join(path))?;
        let parents = Vec::from_iter(wanted.ancestors().skip(1).chain([directory]));
        parents.iter().rev().try_for_each(|parent| self.make_folder(parent))?;
        match (wanted.parent(), wanted.file_name()) {
            (Some(parent), Some(name)) => Ok(parent.canonicalize()?.join(name)),
            _ => wanted.canonicalize(),
        }
    }

    /// Claims the files of a running job that has staged the same, unless its ranks have changed one.
    fn share(&mut self, root: &Path, tree: &Tree) -> io::Result<bool> {
        let own = (root.to_owned(), tree.content);
        let Some(same) = self.held.iter().find(|held| held.roots.contains(&own)) else {
            return Ok(false);
        };
        let files = || same.files.iter().filter(|(path, _)| path.starts_with(root));
        if !files().all(|(path, stamp)| Stamp::at(path) == Some(*stamp)) {
            return Ok(false);
        }
        for folder in same.folders.iter().filter(|folder| folder.starts_with(root)) {
            self.claim.add(Record::Folder(folder.into()))?;
        }
        files().try_for_each(|(path, stamp)| self.claim.add(Record::File(path.into(), *stamp)))?;
        Ok(true)
    }

    fn make_folder(&mut self, path: &Path) -> io::Result<()> {
        let is_made = match path.is_dir() {
            true => false,
            false => fs::create_dir(path).map(|()| true).or_else(|error| match path.is_dir() {
                true => Ok(false),
                false => Err(in_the_way(error)),
            })?,
        };
        if is_made || self.held_folders.contains(path) {
            self.claim.add(Record::Folder(path.into()))?;
        }
        Ok(())
    }

    fn make(&mut self, item: &'a Item, path: &Path) -> io::Result<()> {
        let made = match &item.kind {
            Kind::Folder => return self.make_folder(path),
            Kind::File { .. } if item.source == path => return Ok(()),
            Kind::File { content, .. } => self.make_file(&item.source, content.length, path),
            Kind::Link(target) => symlink(target, path),
        };
        let Err(error) = made else {
            let stamp = Stamp::of(&path.symlink_metadata()?);
            return self.claim.add(Record::File(path.into(), stamp));
        };
        let target = fs::read_link(path).ok();
        // Earlier releases left such links behind.
        if target.as_ref().is_some_and(|target| target.starts_with(self.cache)) {
            fs::remove_file(path)?;
            return self.make(item, path);
        }
        match &item.kind {
            Kind::File { content, .. } if content.is_at(path) => Ok(()),
            Kind::Link(wanted) if target == Some(wanted.into()) => Ok(()),
            _ if path.symlink_metadata().is_ok() => Err(in_the_way(AlreadyExists.into())),
            _ => Err(error),
        }
    }

    /// The file appears whole or not at all: another host may share this folder, but not the cache.
    fn make_file(&mut self, source: &'a Path, length: u64, path: &Path) -> io::Result<()> {
        // Root can write to any file, and must not change another by that: a file of the host's own,
        // or one that only happens to have the same content.
        let may_link = source.starts_with(self.cache) && length > 0 && self.linked.insert(source);
        if may_link && fs::hard_link(source, path).is_ok() {
            return Ok(());
        }
        if path.symlink_metadata().is_ok() {
            return Err(AlreadyExists.into());
        }
        if length > LONGEST_COPY {
            return symlink(source, path);
        }
        let copy = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?.into_temp_path();
        fs::copy(source, &copy)?;
        Ok(copy.persist_noclobber(path)?)
    }
}

fn in_the_way(error: io::Error) -> io::Error {
    match error.kind() {
        AlreadyExists => io::Error::other("the host has a different file there: move it away"),
        _ => error,
    }
}
