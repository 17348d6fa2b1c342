//! Reading the memory of another rank of the host.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::sys::read_process;

/// How the other ranks find this one's process. In another PID namespace its number names another
/// process, which they tell by a random word that only this one has.
#[repr(C)]
pub(super) struct ProcessCard {
    number: AtomicU64,
    word: AtomicU64,
    word_address: AtomicU64,
}

impl ProcessCard {
    /// For its owner, before it offers a loan.
    pub(super) fn fill_in(&self) {
        static WORD: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));
        self.number.store(std::process::id().into(), Relaxed);
        self.word.store(*WORD, Relaxed);
        self.word_address.store(std::ptr::from_ref(&*WORD).expose_provenance() as u64, Relaxed);
    }

    /// The owner's process number, if this process may read its memory by that.
    pub(super) fn verify(&self) -> Option<usize> {
        let (number, mut word) = (self.number.load(Relaxed) as usize, [0; 8]);
        read_process(number, self.word_address.load(Relaxed) as usize, &mut word).ok()?;
        (u64::from_ne_bytes(word) == self.word.load(Relaxed)).then_some(number)
    }
}
