//! The messages of the queues, as bytes: each is its queue, its length and its payload.

use bytes::Bytes;

const PREFIX: usize = 8;

/// Opens a message at the end of `mail`. [`seal`] takes the result, once the payload has followed.
#[inline]
pub(super) fn open(mail: &mut Vec<u8>, queue: u32) -> usize {
    mail.extend_from_slice(&u64::from(queue).to_le_bytes());
    mail.len()
}

/// Writes the length of the open message. If that is 4 GiB or more, it is removed and returned.
#[inline]
pub(super) fn seal(mail: &mut Vec<u8>, start: usize) -> Result<(), usize> {
    let length = mail.len() - start;
    let Ok(short) = u32::try_from(length) else {
        mail.truncate(start - PREFIX);
        return Err(length);
    };
    mail[start - 4..start].copy_from_slice(&short.to_le_bytes());
    Ok(())
}

/// The bytes of all payloads.
pub(super) fn payload(mut mail: &[u8]) -> u64 {
    let mut total = 0;
    while let Some((prefix, rest)) = mail.split_first_chunk::<PREFIX>() {
        let length = u64::from_le_bytes(*prefix) >> 32;
        (total, mail) = (total + length, rest.get(length as usize..).unwrap_or_default());
    }
    total
}

/// A place among the messages of one superstep. The default is before the first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    parcel: usize,
    offset: usize,
}

/// What the last sync delivered, by source rank.
#[derive(Default)]
pub(super) struct Inbox(pub(super) Vec<(usize, Bytes)>);

impl Inbox {
    /// The source, the queue and the payload of the message at `cursor`, which moves past it.
    #[inline]
    pub(super) fn next(&self, cursor: &mut Cursor) -> Option<(usize, u32, &[u8])> {
        loop {
            let (source, mail) = self.0.get(cursor.parcel)?;
            if let Some((prefix, rest)) = mail.get(cursor.offset..)?.split_first_chunk::<PREFIX>() {
                let prefix = u64::from_le_bytes(*prefix);
                let payload = rest.get(..(prefix >> 32) as usize)?;
                cursor.offset += PREFIX + payload.len();
                return Some((*source, prefix as u32, payload));
            }
            *cursor = Cursor { parcel: cursor.parcel + 1, offset: 0 };
        }
    }
}
