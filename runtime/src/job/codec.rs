//! Control frames: a big-endian 32-bit length, then that many bytes of postcard.

use std::io::{self, ErrorKind};
use std::marker::PhantomData;

use bytes::{Buf, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::codec::{Decoder, Encoder};

/// The longest control frame.
pub const MAX_FRAME: usize = 16 << 20;

/// Reads frames of `In` and writes frames of `Out`.
pub struct Codec<In, Out>(PhantomData<fn(Out) -> In>);

impl<In, Out> Default for Codec<In, Out> {
    fn default() -> Self {
        Codec(PhantomData)
    }
}

impl<In: DeserializeOwned, Out> Decoder for Codec<In, Out> {
    type Item = In;
    type Error = io::Error;

    // The buffer grows with the bytes that arrive, never with the length that they announce.
    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<In>> {
        let Some((length, rest)) = buffer.split_first_chunk() else { return Ok(None) };
        let length = bounded(u32::from_be_bytes(*length) as usize)?;
        let Some(body) = rest.get(..length) else { return Ok(None) };
        let frame = postcard::from_bytes(body).map_err(malformed)?;
        buffer.advance(4 + length);
        Ok(Some(frame))
    }
}

impl<In, Out: Serialize> Encoder<Out> for Codec<In, Out> {
    type Error = io::Error;

    fn encode(&mut self, frame: Out, buffer: &mut BytesMut) -> io::Result<()> {
        buffer.extend_from_slice(&encode(&frame)?);
        Ok(())
    }
}

pub(crate) fn encode(frame: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = postcard::to_extend(frame, vec![0; 4]).map_err(malformed)?;
    let length = bounded(bytes.len() - 4)? as u32;
    bytes[..4].copy_from_slice(&length.to_be_bytes());
    Ok(bytes)
}

fn bounded(length: usize) -> io::Result<usize> {
    if length > MAX_FRAME {
        let cause = format!("a control frame of {length} bytes passes the limit of {MAX_FRAME}");
        return Err(io::Error::new(ErrorKind::InvalidData, cause));
    }
    Ok(length)
}

fn malformed(error: postcard::Error) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("a control frame is malformed: {error}"))
}
