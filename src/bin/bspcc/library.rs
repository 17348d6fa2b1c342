//! Finds the header and the library: under the wrapper's prefix, or where cargo built it.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

const ARCHIVE: &str = "libsuperstep_c.a";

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

/// The static library.
pub fn archive() -> Result<PathBuf> {
    let own = own_folder()?;
    let places = [own.with_file_name("lib").join(ARCHIVE), own.join(ARCHIVE)];
    match places.into_iter().find(|place| place.is_file()) {
        Some(place) => Ok(place),
        None => bail!("cannot find {ARCHIVE}. {}", how_to_get_it(&own)),
    }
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
