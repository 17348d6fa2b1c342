//! Receiving one host's files, a few chunks ahead.

use std::collections::VecDeque;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;

use bytes::Bytes;
use tempfile::NamedTempFile;

use super::plan::Download;
use crate::agent_pool::AgentPool;
use crate::files::{ContentId, at_path};
use crate::wire::{CHUNK_SIZE, CHUNKS_AHEAD, ToAgent};

pub(super) struct Downloads {
    files: VecDeque<Download>,
    requests: Box<dyn Iterator<Item = ToAgent>>,
    unanswered: usize,
    /// The chunks of the first file that have come, and its copy so far.
    received: u64,
    copy: Option<io::Result<(NamedTempFile, blake3::Hasher)>>,
    pub problems: Vec<String>,
}

/// An empty file has one chunk, like any other that is short.
fn chunks(file: &Download) -> u64 {
    file.content.length.div_ceil(CHUNK_SIZE).max(1)
}

impl Downloads {
    pub fn new(files: Vec<Download>) -> Downloads {
        let counts = Vec::from_iter(files.iter().map(|file| (file.entry, chunks(file))));
        let requests = counts.into_iter().flat_map(|(entry, chunks)| {
            (0..chunks).map(move |chunk| ToAgent::SendResult { entry, offset: chunk * CHUNK_SIZE })
        });
        Downloads {
            files: files.into(),
            requests: Box::new(requests),
            unanswered: 0,
            received: 0,
            copy: None,
            problems: Vec::new(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.files.is_empty()
    }

    pub fn request(&mut self, pool: &AgentPool, host: usize) {
        for request in self.requests.by_ref().take(CHUNKS_AHEAD - self.unanswered) {
            pool.send(host, request);
            self.unanswered += 1;
        }
    }

    /// Takes the answer to the oldest request.
    pub fn take(&mut self, chunk: Result<Bytes, String>) {
        let Some(file) = self.files.front() else { return };
        self.unanswered -= 1;
        self.received += 1;
        let copy =
            self.copy.take().unwrap_or_else(|| create(file)).and_then(|(mut copy, mut hasher)| {
                let chunk = chunk.map_err(io::Error::other)?;
                hasher.update(&chunk);
                copy.write_all(&chunk).map(|()| (copy, hasher))
            });
        if self.received < chunks(file) {
            self.copy = Some(copy);
            return;
        }
        if let Err(error) = copy.and_then(|(copy, hasher)| complete(file, copy, &hasher)) {
            self.problems.push(at_path(&file.destination)(error).to_string());
        }
        self.files.pop_front();
        self.received = 0;
    }
}

fn create(file: &Download) -> io::Result<(NamedTempFile, blake3::Hasher)> {
    let folder = file.destination.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    let permissions = Permissions::from_mode(file.mode & 0o777);
    let copy = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    Ok((copy, blake3::Hasher::new()))
}

fn complete(file: &Download, copy: NamedTempFile, hasher: &blake3::Hasher) -> io::Result<()> {
    if ContentId::from(hasher) != file.content {
        return Err(io::Error::other("it changed while it was being copied"));
    }
    Ok(copy.into_temp_path().persist(&file.destination)?)
}
