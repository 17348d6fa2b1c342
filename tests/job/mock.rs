//! The handshake, written again from its description, for peers that the product would never be.

use std::io::{Read, Write};
use std::net::TcpStream;

pub const PROTOCOL: u32 = 6;
pub const HELLO: usize = 40;
/// The name under which control connections are taken.
pub const CONTROL_SERVER: u32 = u32::MAX;

pub fn hello(protocol: u32, from: u32, to: u32) -> Vec<u8> {
    let build = [cfg!(target_endian = "big").into(), usize::BITS as u8, 0, 0];
    let words = [protocol.to_be_bytes(), build, from.to_be_bytes(), to.to_be_bytes()];
    [b"SUPERSTP", words.as_flattened(), &[7; 16]].concat()
}

/// Answers a rank's call as its job's control server would in `protocol`. Returns the rank's protocol.
pub fn answer(stream: &mut TcpStream, secret: &str, protocol: u32) -> u32 {
    let mut call = [0; HELLO];
    stream.read_exact(&mut call).unwrap();
    let word = |at: usize| u32::from_be_bytes(*call[at..].first_chunk().unwrap());
    let answer = hello(protocol, CONTROL_SERVER, word(16));
    stream.write_all(&[&answer[..], &proof(secret, 1, &call, &answer)].concat()).unwrap();
    word(8)
}

/// Calls a control server as `rank` would, and waits until it has been let in.
pub fn call(stream: &mut TcpStream, secret: &str, rank: u32) {
    let proof = begin_call(stream, secret, rank);
    stream.write_all(&proof).unwrap();
    stream.read_exact(&mut [0]).unwrap();
}

/// Exchanges hellos with a control server, and returns the proof that it then expects.
pub fn begin_call(stream: &mut TcpStream, secret: &str, rank: u32) -> [u8; 32] {
    let (call, mut answer) = (hello(PROTOCOL, rank, CONTROL_SERVER), [0; HELLO + 32]);
    stream.write_all(&call).unwrap();
    stream.read_exact(&mut answer).unwrap();
    proof(secret, 0, &call, &answer[..HELLO])
}

fn proof(secret: &str, role: u8, call: &[u8], answer: &[u8]) -> [u8; 32] {
    let key = blake3::derive_key("superstep handshake", secret.as_bytes());
    blake3::keyed_hash(&key, &[&[role], call, answer].concat()).into()
}
