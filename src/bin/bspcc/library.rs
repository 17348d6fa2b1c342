//! Finds the header and the library: under the wrapper's prefix, or where cargo built it.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

const ARCHIVE: &str = "libsuperstep_c.a";
/// It holds all of that one, and MPI.
const MPI_ARCHIVE: &str = "libsuperstep_mpi.a";
/// Below the prefix, apart from any other MPI's files.
const MPI_HOME: &str = "lib/superstep";

/// The source that this wrapper was built from. `cargo install` keeps it, too.
const SOURCE: &str = env!("CARGO_MANIFEST_DIR");

/// The folder of `bsp.h`.
pub fn headers() -> Result<PathBuf> {
    let own = own_folder()?;
    let prefix = own.parent().unwrap_or(&own);
    // Without our library beside it, a `bsp.h` under the prefix is another BSPlib's.
    let installed = prefix.join("lib").join(ARCHIVE).is_file().then(|| prefix.join("include"));
    let checkouts = prefix.parent().into_iter().chain([Path::new(SOURCE)]);
    let mut places = installed.into_iter().chain(checkouts.map(|root| root.join("capi/include")));
    match places.find(|place| place.join("bsp.h").is_file()) {
        Some(place) => Ok(place),
        None => bail!("cannot find bsp.h. {}", how_to_get_it(&own)),
    }
}

/// The folder of `mpi.h`.
pub fn mpi_headers() -> Result<PathBuf> {
    let own = own_folder()?;
    let prefix = own.parent().unwrap_or(&own);
    let checkouts = prefix.parent().into_iter().chain([Path::new(SOURCE)]);
    let mut places =
        [prefix.join(MPI_HOME)].into_iter().chain(checkouts.map(|root| root.join("mpi")));
    match places.find(|place| place.join("include/mpi.h").is_file()) {
        Some(place) => Ok(place.join("include")),
        None => bail!("cannot find mpi.h. {}", how_to_get_it(&own)),
    }
}

/// The static library with BSPlib alone.
pub fn archive() -> Result<PathBuf> {
    find_archive(ARCHIVE)
}

/// The static library with BSPlib and MPI.
pub fn mpi_archive() -> Result<PathBuf> {
    find_archive(MPI_ARCHIVE)
}

fn find_archive(name: &str) -> Result<PathBuf> {
    let own = own_folder()?;
    let places = [own.with_file_name("lib").join(name), own.join(name)];
    match places.into_iter().find(|place| place.is_file()) {
        Some(place) => Ok(place),
        None => bail!("cannot find {name}. {}", how_to_get_it(&own)),
    }
}

/// The folder of the shared library, if that is installed.
pub fn shared_library_folder() -> Result<Option<PathBuf>> {
    let folder = own_folder()?.with_file_name(MPI_HOME).join("lib");
    Ok(folder.join("libmpi.so").is_file().then_some(folder))
}

fn own_folder() -> Result<PathBuf> {
    let mut path = env::current_exe().context("cannot find its own executable")?;
    path.pop();
    Ok(path)
}

fn how_to_get_it(own: &Path) -> String {
    let Some(prefix) = own.parent().filter(|_| own.ends_with("bin")) else {
        return "Build it, in Superstep's source, with\n    cargo build --release --workspace"
            .into();
    };
    let quote = |path: &Path| {
        let text = path.to_string_lossy();
        shlex::try_quote(&text).unwrap_or_default().into_owned()
    };
    let script = Path::new(SOURCE).join("install");
    let (place, script) = if script.is_file() {
        ("", quote(&script))
    } else {
        (", in Superstep's source,", "./install".into())
    };
    let prefix = quote(prefix);
    format!("`cargo install` leaves out the C library. Add it{place} with\n    {script} {prefix}")
}
