//! Copies that may be long.

use std::cell::RefCell;
use std::future::poll_fn;
use std::task::Poll;

use superstep_runtime::Result;
use superstep_runtime::raw::{Copier, copy};

/// About as much as a socket's buffer holds at first, so that a link stays busy while this is copied.
const SLICE: usize = 128 << 10;

/// A copy for a rank that also sends or receives. It lets the links be served between its slices.
pub(crate) fn copy_between_messages<'a>(
    to: &'a mut [u8],
    from: &'a [u8],
) -> impl Future<Output = Result<()>> + Send {
    assert_eq!(to.len(), from.len());
    let mut slices = to.chunks_mut(SLICE).zip(from.chunks(SLICE));
    poll_fn(move |context| {
        if let Some((to, from)) = slices.next() {
            copy(to, from);
        }
        if slices.len() == 0 {
            return Poll::Ready(Ok(()));
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
}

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
