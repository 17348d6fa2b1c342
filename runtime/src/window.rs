//! Running several transfers at once.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use crate::Result;

/// Runs `futures`, starting them in order and at most `window` at a time, until all have ended or
/// one has failed.
///
/// They all share the caller's waker, so a deadlock among them is still found. Every wake polls
/// each one that is running, so keep the window to some hundreds.
pub fn join_window<I>(window: usize, futures: I) -> impl Future<Output = Result<()>> + Send
where
    I: IntoIterator<IntoIter: Send, Item: Future<Output = Result<()>> + Send>,
{
    let mut waiting = futures.into_iter().fuse();
    let mut running: Vec<Pin<Box<I::Item>>> = Vec::new();
    // The allocation of a future that has ended, which the next one takes over.
    let mut spare: Option<Pin<Box<I::Item>>> = None;
    poll_fn(move |cx| {
        let mut index = 0;
        loop {
            if index == running.len() {
                let Some(next) = (index < window.max(1)).then(|| waiting.next()).flatten() else {
                    break;
                };
                running.push(match spare.take() {
                    Some(mut slot) => {
                        slot.set(next);
                        slot
                    }
                    None => Box::pin(next),
                });
            }
            match running[index].as_mut().poll(cx)? {
                Poll::Ready(()) => spare = Some(running.remove(index)),
                Poll::Pending => index += 1,
            }
        }
        if running.is_empty() { Poll::Ready(Ok(())) } else { Poll::Pending }
    })
}
