//! The launcher's side of `bootstrap.sh`: from a fresh login to a running agent.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use indicatif::ProgressBar;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use crate::luggage::Parcel;
use crate::wire::{AGENT_MARKER, DIALECT, PIECE};

/// A login that prints more than this before the marker is not running our command.
const LONGEST_BANNER: u64 = 1 << 20;

/// The script, on one line.
pub(super) fn script() -> String {
    let lines = include_str!("bootstrap.sh").lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect::<Vec<_>>().join(" ")
}

/// Where other hosts get their agent.
pub(crate) enum AgentSource {
    Copy(Parcel),
    /// They have it at this path, or on their PATH.
    Installed(PathBuf),
}

/// How a login failed.
#[derive(Debug)]
pub(super) enum Stumble {
    /// It ended before it ran our command.
    Refused,
    /// It did nothing for this long.
    Stalled(Duration),
    Babbling,
    /// The host has no folder that can hold and run the agent.
    Homeless,
    Uncopied,
    Unreadable(io::Error),
    /// The agent did not start on this system.
    Unrunnable(String),
    /// The agent is of this other version.
    Foreign(String),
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
    ) -> Result<(), Stumble> {
        // Sent before the marker comes, to save a round trip.
        let patience = self.host_timeout.as_millis();
        let header = match source {
            AgentSource::Copy(agent) => {
                format!("{} {} {patience}\n\n", agent.content.name(), agent.content.length)
                    .into_bytes()
            }
            AgentSource::Installed(path) => {
                [format!("- 0 {patience}\n").as_bytes(), path.as_os_str().as_bytes(), b"\n"]
                    .concat()
            }
        };
        // If this fails, so will the read, which knows more.
        let _ = self.writer.write_all(&header).await;
        let system = self.find(&["superstep-login"]).await?.ok_or(Stumble::Refused)?.1;
        loop {
            match (
                self.find(&[AGENT_MARKER, "superstep-send", "superstep-homeless"]).await?,
                source,
            ) {
                (Some((AGENT_MARKER, dialect)), _) => return agree(dialect),
                (Some(("superstep-send", _)), AgentSource::Copy(agent)) => {
                    self.send(agent, progress).await?
                }
                (Some(_), _) => return Err(Stumble::Homeless),
                (None, _) => return Err(Stumble::Unrunnable(system)),
            }
        }
    }

    /// Waits for an agent that was started directly.
    pub async fn greet(&mut self) -> Result<(), Stumble> {
        agree(self.find(&[AGENT_MARKER]).await?.ok_or(Stumble::Refused)?.1)
    }

    /// Logging in takes more than a heartbeat, and ssh's own timeout, which says more, goes first.
    fn patience(&self) -> Duration {
        self.host_timeout * 2 + Duration::from_secs(1)
    }

    /// Skips to a line that begins with one of `markers`, and returns which, and the rest of it.
    async fn find(
        &mut self,
        markers: &[&'static str],
    ) -> Result<Option<(&'static str, String)>, Stumble> {
        let patience = self.patience();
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
            if reader.limit() == 0 { Err(Stumble::Babbling) } else { Ok(None) }
        };
        timeout(patience, search).await.map_err(|_| Stumble::Stalled(patience))?
    }

    async fn send(&mut self, agent: &Parcel, progress: &ProgressBar) -> Result<(), Stumble> {
        let patience = self.patience();
        progress.inc_length(agent.content.length);
        for offset in (0..agent.content.length).step_by(PIECE as usize) {
            let piece = agent.piece(offset).map_err(Stumble::Unreadable)?;
            let written = timeout(patience, self.writer.write_all(&piece)).await;
            written.map_err(|_| Stumble::Stalled(patience))?.map_err(|_| Stumble::Uncopied)?;
            progress.inc(piece.len() as u64);
        }
        Ok(())
    }
}

fn agree(dialect: String) -> Result<(), Stumble> {
    if dialect == DIALECT { Ok(()) } else { Err(Stumble::Foreign(dialect)) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_script_means_the_same_in_single_quotes_to_every_shell() {
        assert!(!super::script().contains(['\'', '\\', '!', '\n', '#']));
    }
}
