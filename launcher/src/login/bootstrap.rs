//! The launcher's side of `bootstrap.sh`: from a fresh login to a running agent.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use indicatif::ProgressBar;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use crate::staging::StagedFile;
use crate::wire::{AGENT_MARKER, CHUNK_SIZE, PROTOCOL_VERSION};

/// A login that prints more than this before the marker is not running our command.
const LONGEST_BANNER: u64 = 1 << 20;

/// The script, on one line.
pub(super) fn script() -> String {
    let lines = include_str!("bootstrap.sh").lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect::<Vec<_>>().join(" ")
}

/// Where other hosts get their agent.
pub(crate) enum AgentSource {
    Copy(StagedFile),
    /// They have it at this path, or on their PATH.
    Installed(PathBuf),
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
    /// Reading the agent's file on this machine failed.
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
    pub host_timeout: Duration,
}

impl<R: AsyncBufRead + Unpin, W: AsyncWrite + Unpin> Bootstrap<'_, R, W> {
    /// Brings up the agent on another host.
    pub async fn install(
        &mut self,
        source: &AgentSource,
        progress: &ProgressBar,
    ) -> Result<(), LoginError> {
        // Sent before the marker comes, to save a round trip.
        let host_timeout = self.host_timeout.as_millis();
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
        // If this fails, so will the read, which gives a better error.
        let _ = self.writer.write_all(&header).await;
        let system = self.find(&["superstep-login"]).await?.ok_or(LoginError::Refused)?.1;
        loop {
            match (
                self.find(&[AGENT_MARKER, "superstep-send", "superstep-no-cache"]).await?,
                source,
            ) {
                (Some((AGENT_MARKER, version)), _) => return check_version(version),
                (Some(("superstep-send", _)), AgentSource::Copy(agent)) => {
                    self.send(agent, progress).await?
                }
                (Some(_), _) => return Err(LoginError::NoCacheFolder),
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
        self.host_timeout * 2 + Duration::from_secs(1)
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

    async fn send(&mut self, agent: &StagedFile, progress: &ProgressBar) -> Result<(), LoginError> {
        let limit = self.step_timeout();
        progress.inc_length(agent.content.length);
        for offset in (0..agent.content.length).step_by(CHUNK_SIZE as usize) {
            let chunk = agent.chunk(offset).map_err(LoginError::AgentUnreadable)?;
            let written = timeout(limit, self.writer.write_all(&chunk)).await;
            written.map_err(|_| LoginError::Stalled(limit))?.map_err(|_| LoginError::CopyFailed)?;
            progress.inc(chunk.len() as u64);
        }
        Ok(())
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
