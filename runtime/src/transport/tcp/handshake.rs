//! The first bytes of every connection: each side proves that it knows the job's secret.
//!
//! ```text
//! caller                          answerer
//!   hello            ─────────▶
//!                    ◀─────────   hello, proof
//!   proof            ─────────▶
//! ```
//!
//! A proof is the keyed BLAKE3 hash of the prover's role and both hellos, each of which holds a
//! fresh nonce. This layout is the same in every protocol version, so that two builds can always
//! tell each other that they differ. All sizes are fixed: nothing is allocated for an unknown peer.

use std::{fmt, io};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::secret::Secret;

/// Raised with every change to the frames between ranks or to the control protocol.
const PROTOCOL: u32 = 6;
const MAGIC: &[u8; 8] = b"SUPERSTP";
const HELLO: usize = 40;
const PROOF: usize = blake3::OUT_LEN;

/// The name of whoever takes control connections, where a rank's name is its number.
pub(crate) const CONTROL_SERVER: usize = u32::MAX as usize;

/// What two processes must have in common to exchange raw bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Build {
    protocol: u32,
    big_endian: bool,
    word_bits: u8,
}

impl Build {
    const OURS: Build = Build {
        protocol: PROTOCOL,
        big_endian: cfg!(target_endian = "big"),
        word_bits: usize::BITS as u8,
    };

    /// Control frames are portable, so a control server needs only the same protocol.
    fn is_compatible(self, other: Build, answerer: usize) -> bool {
        self == other || (answerer == CONTROL_SERVER && self.protocol == other.protocol)
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = if self.big_endian { "big" } else { "little" };
        write!(f, "protocol {} ({}-bit, {order}-endian)", self.protocol, self.word_bits)
    }
}

/// Why a handshake failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum HandshakeError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("something other than Superstep answers")]
    NotSuperstep,
    #[error("what answers has another job's secret")]
    WrongSecret,
    #[error("another process of this job answers")]
    WrongRank,
    #[error("this build speaks {ours} and the other {theirs}; build both from one version")]
    OtherBuild { ours: Build, theirs: Build },
}

/// Who one end of a connection is.
#[derive(Clone, Copy)]
pub(crate) struct Identity {
    key: [u8; 32],
    build: Build,
    pub(crate) name: usize,
}

#[derive(Clone, Copy)]
enum Role {
    Caller = 0,
    Answerer = 1,
}

/// Magic (8), protocol (4), byte order, word size, two spare bytes, from (4), to (4), nonce (16).
struct Hello([u8; HELLO]);

impl Hello {
    fn new(identity: &Identity, to: usize) -> io::Result<Hello> {
        let mut bytes = [0; HELLO];
        bytes[..8].copy_from_slice(MAGIC);
        bytes[8..12].copy_from_slice(&identity.build.protocol.to_be_bytes());
        bytes[12] = identity.build.big_endian.into();
        bytes[13] = identity.build.word_bits;
        bytes[16..20].copy_from_slice(&(identity.name as u32).to_be_bytes());
        bytes[20..24].copy_from_slice(&(to as u32).to_be_bytes());
        getrandom::fill(&mut bytes[24..]).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Hello(bytes))
    }

    async fn read(stream: &mut (impl AsyncRead + Unpin)) -> Result<Hello, HandshakeError> {
        let mut bytes = [0; HELLO];
        stream.read_exact(&mut bytes).await?;
        if bytes.starts_with(MAGIC) { Ok(Hello(bytes)) } else { Err(HandshakeError::NotSuperstep) }
    }

    fn word(&self, at: usize) -> u32 {
        u32::from_be_bytes(std::array::from_fn(|byte| self.0[at + byte]))
    }

    fn build(&self) -> Build {
        Build { protocol: self.word(8), big_endian: self.0[12] != 0, word_bits: self.0[13] }
    }

    fn sender(&self) -> usize {
        self.word(16) as usize
    }

    fn addressee(&self) -> usize {
        self.word(20) as usize
    }
}

/// A caller's proof, which it sends only on the connection that it settles for.
pub(crate) struct Proof([u8; PROOF]);

impl Proof {
    pub(crate) async fn send(self, stream: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        stream.write_all(&self.0).await
    }
}

impl Identity {
    pub(crate) fn new(secret: &Secret, name: usize) -> Identity {
        Identity { key: secret.key(), build: Build::OURS, name }
    }

    /// A hash of `data` for one `purpose`, which only a process with this secret and build can make.
    pub(crate) fn sign(&self, purpose: &str, data: &[u8]) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new_keyed(&self.key);
        hasher.update(format!("{purpose}, {}\n", self.build).as_bytes()).update(data).finalize()
    }

    /// Makes sure that `expected` is at the other end.
    pub(crate) async fn call(
        &self,
        stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
        expected: usize,
    ) -> Result<Proof, HandshakeError> {
        let call = Hello::new(self, expected)?;
        stream.write_all(&call.0).await?;
        let answer = Hello::read(stream).await?;
        check_proof(stream, self.proof(Role::Answerer, &call, &answer)).await?;
        if answer.sender() != expected {
            return Err(HandshakeError::WrongRank);
        }
        self.check_build(&answer, expected)?;
        Ok(Proof(*self.proof(Role::Caller, &call, &answer).as_bytes()))
    }

    /// Returns the caller's name, once it has proved itself.
    pub(crate) async fn answer(
        &self,
        stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    ) -> Result<usize, HandshakeError> {
        let call = Hello::read(stream).await?;
        let answer = Hello::new(self, call.sender())?;
        let mut reply = [0; HELLO + PROOF];
        reply[..HELLO].copy_from_slice(&answer.0);
        reply[HELLO..].copy_from_slice(self.proof(Role::Answerer, &call, &answer).as_bytes());
        stream.write_all(&reply).await?;
        check_proof(stream, self.proof(Role::Caller, &call, &answer)).await?;
        if call.addressee() != self.name {
            return Err(HandshakeError::WrongRank);
        }
        self.check_build(&call, self.name)?;
        Ok(call.sender())
    }

    fn proof(&self, role: Role, call: &Hello, answer: &Hello) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new_keyed(&self.key);
        hasher.update(&[role as u8]).update(&call.0).update(&answer.0).finalize()
    }

    fn check_build(&self, other: &Hello, answerer: usize) -> Result<(), HandshakeError> {
        let (ours, theirs) = (self.build, other.build());
        if ours.is_compatible(theirs, answerer) {
            Ok(())
        } else {
            Err(HandshakeError::OtherBuild { ours, theirs })
        }
    }
}

async fn check_proof(
    stream: &mut (impl AsyncRead + Unpin),
    expected: blake3::Hash,
) -> Result<(), HandshakeError> {
    let mut proof = [0; PROOF];
    stream.read_exact(&mut proof).await?;
    // `Hash` compares in constant time.
    if expected == proof { Ok(()) } else { Err(HandshakeError::WrongSecret) }
}
