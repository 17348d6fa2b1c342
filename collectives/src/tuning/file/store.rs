//! Reading and saving the file, so that neither a kill nor a second saver loses an entry.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Contents, line_of, merge};

/// Room for some 20,000 entries. The whole file travels to every rank.
const LARGEST: usize = 4 << 20;

/// What it means that a tuning file does not exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    /// It has no entries yet.
    IsEmpty,
    /// Its name is wrong.
    IsAnError,
}

/// Reads and checks a tuning file.
pub fn read_file(path: &Path, missing: Missing) -> Result<Contents, String> {
    match File::open(path) {
        Ok(file) => Contents::parse(&text_of(&file, path)?, &path.display().to_string()),
        Err(error) if error.kind() == io::ErrorKind::NotFound && missing == Missing::IsEmpty => {
            Ok(Contents::default())
        }
        Err(error) => Err(cannot("read", path, error)),
    }
}

/// Finds the errors of [`save_file`], without creating or changing the file.
pub fn check_savable(path: &Path) -> Result<(), String> {
    let real_path = fs::canonicalize(path).unwrap_or_else(|_| Path::new(".").join(path));
    let folder = real_path.parent().filter(|folder| folder.is_dir());
    let folder = folder.ok_or_else(|| cannot("save", path, "its folder does not exist"))?;
    if real_path.exists() {
        open_to_save(path).map_err(|error| cannot("save", path, error))?;
    }
    tempfile::tempfile_in(folder).map_err(|error| cannot("save", path, error))?;
    read_file(path, Missing::IsEmpty).map(drop)
}

/// Merges `found`, and what the file lacks of `loaded`, into the file, which need not exist.
/// A damaged or newer file is left untouched.
pub fn save_file(path: &Path, found: &Contents, loaded: &Contents) -> Result<(), String> {
    let (locked, real_path) = lock(path).map_err(|error| cannot("save", path, error))?;
    let before = text_of(&locked, path)?;
    let after = merge::merge(&before, &path.display().to_string(), found, loaded)?;
    if after.len() > LARGEST {
        return Err(cannot("save", path, "it would grow past 4 MiB"));
    }
    if after != before {
        replace(&locked, &real_path, &after).map_err(|error| cannot("save", path, error))?;
    }
    Ok(())
}

fn cannot(verb: &str, path: &Path, cause: impl std::fmt::Display) -> String {
    format!("cannot {verb} the tuning file {}: {cause}", path.display())
}

fn text_of(file: &File, path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    (file.take(LARGEST as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| cannot("read", path, error))?;
    if bytes.len() > LARGEST {
        return Err(cannot("read", path, "it is larger than 4 MiB"));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
        None => Ok(text.into_owned()),
        Some(offset) => {
            let line = line_of(text.as_bytes(), offset);
            Err(format!("{}:{line}: this is not UTF-8, which TOML requires", path.display()))
        }
    }
}

fn open_to_save(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).append(true).create(true).open(path)?;
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

/// Locks the file that `path` leads to. Saving replaces that file, so a lock that was waited for
/// may turn out to be on one that is gone.
fn lock(path: &Path) -> io::Result<(File, PathBuf)> {
    loop {
        let file = open_to_save(path)?;
        let locked = file.metadata()?;
        file.lock()?;
        let real_path = fs::canonicalize(path)?;
        let current = fs::metadata(&real_path)?;
        if (current.dev(), current.ino()) == (locked.dev(), locked.ino()) {
            return Ok((file, real_path));
        }
    }
}

fn replace(old: &File, path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().expect("a file's real path has a folder");
    let mut new = tempfile::Builder::new().prefix(".tuning").tempfile_in(folder)?;
    new.write_all(text.as_bytes())?;
    new.as_file().set_permissions(old.metadata()?.permissions())?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    File::open(folder)?.sync_all()
}
