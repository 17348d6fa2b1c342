//! One broadcast, timed and checked.

use std::time::Duration;

use superstep::Result;
use superstep::prelude::*;

/// Enough to open the connections that a long broadcast uses, and to let the library measure.
const WARM_UP: usize = 1 << 20;

/// Simulated seconds from a barrier to the common start: longer than a barrier on any real network.
const START_DELAY: f64 = 10.0;

pub struct Timing {
    /// From a common start until the last rank has it all.
    pub seconds: f64,
    /// How many ranks ended with wrong bytes.
    pub wrong: u64,
}

/// The buffer of one rank.
pub struct TimedBcast {
    root: usize,
    data: Vec<u8>,
}

impl TimedBcast {
    pub async fn new(comm: &Comm, name: &str, root: usize, bytes: usize) -> Result<TimedBcast> {
        let mut data = Vec::new();
        data.try_reserve_exact(bytes)
            .map_err(|_| comm.invalid(format!("no memory for {bytes} bytes")))?;
        data.resize(bytes, 0);
        comm.using(name).bcast(root, &mut data[..bytes.min(WARM_UP)]).await?;
        if comm.rank() == root {
            for (to, word) in data.chunks_mut(8).zip(words()) {
                to.copy_from_slice(&word[..to.len()]);
            }
        }
        Ok(TimedBcast { root, data })
    }

    pub async fn run(&mut self, comm: &Comm, algorithm: &Algorithm) -> Result<Timing> {
        start_together(comm).await?;
        let start = comm.time();
        comm.using(algorithm).bcast(self.root, &mut self.data).await?;
        let mut seconds = [comm.time() - start];
        // Checking comes after this, so that it takes no core from a rank that is still being timed.
        comm.allreduce(&mut seconds, Max).await?;
        let mut wrong = [u64::from(!self.is_right())];
        comm.allreduce(&mut wrong, Sum).await?;
        Ok(Timing { seconds: seconds[0], wrong: wrong[0] })
    }

    /// Clears the receivers' buffers for another run.
    pub fn clear(&mut self, comm: &Comm) {
        if comm.rank() != self.root {
            self.data.fill(0);
        }
    }

    fn is_right(&self) -> bool {
        let (whole, rest) = self.data.as_chunks::<8>();
        let mut words = words();
        whole.iter().zip(&mut words).all(|(found, word)| *found == word)
            && words.next().is_some_and(|word| word.starts_with(rest))
    }
}

/// No byte is zero and no stretch repeats, so a chunk that is missing or misplaced shows.
fn words() -> impl Iterator<Item = [u8; 8]> {
    (1u64..).map(|n| (n.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 0x0101_0101_0101_0101).to_le_bytes())
}

/// A barrier. Simulated ranks, which have one clock, go on to wait for the same instant.
pub async fn start_together(comm: &Comm) -> Result<()> {
    let mut latest = [comm.time()];
    comm.allreduce(&mut latest, Max).await?;
    let wait = latest[0] + START_DELAY - comm.time();
    comm.compute(Duration::from_secs_f64(wait.max(0.0))).await;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_wrong_byte_is_noticed() {
        let data: Vec<u8> = words().flatten().take(21).collect();
        assert!(TimedBcast { root: 0, data: data.clone() }.is_right());
        for at in 0..data.len() {
            let mut data = data.clone();
            data[at] = 0;
            assert!(!TimedBcast { root: 0, data }.is_right());
        }
    }
}
