//! Asking the launcher for files, and writing them to the cache as their chunks arrive.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;

use bytes::Bytes;
use tokio::sync::mpsc;

use super::LauncherChannel;
use super::relay::Relay;
use crate::files::{ContentId, at_path, blocking};
use crate::staging::parcel::{runs, unpack};
use crate::wire::{CHUNK_SIZE, CHUNKS_AHEAD, FromAgent, Offer, Parcel, ToAgent};

/// A file that this host needs in its cache.
pub(super) struct Wanted {
    pub file: Offer,
    pub copy: PathBuf,
    pub mode: u32,
    /// What messages call it.
    pub original: PathBuf,
}

pub(super) struct Receiver<'a> {
    pub launcher: &'a mut LauncherChannel,
    relay: Option<Relay>,
}

impl Receiver<'_> {
    pub fn new(launcher: &mut LauncherChannel) -> Receiver<'_> {
        Receiver { launcher, relay: None }
    }

    /// Gets those of `files` that the cache lacks, or has in a damaged state.
    pub async fn obtain(&mut self, mut files: Vec<Wanted>) -> io::Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let lacking = blocking(move || {
            files.retain(|wanted| !wanted.file.content.is_at(&wanted.copy));
            Ok(files)
        });
        self.fetch(lacking.await?).await
    }

    /// Gets all of `files`. Even if one cannot be written, the chunks are passed on to other hosts.
    pub async fn fetch(&mut self, files: Vec<Wanted>) -> io::Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let mut files = BTreeMap::from_iter(files.into_iter().map(|it| (it.file.index, it)));
        self.launcher.send(FromAgent::Want(runs(&Vec::from_iter(files.keys().copied()))));
        let mut outcome = Ok(());
        loop {
            match self.launcher.recv().await? {
                ToAgent::OpenRelay { secret, host, hosts, network } => {
                    // Without a port, the login carries everything.
                    self.relay = Relay::open(&secret, host, hosts, &network).ok();
                    let addresses = self.relay.as_ref().map(Relay::addresses).unwrap_or_default();
                    self.launcher.send(FromAgent::Listening(addresses));
                }
                ToAgent::Receive(parcel) => {
                    let indices = parcel.files.iter().cloned().flatten();
                    let own = indices.map(|index| files.remove(&index)).collect::<Option<_>>();
                    let written =
                        self.take(&parcel, own.ok_or(io::ErrorKind::InvalidData)?).await?;
                    outcome = outcome.and(written);
                    self.launcher.send(FromAgent::Received);
                }
                ToAgent::Delivered => return outcome,
                _ => {}
            }
        }
    }

    /// The outer error is the launcher's, and the inner one the disk's.
    async fn take(&mut self, parcel: &Parcel, files: Vec<Wanted>) -> io::Result<io::Result<()>> {
        let length: u64 = files.iter().map(|wanted| wanted.file.content.length).sum();
        let count = length.div_ceil(CHUNK_SIZE);
        let (to_disk, chunks) = mpsc::channel(CHUNKS_AHEAD);
        let writing = tokio::task::spawn_blocking(move || store(&files, chunks));
        if let Some(relay) = &mut self.relay {
            relay.connect(parcel).await;
        }
        let mut requested = 0;
        for number in 0..count {
            let relayed = match &mut self.relay {
                Some(relay) => relay.receive(parcel, number).await,
                None => None,
            };
            let (chunk, sealed) = match relayed {
                Some((chunk, sealed)) => (chunk, Some(sealed)),
                None => {
                    let ahead = count.min(number + CHUNKS_AHEAD as u64);
                    for next in std::mem::replace(&mut requested, ahead).max(number)..ahead {
                        self.launcher.send(FromAgent::SendChunk(next));
                    }
                    (self.chunk_from_login().await?, None)
                }
            };
            if let Some(relay) = &mut self.relay {
                relay.pass_on(parcel, number, &chunk, sealed).await;
            }
            // The writer has hung up if it has failed, and says why at the end.
            let _ = to_disk.send(chunk).await;
        }
        drop(to_disk);
        Ok(writing.await?)
    }

    async fn chunk_from_login(&mut self) -> io::Result<Bytes> {
        loop {
            if let ToAgent::Chunk(chunk) = self.launcher.recv().await? {
                return Ok(chunk);
            }
        }
    }
}

fn store(files: &[Wanted], mut chunks: mpsc::Receiver<Bytes>) -> io::Result<()> {
    let mut rest = Bytes::new();
    let mut next = |most: u64| {
        if rest.is_empty() {
            rest = unpack(chunks.blocking_recv().ok_or(io::ErrorKind::UnexpectedEof)?)?;
        }
        Ok(rest.split_to(most.min(rest.len() as u64) as usize))
    };
    files.iter().try_for_each(|file| write(file, &mut next).map_err(at_path(&file.original)))
}

/// `next` gives up to so many more of the file's bytes.
fn write(wanted: &Wanted, next: &mut impl FnMut(u64) -> io::Result<Bytes>) -> io::Result<()> {
    let (content, folder) = (wanted.file.content, wanted.copy.parent().unwrap_or(&wanted.copy));
    let first = if content.length == 0 { Bytes::new() } else { next(content.length)? };
    let mut hasher = blake3::Hasher::new();
    // For a small file, a temporary name would double the work. Whoever finds this one half written
    // takes it for damaged.
    if ContentId::from(&*hasher.update(&first)) == content
        && let Ok(mut copy) =
            File::options().write(true).create_new(true).mode(wanted.mode).open(&wanted.copy)
    {
        return copy.write_all(&first).inspect_err(|_| _ = fs::remove_file(&wanted.copy));
    }
    let mut copy = tempfile::Builder::new().prefix("part.").tempfile_in(folder)?;
    copy.as_file_mut().write_all(&first)?;
    while hasher.count() < content.length {
        let bytes = next(content.length - hasher.count())?;
        hasher.update(&bytes);
        copy.as_file_mut().write_all(&bytes)?;
    }
    if ContentId::from(&hasher) != content {
        return Err(io::Error::other("it changed while it was being copied"));
    }
    copy.as_file().set_permissions(Permissions::from_mode(wanted.mode))?;
    // Hosts that share a home race here. The first wins: replacing a program that another host
    // already runs from NFS would crash it. Only a damaged copy is replaced.
    match copy.into_temp_path().persist_noclobber(&wanted.copy) {
        Err(lost) if !content.is_at(&wanted.copy) => Ok(lost.path.persist(&wanted.copy)?),
        _ => Ok(()),
    }
}
