//! The program's own bytes in a superstep, for its profile.

use super::drafts::Drafts;
use super::mail;
use super::records;
use super::routing::Parcel;

/// Ranks, each with bytes that go to it and bytes that come from it.
pub(super) fn payloads<'a>(
    drafts: &'a Drafts,
    parcels: &'a [Parcel],
) -> impl Iterator<Item = (usize, u64, u64)> + 'a {
    let own = drafts.iter().map(|(rank, draft)| {
        let (given, asked) = given_and_asked(draft.sections());
        (rank, given, asked)
    });
    own.chain(parcels.iter().map(|parcel| {
        let (given, asked) =
            given_and_asked(parcel.sections.each_ref().map(|section| &section[..]));
        (parcel.source, asked, given)
    }))
}

fn given_and_asked([requests, puts, mail]: [&[u8]; 3]) -> (u64, u64) {
    (records::payload(puts, true) + mail::payload(mail), records::payload(requests, false))
}
