//! Putting Superstep's MPI library under a program that was built for MPICH.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use tempfile::TempDir;

use super::cache::FileCache;
use super::preparation::{Runnable, prepend};
use super::receiving::{Receiver, Wanted};
use crate::mpi::{LIBRARY_NAMES, find_library};
use crate::wire::MpiLibrary;

/// Gives the folder in which the library has each of its names, which must last as long as the ranks.
pub(super) async fn substitute(
    library: &MpiLibrary,
    program: &mut Runnable,
    cache: Option<&mut FileCache>,
    receiver: &mut Receiver<'_>,
) -> io::Result<TempDir> {
    let original = PathBuf::from(&library.path);
    let path = match library.file.zip(cache) {
        Some((file, cache)) => {
            let copy = cache.entry(file.content, LIBRARY_NAMES[0].as_ref())?;
            receiver
                .obtain(vec![Wanted { file, copy: copy.clone(), mode: 0o500, original }])
                .await?;
            copy
        }
        None if original.is_file() => original,
        None => find_library().ok_or_else(|| {
            io::Error::other(format!(
                "{}: it is not there, and --no-stage forbids it",
                original.display()
            ))
        })?,
    };
    // The loader splits its lists at spaces and colons.
    let is_plain =
        |folder: &PathBuf| !folder.as_os_str().as_bytes().iter().any(|byte| b" :;".contains(byte));
    let places = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()];
    let make = |place| tempfile::Builder::new().prefix("superstep-mpi-").tempdir_in(place).ok();
    let folder = places.into_iter().filter(is_plain).find_map(make);
    let folder = folder
        .ok_or_else(|| io::Error::other("the MPI library: no temporary folder can be written"))?;
    for name in LIBRARY_NAMES {
        symlink(std::path::absolute(&path)?, folder.path().join(name))?;
    }
    let environment = &mut program.environment;
    prepend(environment, "LD_LIBRARY_PATH".as_ref(), [folder.path().into()]);
    // A program's own search path outranks that one, and conda's leads to MPICH. A tool that the
    // user preloads must come first, to stand between the program and the library.
    append(environment, "LD_PRELOAD", folder.path().join(LIBRARY_NAMES[0]).into());
    // AddressSanitizer would refuse to run after a preloaded library.
    append(environment, "ASAN_OPTIONS", "verify_asan_link_order=0".into());
    Ok(folder)
}

/// Adds `item` to the list in the variable `name`.
fn append(environment: &mut Vec<(OsString, OsString)>, name: &str, item: OsString) {
    let known = environment.iter().rfind(|it| it.0 == name).map(|it| it.1.clone());
    let known = known.or_else(|| std::env::var_os(name)).filter(|list| !list.is_empty());
    let items = Vec::from_iter(known.into_iter().chain([item]));
    environment.push((name.into(), items.join(":".as_ref())));
}
