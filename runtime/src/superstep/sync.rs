//! Ending a superstep, and ending the last one.

use std::future::poll_fn;
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;

use super::agreement::AgreedValue;
use super::areas::Extents;
use super::engine::Supersteps;
use super::plan::SyncPlan;
use super::routing::{Block, Exchanged, Router, malformed};
use super::send_buffers::UncheckedAccess;
use super::shared::meet_if_all_empty;
use super::{remote_memory, volume};
use crate::common::digest::Digest;
use crate::common::sorting;
use crate::protocol::calls::FINISH;
use crate::team::transfer::Origin;
use crate::{Call, Comm, Error, Result, Signature};

impl Supersteps {
    /// Ends the superstep. All ranks must give the same `signature`, and the same `agreed` values,
    /// each of which has a name for the error if they do not.
    ///
    /// # Cancel safety
    /// Dropping it poisons the team.
    #[track_caller]
    pub fn sync_as<'a>(
        &'a mut self,
        signature: Signature,
        agreed: &'a [(&'static str, u64)],
    ) -> impl Future<Output = Result<()>> + Send + use<'a> {
        let (origin, call) = self.begin_sync(signature);
        async move {
            let result = self.end_superstep(origin, &call, agreed).await;
            call.finish(result)
        }
    }

    /// Takes the sync's place in the order of the team's calls, and notes the caller's line.
    #[track_caller]
    pub(super) fn begin_sync(&self, signature: Signature) -> (Origin, Call) {
        let line = Location::caller();
        let signature = if self.team.rank.checks_syncs {
            signature.detail(Digest::default().text(line.file()).number(line.line().into()).value())
        } else {
            signature
        };
        (Origin::here(signature.operation), self.begin(signature))
    }

    /// Ends this team's supersteps with a barrier that delivers nothing. `signature` must be that of
    /// no sync. On the team that joined, it also ends this rank's part in the job.
    #[track_caller]
    pub fn finish_as(
        self,
        signature: Signature,
    ) -> impl Future<Output = Result<()>> + Send + use<> {
        // The last barrier begins here, where the caller's line is known.
        let (origin, call) = (Origin::here(signature.operation), self.begin(signature));
        self.leave(origin, call)
    }

    /// The same for a program that has returned.
    pub(super) fn finish_on_return(self) -> impl Future<Output = Result<()>> + Send + use<> {
        let call = self.begin_at(Signature::new(FINISH), None);
        self.leave(Origin::here(FINISH), call)
    }

    async fn leave(mut self, origin: Origin, call: Call) -> Result<()> {
        let (rank, is_world) = (self.team.rank.clone(), self.channel().team == 0);
        let ended = async {
            self.enter(origin, &call)?;
            if is_world {
                poll_fn(|cx| rank.tasks.poll_all_finished(cx.waker())).await;
            }
            router(&mut self.router, &call).exchange(&call, &[], 0, &[]).await?;
            if let Some(segment) = rank.segment.as_ref().filter(|_| is_world) {
                rank.engine().report_unread_publications(segment, call.channel());
            }
            Ok(())
        };
        let ended = ended.await;
        let ended = call.finish(ended);
        if is_world { rank.leave(ended).await } else { ended }
    }

    #[inline]
    fn enter(&mut self, origin: Origin, call: &Comm) -> Result<()> {
        call.profile_superstep(std::iter::empty);
        if let Some(error) = self.first_error.take() {
            return Err(call.team.rank.raise(error));
        }
        call.check_poison(origin.name, origin.site)?;
        if std::mem::replace(&mut self.is_syncing, true) {
            return Err(Error::Poisoned(call.report(
                origin.name,
                origin.site,
                "the team is poisoned, since its last sync did not end",
            )));
        }
        // A team of one sends nothing, and would never hear that the job has failed.
        if call.size() == 1 {
            call.team.rank.engine().failure.clone().map_or(Ok(()), Err)
        } else {
            Ok(())
        }
    }

    #[inline]
    pub(super) async fn end_superstep(
        &mut self,
        origin: Origin,
        call: &Comm,
        agreed: &[(&'static str, u64)],
    ) -> Result<()> {
        self.enter(origin, call)?;
        self.inbox.0.clear();
        self.announced.clear();
        let is_over = self.is_empty(agreed)
            && router(&mut self.router, call).plan == SyncPlan::Shared
            && meet_if_all_empty(call);
        if !is_over {
            Box::pin(self.deliver(call, agreed)).await?;
        }
        self.is_syncing = false;
        self.team.supersteps.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Whether this rank has nothing to send, and all values that ranks must agree on are 0.
    #[inline]
    fn is_empty(&self, agreed: &[(&'static str, u64)]) -> bool {
        self.buffers.is_empty()
            && self.areas.registered.is_empty()
            && self.areas.to_remove.is_empty()
            && self.announcement.is_empty()
            && (self.new_queues, self.new_types) == (0, Digest::default())
            && agreed.iter().all(|&(_, value)| value == 0)
    }

    async fn deliver(&mut self, call: &Comm, agreed: &[(&'static str, u64)]) -> Result<()> {
        self.list_agreed_values(agreed);
        let has_metadata = !self.areas.registered.is_empty() || !self.announcement.is_empty();
        let digest = if has_metadata { self.digest_of_metadata() } else { 0 };
        let outgoing: Vec<_> =
            self.buffers.iter().map(|(to, buffer)| (to, buffer.sections())).collect();
        let Exchanged { blocks, are_digests_equal } =
            router(&mut self.router, call).exchange(call, &self.agreed, digest, &outgoing).await?;

        // What an empty superstep skips is boxed, since a large future is slow to move.
        if has_metadata || !are_digests_equal {
            Box::pin(self.share_metadata(call, are_digests_equal)).await?;
            self.check_accesses_to_new_areas()?;
        }
        if !blocks.is_empty() || !self.buffers.in_use.is_empty() {
            call.profile_superstep(|| volume::by_rank(&self.buffers, &blocks, self.message_volume));
            // SAFETY: the spans are valid by the engine's invariant. The program holds no slice of
            // what the engine owns, since this future borrows the engine exclusively.
            Box::pin(unsafe { remote_memory::apply(call, &self.areas, &self.buffers, &blocks) })
                .await?;
        }
        for Block { source, sections: [_, _, messages] } in blocks {
            if !messages.is_empty() {
                self.inbox.0.push((source, messages));
            }
        }
        self.buffers.clear();
        for slot in std::mem::take(&mut self.areas.to_remove) {
            self.areas.remove(slot);
        }
        self.new_types = Digest::default();
        self.new_queues = 0;
        Ok(())
    }

    /// Fills `self.agreed` with the face's values, then the engine's.
    fn list_agreed_values(&mut self, of_face: &[(&'static str, u64)]) {
        let (registered, to_remove) = (&self.areas.registered, &mut self.areas.to_remove);
        sorting::sort_by(to_remove, Ord::cmp);
        let removed =
            to_remove.iter().fold(Digest::default(), |digest, slot| digest.number(slot.serial));
        let types = self.new_types.value();
        self.agreed.clear();
        self.agreed.extend(of_face.iter().map(|&(name, value)| AgreedValue::count(name, value)));
        self.agreed.extend_from_slice(&[
            AgreedValue::count("the number of areas registered", registered.len() as u64),
            AgreedValue::count("the number of queues made", self.new_queues),
            AgreedValue::digest("the element types of the new areas and queues", types),
            AgreedValue::count("the number of areas removed", to_remove.len() as u64),
            AgreedValue::digest("which areas are removed", removed.value()),
        ]);
    }

    /// What all ranks must learn from this one: the lengths of its new areas, then its announcement.
    fn metadata(&self) -> Vec<u8> {
        let lengths = self.areas.registered_lengths().flat_map(u64::to_le_bytes);
        lengths.chain(self.announcement.iter().copied()).collect()
    }

    fn digest_of_metadata(&self) -> u64 {
        let hash = blake3::hash(&self.metadata());
        u64::from_le_bytes(hash.as_bytes().as_chunks().0[0])
    }

    /// Learns the metadata of all ranks, which takes messages only if they differ.
    async fn share_metadata(&mut self, call: &Comm, are_all_equal: bool) -> Result<()> {
        let own = Bytes::from(self.metadata());
        self.announcement.clear();
        let mut metadata = if are_all_equal {
            vec![own]
        } else {
            router(&mut self.router, call).allgather(call, own).await?
        };
        let registered = std::mem::take(&mut self.areas.registered);
        let mut lengths = Vec::with_capacity(metadata.len());
        for (rank, metadata) in metadata.iter_mut().enumerate() {
            if metadata.len() < 8 * registered.len() {
                return Err(malformed(call, rank));
            }
            lengths.push(metadata.split_to(8 * registered.len()));
        }
        for (index, slot) in registered.into_iter().enumerate() {
            let Some(area) = self.areas.get_mut(slot) else { continue };
            let extents = lengths
                .iter()
                .map(|lengths| u64::from_le_bytes(lengths.as_chunks().0[index]) as usize);
            area.extents = if extents.clone().all(|extent| extent == area.span.len()) {
                Extents::AllEqual
            } else {
                Extents::ByRank(extents.collect())
            };
        }
        self.announced = metadata;
        Ok(())
    }

    /// Checks the puts and gets that were made before the lengths of their areas were known.
    fn check_accesses_to_new_areas(&self) -> Result<()> {
        for (rank, buffer) in self.buffers.iter() {
            for UncheckedAccess { slot, bytes, origin } in &buffer.unchecked {
                if self.areas.get(*slot).and_then(|area| area.extent_at(rank)) < Some(bytes.end) {
                    let cause = self.describe_bad_access(rank, *slot, bytes.clone());
                    let report = self.report(origin.name, origin.site, cause);
                    return Err(self.team.rank.raise(Error::Invalid(report)));
                }
            }
        }
        Ok(())
    }
}

#[inline]
fn router<'a>(router: &'a mut Option<Router>, team: &Comm) -> &'a mut Router {
    let plan_changes = team.team.plan_changes.load(Relaxed);
    match router {
        Some(current) if current.plan_changes == plan_changes => {}
        _ => renew(router, team, plan_changes),
    }
    router.as_mut().expect("it has been made")
}

#[cold]
fn renew(router: &mut Option<Router>, team: &Comm, plan_changes: u32) {
    let plan = SyncPlan::of(team);
    router.take_if(|router| router.plan != plan);
    router.get_or_insert_with(|| Router::new(team, plan)).plan_changes = plan_changes;
}
