//! What the `pull` algorithms are written with. They offer long messages to all their receivers at
//! once, so that each can have the kernel copy its own out of the sender's memory.

use futures_util::future::try_join3;
use superstep_runtime::{Result, raw};

use super::{Context, chunks_of, copy_unless_in_place, join_all};

impl Context<'_> {
    /// Sends each `outgoing` block to its rank, and receives each `incoming` one, a chunk at a time.
    /// This rank copies its `own` first, by when the others have made their offers too.
    pub async fn offer_and_pull<'b>(
        &self,
        outgoing: impl Iterator<Item = (usize, &'b [u8])> + Send,
        incoming: impl Iterator<Item = (usize, &'b mut [u8])> + Send,
        (destination, own): (&mut [u8], &[u8]),
    ) -> Result<()> {
        raw::allow_lasting_loans(self.comm);
        let sends = join_all(outgoing.map(|(to, block)| self.send_chunks(to, block)));
        let receives = join_all(incoming.map(|(from, block)| self.receive_chunks(from, block)));
        let copy = async {
            copy_unless_in_place(destination, own);
            Ok(())
        };
        try_join3(sends, copy, receives).await.map(drop)
    }

    /// For a rank that has nothing else to do in the call. With a core of its own, it just waits.
    pub fn offer_alone<'b>(
        &'b self,
        to: usize,
        block: &'b [u8],
    ) -> impl Future<Output = Result<()>> + Send {
        if self.layout.ranks_per_core() > 1.0 {
            raw::allow_lasting_loans(self.comm);
        }
        self.send_chunks(to, block)
    }

    async fn send_chunks(&self, to: usize, block: &[u8]) -> Result<()> {
        for (tag, chunk) in chunks_of(block.len(), self.chunk) {
            self.comm.send(to, tag, &block[chunk]).await?;
        }
        Ok(())
    }

    pub async fn receive_chunks(&self, from: usize, block: &mut [u8]) -> Result<()> {
        for (tag, chunk) in chunks_of(block.len(), self.chunk) {
            self.comm.recv_into(from, tag, &mut block[chunk]).await?;
        }
        Ok(())
    }
}
