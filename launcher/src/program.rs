//! Finding the program that the user named.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

/// Looks in the working directory, beside this executable, then on PATH. Returns an absolute path.
pub(crate) fn find(name: &OsStr) -> Result<PathBuf, String> {
    let mut places = vec![PathBuf::from(name)];
    let is_path = name.as_encoded_bytes().contains(&b'/');
    if !is_path {
        if let Ok(own) = std::env::current_exe() {
            places.push(own.with_file_name(name));
        }
        let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        places.extend(std::env::split_paths(&path).map(|folder| folder.join(name)));
    }
    let name = name.display();
    if let Some(found) = places.iter().find(|place| is_executable(place)) {
        return std::path::absolute(found).map_err(|error| format!("cannot run {name}: {error}"));
    }
    Err(match places.iter().find(|place| place.is_file()) {
        Some(file) => format!(
            "cannot run {}: it lacks execute permission (chmod +x), or its file system is mounted noexec",
            file.display()
        ),
        None if places[0].is_dir() => format!("cannot run {name}: it is a directory"),
        None if is_path => format!("cannot find the program {name}"),
        None => format!(
            "cannot find the program {name} in the working directory, beside bsprun or on PATH"
        ),
    })
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}
