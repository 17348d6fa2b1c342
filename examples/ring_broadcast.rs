//! A broadcast round a ring, by chunks: `ring_broadcast CHUNK`.

use superstep::prelude::*;
use superstep::{Error, Result};

const BYTES: usize = 10_000_000;

/// Passes rank 0's `data` from each rank to the next.
async fn broadcast(comm: &Comm, data: &mut [u8], chunk: usize) -> Result<()> {
    for piece in data.chunks_mut(chunk) {
        if comm.rank() != 0 {
            comm.recv_into(comm.previous(), 0, piece).await?;
        }
        if comm.next() != 0 {
            comm.send(comm.next(), 0, piece).await?;
        }
    }
    Ok(())
}

/// Broadcasts, checks the bytes, and returns when this rank had them.
pub async fn timed(comm: &Comm, chunk: usize) -> Result<f64> {
    let message = b"superstep".repeat(BYTES / 9 + 1)[..BYTES].to_vec();
    let mut data = if comm.rank() == 0 { message.clone() } else { vec![0; BYTES] };
    broadcast(comm, &mut data, chunk).await?;
    let seconds = comm.time();
    assert!(data == message, "rank {} has the wrong bytes", comm.rank());
    Ok(seconds)
}

fn main() -> Result<()> {
    let chunk = std::env::args().nth(1).and_then(|text| text.parse().ok());
    let chunk = chunk.filter(|&bytes| bytes > 0).ok_or(Error::other("give a chunk, in bytes"))?;
    superstep::run(async |bsp| {
        let seconds = timed(bsp, chunk).await?;
        if bsp.next() == 0 {
            println!("{:.2} ms", seconds * 1e3);
        }
        Ok(())
    })
}
