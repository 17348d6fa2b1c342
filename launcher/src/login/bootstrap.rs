//! The launcher's side of `bootstrap.sh`: from a fresh login to a running agent.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::{AgentSource, LoginShared};
use crate::wire::{AGENT_MARKER, PROTOCOL_VERSION};

/// A login that prints more than this before the marker is not running our command.
const LONGEST_BANNER: u64 = 1 << 20;

/// The agent goes in pieces of these sizes. They grow while they take less than `QUICK_PIECE`, so that
/// a fast link makes few round trips and a slow one still shows progress.
const PIECES: (usize, usize) = (32 << 10, 256 << 10);
const QUICK_PIECE: Duration = Duration::from_millis(500);

const SEND: &str = "superstep-send";
const GOT: &str = "superstep-got";
const NO_CACHE: &str = "superstep-no-cache";

/// The script, on one line.
pub(super) fn script() -> String {
    let lines = include_str!("bootstrap.sh").lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect::<Vec<_>>().join(" ")
}

/// How a login failed.
#[derive(Debug)]
pub(super) enum LoginError {
    /// It ended before it ran our command.
    Refused,
    /// It did nothing for this long.
    Stalled(Duration),
    /// It printed more than [`LONGEST_BANNER`] without running our command.
    TooMuchOutput,
    /// The host has no folder that can hold and run the agent.
    NoCacheFolder,
    /// Writing the agent to the host failed.
    CopyFailed,
    /// Compressing the agent on this machine failed.
    AgentUnreadable(io::Error),
    /// The agent did not start on this system.
    AgentDidNotStart(String),
    /// The agent is of this other version.
    VersionMismatch(String),
}

/// One login, until its agent has announced itself.
pub(super) struct Bootstrap<'a, R, W> {
    pub reader: &'a mut R,
    pub writer: &'a mut W,
    pub shared: &'a LoginShared,
}

impl<R: AsyncBufRead + Unpin, W: AsyncWrite + Unpin> Bootstrap<'_, R, W> {
    /// Brings up the agent on another host. A `bare_shell` has yet to be given the script.
    pub async fn install(&mut self, bare_shell: bool) -> Result<(), LoginError> {
        let (source, host_timeout) = (&self.shared.agent, self.shared.host_timeout.as_millis());
        let header = match source {
            AgentSource::Copy(agent) => {
                format!("{} {} {host_timeout}\n\n", agent.content.name(), agent.content.length)
                    .into_bytes()
            }
            AgentSource::Installed(path) => {
                [format!("- 0 {host_timeout}\n").as_bytes(), path.as_os_str().as_bytes(), b"\n"]
                    .concat()
            }
        };
        // The header goes before the marker comes, to save a round trip. But a shell that reads its
        // script from stdin would swallow it.
        let script = format!("{{ {} }}\n", script()).into_bytes();
        let (before, after) = if bare_shell { (script, header) } else { (header, Vec::new()) };
        // If these fail, so will the reads, which give better errors.
        let _ = self.writer.write_all(&before).await;
        let system = self.find(&["superstep-login"]).await?.ok_or(LoginError::Refused)?.1;
        let _ = self.writer.write_all(&after).await;
        let mut without_room = LoginError::NoCacheFolder;
        loop {
            match (self.find(&[AGENT_MARKER, SEND, NO_CACHE]).await?, source) {
                (Some((AGENT_MARKER, version)), _) => return check_version(version),
                (Some((SEND, unpack)), AgentSource::Copy(agent)) => {
                    let bytes = match unpack.starts_with("gzip") {
                        true => agent.gzipped().await.map_err(LoginError::AgentUnreadable)?,
                        false => agent.plain.clone(),
                    };
                    self.send(&bytes).await?;
                    without_room = LoginError::CopyFailed;
                }
                (Some(_), _) => return Err(without_room),
                (None, _) => return Err(LoginError::AgentDidNotStart(system)),
            }
        }
    }

    /// Waits for an agent that was started directly.
    pub async fn await_agent(&mut self) -> Result<(), LoginError> {
        check_version(self.find(&[AGENT_MARKER]).await?.ok_or(LoginError::Refused)?.1)
    }

    /// How long one step may take. It exceeds ssh's connect timeout, whose message is more useful.
    fn step_timeout(&self) -> Duration {
        self.shared.host_timeout * 2 + Duration::from_secs(1)
    }

    /// Skips to a line that begins with one of `markers`, and returns which, and the rest of it.
    async fn find(
        &mut self,
        markers: &[&'static str],
    ) -> Result<Option<(&'static str, String)>, LoginError> {
        let limit = self.step_timeout();
        let mut reader = (&mut *self.reader).take(LONGEST_BANNER);
        let search = async {
            let mut line = Vec::new();
            while reader.read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
                let text = String::from_utf8_lossy(&line).into_owned();
                let rest = |marker: &&'static str| {
                    Some((*marker, text.strip_prefix(marker)?.trim().to_owned()))
                };
                if let Some(found) = markers.iter().find_map(rest) {
                    return Ok(Some(found));
                }
                line.clear();
            }
            if reader.limit() == 0 { Err(LoginError::TooMuchOutput) } else { Ok(None) }
        };
        timeout(limit, search).await.map_err(|_| LoginError::Stalled(limit))?
    }

    async fn send(&mut self, mut bytes: &[u8]) -> Result<(), LoginError> {
        self.shared.progress.inc_length(bytes.len() as u64);
        let mut size = PIECES.0;
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(size.min(bytes.len()));
            let began = Instant::now();
            self.write_piece(piece).await?;
            if !matches!(self.find(&[GOT, SEND, NO_CACHE]).await?, Some((GOT, _))) {
                return Err(LoginError::CopyFailed);
            }
            size = if began.elapsed() < QUICK_PIECE { size * 2 } else { size / 2 };
            (size, bytes) = (size.clamp(PIECES.0, PIECES.1), rest);
            self.shared.progress.inc(piece.len() as u64);
            self.shared.sent.update(|sent| sent + piece.len() as u64);
        }
        self.write_piece(&[]).await
    }

    async fn write_piece(&mut self, piece: &[u8]) -> Result<(), LoginError> {
        let bytes = [format!("{}\n", piece.len()).as_bytes(), piece].concat();
        let limit = self.step_timeout();
        let written = timeout(limit, self.writer.write_all(&bytes)).await;
        written.map_err(|_| LoginError::Stalled(limit))?.map_err(|_| LoginError::CopyFailed)
    }
}

fn check_version(version: String) -> Result<(), LoginError> {
    if version == PROTOCOL_VERSION { Ok(()) } else { Err(LoginError::VersionMismatch(version)) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_script_means_the_same_in_single_quotes_to_every_shell() {
        assert!(!super::script().contains(['\'', '\\', '!', '\n', '#']));
    }
}
