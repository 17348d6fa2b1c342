//! One word by which a writer lends the bytes of a message, and a reader pulls them, with no lock.
//!
//! The writer can take them back at any time, also from a reader that is stopped or dead. A pull
//! counts only if the loan has lasted to its end.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::primitives::AtomicU64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// There is no loan, or it has been taken back.
    None,
    Offered,
    Claimed,
    Pulled,
    /// The kernel does not let the reader pull.
    Refused,
}

impl Stage {
    pub(super) fn is_open(self) -> bool {
        matches!(self, Stage::Offered | Stage::Claimed)
    }
}

#[repr(C)]
pub(super) struct Loan {
    /// The message's id, above a byte for the stage.
    pub(super) word: AtomicU64,
    pub(super) address: AtomicU64,
}

fn word(id: u32, stage: Stage) -> u64 {
    u64::from(id) << 8 | stage as u64
}

impl Loan {
    /// For the writer, once its last loan has ended.
    pub(super) fn offer(&self, id: u32, address: u64) {
        self.address.store(address, Relaxed);
        self.word.store(word(id, Stage::Offered), Release);
    }

    pub(super) fn stage(&self) -> Stage {
        let stages = [Stage::Offered, Stage::Claimed, Stage::Pulled, Stage::Refused];
        let found = self.word.load(Acquire) as u8;
        stages.into_iter().find(|&stage| stage as u8 == found).unwrap_or(Stage::None)
    }

    /// Takes the loan back unless the reader has claimed it, and says whether it has.
    pub(super) fn withdraw(&self, id: u32) -> bool {
        self.advance(id, Stage::Offered, Stage::None)
    }

    /// Takes it back in any stage. Says whether it had been pulled.
    pub(super) fn recall(&self, id: u32) -> bool {
        self.word.swap(word(id, Stage::None), AcqRel) == word(id, Stage::Pulled)
    }

    pub(super) fn is_offered(&self, id: u32) -> bool {
        self.word.load(Relaxed) == word(id, Stage::Offered)
    }

    /// For the reader: the address of message `id`, if that is on offer.
    pub(super) fn claim(&self, id: u32) -> Option<u64> {
        self.advance(id, Stage::Offered, Stage::Claimed).then(|| self.address.load(Relaxed))
    }

    /// Ends a claim in `stage`. False if the loan has been recalled, so that the bytes may be wrong.
    pub(super) fn finish(&self, id: u32, stage: Stage) -> bool {
        self.advance(id, Stage::Claimed, stage)
    }

    fn advance(&self, id: u32, from: Stage, to: Stage) -> bool {
        self.word.compare_exchange(word(id, from), word(id, to), AcqRel, Relaxed).is_ok()
    }
}
