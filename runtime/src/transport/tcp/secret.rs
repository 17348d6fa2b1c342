//! The secret that admits a connection to a job.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// Known to a job's launcher, agents and ranks, and never sent between ranks.
#[derive(Clone, Serialize, Deserialize)]
pub struct Secret(String);

impl Secret {
    /// A fresh secret of 256 random bits.
    pub fn generate() -> io::Result<Secret> {
        let mut bits = [0; 32];
        getrandom::fill(&mut bits).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Secret(blake3::Hash::from_bytes(bits).to_string()))
    }

    /// The secret that `BSP_SECRET` spells.
    pub fn from_text(text: impl Into<String>) -> Secret {
        Secret(text.into())
    }

    pub(crate) fn text(&self) -> &str {
        &self.0
    }

    pub(crate) fn key(&self) -> [u8; 32] {
        self.key_for("superstep handshake")
    }

    /// A key that says nothing of those for other purposes.
    pub fn key_for(&self, purpose: &str) -> [u8; 32] {
        blake3::derive_key(purpose, self.0.as_bytes())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
