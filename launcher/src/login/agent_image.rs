//! The copy of `bsprun` that other hosts get.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use flate2::read::GzEncoder;
use tokio::sync::OnceCell;

use crate::executable::Elf;
use crate::files::{ContentId, at_path, blocking};
use crate::staging::parcel::COMPRESSION;

/// Where other hosts get their agent.
pub(crate) enum AgentSource {
    Copy(AgentImage),
    /// They have it at this path, or on their PATH.
    Installed(PathBuf),
}

pub(crate) struct AgentImage {
    pub content: ContentId,
    pub plain: Bytes,
    /// Made when the first host asks for it.
    gzipped: OnceCell<Bytes>,
}

impl AgentImage {
    /// Leaves out the symbols, which are a quarter of the file. It blocks.
    pub fn read(path: &Path) -> io::Result<AgentImage> {
        let length = Elf::read(path).map_or(u64::MAX, |elf| elf.loaded_length);
        let mut plain = Vec::new();
        let read = |file: File| {
            plain.reserve(file.metadata()?.len().min(length) as usize);
            file.take(length).read_to_end(&mut plain)
        };
        File::open(path).and_then(read).map_err(at_path(path))?;
        let content = ContentId::from(&*blake3::Hasher::new().update(&plain));
        Ok(AgentImage { content, plain: plain.into(), gzipped: OnceCell::new() })
    }

    pub async fn gzipped(&self) -> io::Result<Bytes> {
        let plain = self.plain.clone();
        let compress = move || {
            let mut gzipped = Vec::new();
            GzEncoder::new(&plain[..], COMPRESSION).read_to_end(&mut gzipped)?;
            Ok(gzipped.into())
        };
        self.gzipped.get_or_try_init(|| blocking(compress)).await.cloned()
    }
}
