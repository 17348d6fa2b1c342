//! Queues of serde values. What a rank sends to one queue of one rank is encoded as a batch, which
//! the engine carries as one message.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::engine::Supersteps;
use super::messages::Cursor;
use crate::team::transfer::Origin;
use crate::value::BatchEncoder;

/// The bytes at which a batch goes to the engine before the sync, so that little is held twice.
const BATCH_SIZE: usize = 64 << 10;

#[derive(Default)]
pub(super) struct ValueQueues {
    /// The first `by_destination.len()` are this superstep's. The others are kept for their memory.
    batches: Vec<OpenBatch>,
    /// For a rank and a queue, the index of their batch.
    by_destination: FxHashMap<(usize, u32), usize>,
    /// The queue and the place of each batch that the last sync delivered, sorted by queue.
    delivered: Vec<(u32, Cursor)>,
}

struct OpenBatch {
    to: usize,
    queue: u32,
    /// The call that began it.
    origin: Origin,
    encoder: BatchEncoder,
}

impl OpenBatch {
    fn flush(&mut self, engine: &mut Supersteps, origin: Origin) {
        if self.encoder.is_empty() {
            return;
        }
        let batch = self.encoder.finish();
        engine.enqueue_from(origin, self.to, self.queue, &[&batch]);
        if batch.len() < 2 * BATCH_SIZE {
            self.encoder.reuse(batch);
        }
    }
}

impl ValueQueues {
    #[inline]
    pub(super) fn push<T: Serialize>(
        &mut self,
        engine: &mut Supersteps,
        origin: Origin,
        (to, queue): (usize, u32),
        message: &T,
    ) {
        if to >= engine.size() {
            return engine.refuse(origin, engine.no_such_rank(to));
        }
        let index = match self.by_destination.get(&(to, queue)) {
            Some(&index) => index,
            None => self.open(origin, to, queue),
        };
        let batch = &mut self.batches[index];
        match batch.encoder.push(message) {
            Ok(()) if batch.encoder.len() >= BATCH_SIZE => batch.flush(engine, origin),
            Ok(()) => {}
            Err(error) => engine.refuse(origin, error),
        }
    }

    fn open(&mut self, origin: Origin, to: usize, queue: u32) -> usize {
        let index = self.by_destination.len();
        self.by_destination.insert((to, queue), index);
        match self.batches.get_mut(index) {
            Some(old) => {
                *old = OpenBatch { to, queue, origin, encoder: std::mem::take(&mut old.encoder) }
            }
            None => {
                self.batches.push(OpenBatch { to, queue, origin, encoder: BatchEncoder::default() })
            }
        }
        index
    }

    /// Gives the engine all that has been pushed.
    #[inline]
    pub(super) fn before_sync(&mut self, engine: &mut Supersteps) {
        self.delivered.clear();
        if !self.by_destination.is_empty() {
            self.flush_batches(engine);
        }
    }

    fn flush_batches(&mut self, engine: &mut Supersteps) {
        let used = self.by_destination.len();
        self.batches.truncate(used);
        for batch in &mut self.batches {
            batch.flush(engine, batch.origin);
        }
        self.by_destination.clear();
        self.by_destination.shrink_to(2 * used);
    }

    /// Indexes what has arrived, so that reading one queue does not walk over all.
    #[inline]
    pub(super) fn after_sync(&mut self, engine: &Supersteps) {
        if engine.inbox.0.is_empty() {
            return;
        }
        let (mut before, mut cursor) = (Cursor::default(), Cursor::default());
        while let Some((_, queue, _)) = engine.next_message(&mut cursor) {
            self.delivered.push((queue, before));
            before = cursor;
        }
        // The sort is stable, and so keeps the order of sources and of sending.
        self.delivered.sort_by_key(|&(queue, _)| queue);
    }

    /// The batches that the last sync delivered to `queue`, each with its source.
    pub(super) fn delivered<'a>(
        &'a self,
        engine: &'a Supersteps,
        queue: u32,
    ) -> impl Iterator<Item = (usize, &'a [u8])> {
        let first = self.delivered.partition_point(|&(other, _)| other < queue);
        let places = self.delivered[first..].iter().take_while(move |&&(other, _)| other == queue);
        places.filter_map(|&(_, mut cursor)| {
            engine.next_message(&mut cursor).map(|(source, _, batch)| (source, batch))
        })
    }
}
