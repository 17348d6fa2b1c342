//! Messages that are serde values.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::comm::Comm;
use super::transfer::{Message, Origin};
use crate::executor::tasks::is_in_task;
use crate::protocol::element::Element;
use crate::value::{Encoded, decode_repeated};
use crate::{Envelope, Error, Result};

/// The longest value that is received on the stack.
const SHORT: usize = 192;

impl Comm {
    /// A [`send`](Comm::send) of any serde value, for [`recv_value`](Comm::recv_value). The value is
    /// encoded at the call.
    ///
    /// ```
    /// # superstep_runtime::testing::simulated(2, async |team| {
    /// if team.rank() == 1 {
    ///     team.send_value(0, 7, &("primes", vec![2, 3, 5])).await?;
    /// } else {
    ///     let (envelope, (name, primes)) = team.recv_value::<(String, Vec<i32>)>(None, 7).await?;
    ///     assert_eq!((envelope.source, &*name, primes.len()), (1, "primes", 3));
    /// }
    /// # Ok(())
    /// # }).unwrap();
    /// ```
    ///
    /// # Cancel safety
    /// Dropping it part-way poisons the team.
    #[track_caller]
    #[inline]
    pub fn send_value<T: Serialize + ?Sized>(
        &self,
        to: usize,
        tag: u32,
        value: &T,
    ) -> impl Future<Output = Result<()>> + Send + use<'_, T> {
        let origin = Origin::here("send_value");
        let encoded = Encoded::new(value, !self.team.rank.roster.simulated)
            .map_err(|error| Error::Invalid(self.report(origin.name, origin.site, error)));
        async move {
            let encoded = encoded?;
            self.send_bytes(origin, to, tag, encoded.bytes(), false).of(Element::VALUE).await
        }
    }

    /// A [`recv`](Comm::recv) of what [`send_value`](Comm::send_value) has sent. `None` for `from` or
    /// `tag` means any. A message that is no `T` is used up, and gives [`Error::Mismatch`].
    ///
    /// # Cancel safety
    /// It can be dropped at any time, and loses nothing.
    #[track_caller]
    #[inline]
    pub fn recv_value<T: DeserializeOwned>(
        &self,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> impl Future<Output = Result<(Envelope, T)>> + Send {
        let (origin, from, tag) = (Origin::here("recv_value"), from.into(), tag.into());
        async move {
            let mut short = [0; SHORT];
            if let Some(envelope) = self.take_short(origin, from, tag, &mut short)? {
                return self.decode(origin, envelope, &short[..envelope.length]);
            }
            let Message { source, tag, element, bytes } =
                self.receive(origin, from, tag, None).await?;
            self.decode(origin, Envelope { source, tag, length: bytes.len(), element }, &bytes)
        }
    }

    /// Receives a message that is next in shared memory and fits, with no allocation.
    #[inline]
    fn take_short(
        &self,
        origin: Origin,
        from: Option<usize>,
        tag: Option<u32>,
        into: &mut [u8],
    ) -> Result<Option<Envelope>> {
        let (rank, pattern) = (&self.team.rank, self.pattern(origin, from, tag)?);
        let is_near = |peer| rank.segment.as_ref().is_some_and(|segment| segment.is_peer(peer));
        let address = pattern.exact().filter(|it| is_near(it.peer) && rank.observer().is_none());
        let Some((address, source)) = address.zip(from) else { return Ok(None) };
        let (call, may_wait, tag) = (self.call.as_deref(), !is_in_task(), address.tag);
        let taken = self.with_engine(|engine| engine.try_take(address, call, into, may_wait))?;
        Ok(taken.map(|(length, element)| Envelope { source, tag, length, element }))
    }

    #[inline]
    fn decode<T: DeserializeOwned>(
        &self,
        origin: Origin,
        envelope: Envelope,
        bytes: &[u8],
    ) -> Result<(Envelope, T)> {
        let Envelope { source, tag, element, .. } = envelope;
        let mismatch = |cause: &dyn std::fmt::Display| {
            let cause = format_args!("in a message from rank {source} with tag {tag}, {cause}");
            Error::Mismatch(self.report(origin.name, origin.site, cause))
        };
        if element.contradicts(Element::VALUE) {
            return Err(mismatch(&format_args!("there is a slice of {element}, and not a value")));
        }
        let value = decode_repeated(bytes).map_err(|error| mismatch(&error))?;
        Ok((envelope, value))
    }
}
