//! Running several transfers at once.

use std::future::poll_fn;
use std::pin::{Pin, pin};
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
    async move {
        // While only one runs at a time, as is usual for short messages, nothing is allocated.
        let mut oldest = pin!(None::<I::Item>);
        let mut others: Vec<Pin<Box<I::Item>>> = Vec::new();
        // The allocation of a future that has ended, which the next one takes over.
        let mut spare: Option<Pin<Box<I::Item>>> = None;
        let run = poll_fn(|cx| {
            let mut index = 0;
            loop {
                if oldest.is_none() && others.is_empty() {
                    oldest.set(waiting.next());
                    if oldest.is_none() {
                        return Poll::Ready(Ok(()));
                    }
                }
                if let Some(future) = oldest.as_mut().as_pin_mut()
                    && future.poll(cx)?.is_ready()
                {
                    oldest.set(None);
                    continue;
                }
                while oldest.is_some() || !others.is_empty() {
                    if index == others.len() {
                        let has_room = index + usize::from(oldest.is_some()) < window;
                        let Some(next) = has_room.then(|| waiting.next()).flatten() else {
                            return Poll::Pending;
                        };
                        others.push(match spare.take() {
                            Some(mut slot) => {
                                slot.set(next);
                                slot
                            }
                            None => Box::pin(next),
                        });
                    }
                    match others[index].as_mut().poll(cx)? {
                        Poll::Ready(()) => spare = Some(others.remove(index)),
                        Poll::Pending => index += 1,
                    }
                }
            }
        });
        run.await
    }
}
