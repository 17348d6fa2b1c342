//! From a file to its text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::{Error, Result};

/// Reads just enough for [`decode`] to refuse a file that is too long, or endless.
pub(crate) fn read(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::new(&path.display().to_string(), None, error))?;
    Ok(bytes)
}

/// UTF-8, or what a byte order mark says, with `\n` for every line ending.
pub(crate) fn decode(bytes: &[u8], origin: &str, limit: usize) -> Result<String> {
    if bytes.len() > limit {
        return Err(Error::new(origin, None, format!("larger than {} MiB", limit >> 20)));
    }
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
