//! Holding all of a rank's writes in real time, over any transport, to one rate.

use std::io::{self, IoSlice};
use std::sync::Arc;
use std::time::Instant;

use super::token_bucket::TokenBucket;
use super::waiter::Doorbell;
use super::{Event, Transport};
use crate::Pacing;
use crate::sys::{Alarm, above_stdio};

pub(crate) struct Pacer {
    started: Instant,
    bucket: Option<TokenBucket>,
    /// The peers whose writes wait for the bucket.
    throttled: Vec<usize>,
    alarm: Arc<Alarm>,
}

impl Pacer {
    pub(crate) fn new() -> io::Result<Pacer> {
        let alarm = Arc::new(above_stdio(Alarm::new)?);
        Ok(Pacer { started: Instant::now(), bucket: None, throttled: Vec::new(), alarm })
    }

    pub(super) fn pace(&mut self, pacing: &Pacing) {
        // Clocks are not aligned, so a random slot is as good as any.
        self.bucket =
            TokenBucket::new(pacing, self.started.elapsed(), getrandom::u32().unwrap_or(0));
    }

    #[inline]
    pub(super) fn is_active(&self) -> bool {
        self.bucket.is_some()
    }

    /// Writes as much of `bytes` as the rate allows now.
    pub(super) fn write(
        &mut self,
        transport: &mut dyn Transport,
        peer: usize,
        bytes: &[IoSlice<'_>],
    ) -> io::Result<usize> {
        let Some(bucket) = &mut self.bucket else { return transport.write(peer, bytes) };
        let wanted = bytes.iter().map(|slice| slice.len()).sum();
        let allowed = bucket.allowance(wanted, self.started.elapsed());
        let written =
            if allowed == 0 { 0 } else { transport.write(peer, &prefix(bytes, allowed))? };
        bucket.spend(written);
        if written == allowed && allowed < wanted {
            if self.throttled.is_empty() {
                self.alarm.set(bucket.delay(wanted - written))?;
            }
            self.throttled.push(peer);
        }
        Ok(written)
    }

    #[inline]
    pub(super) fn events(&mut self, into: &mut Vec<Event>) {
        if !self.throttled.is_empty() && self.alarm.take() {
            // The first to write takes all the tokens, so they take turns at being first.
            self.throttled.rotate_left(1);
            into.extend(self.throttled.drain(..).map(Event::Writable));
        }
    }

    pub(super) fn doorbell(&self) -> Doorbell {
        self.alarm.clone()
    }
}

fn prefix<'a>(bytes: &'a [IoSlice<'_>], mut length: usize) -> Vec<IoSlice<'a>> {
    let mut cut = |slice: &'a IoSlice<'_>| {
        let taken = slice.len().min(length);
        length -= taken;
        IoSlice::new(&slice[..taken])
    };
    bytes.iter().map(&mut cut).collect()
}
