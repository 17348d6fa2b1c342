//! Copies that may be long.

use std::cell::RefCell;

use superstep_runtime::raw::{Copier, copy};

pub(crate) trait CopyFrom {
    /// As `copy_from_slice`, but quick at any alignment.
    fn copy_from(&mut self, bytes: &[u8]);

    /// The same into a publication, which other cores will read.
    fn copy_for_readers(&mut self, bytes: &[u8]);
}

impl CopyFrom for [u8] {
    #[inline]
    fn copy_from(&mut self, bytes: &[u8]) {
        copy(self, bytes);
    }

    #[inline]
    fn copy_for_readers(&mut self, bytes: &[u8]) {
        thread_local! {
            /// What it learns is about the core on which this thread runs.
            static COPIER: RefCell<Copier> = const { RefCell::new(Copier::new()) };
        }
        if bytes.len() < Copier::STREAMING_FROM {
            return copy(self, bytes);
        }
        COPIER.with_borrow_mut(|copier| copier.copy(self, bytes));
    }
}
