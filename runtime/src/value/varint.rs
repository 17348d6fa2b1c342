//! LEB128: seven bits a byte, lowest first, with the top bit set in all bytes but the last.
//!
//! Numbers of up to three bytes have a case each. Longer ones are handled as one word, with no loop.

/// The top bit of each byte of a word.
const CONTINUATION_BITS: u64 = 0x8080_8080_8080_8080;

#[inline(always)]
pub(super) fn write(output: &mut Vec<u8>, number: u64) {
    let continued = |shift: u32| (number >> shift) as u8 | 0x80;
    match number {
        ..0x80 => output.push(number as u8),
        0x80..0x4000 => output.extend_from_slice(&[continued(0), (number >> 7) as u8]),
        0x4000..0x20_0000 => {
            output.extend_from_slice(&[continued(0), continued(7), (number >> 14) as u8])
        }
        _ => write_long(output, number),
    }
}

#[inline(never)]
fn write_long(output: &mut Vec<u8>, number: u64) {
    // Spreads 56 bits into halves of 28, quarters of 14, and bytes of 7.
    let word = (number & 0xfff_ffff) | (number & 0xff_ffff_f000_0000) << 4;
    let word = (word & 0x0000_3fff_0000_3fff) | (word & 0x0fff_c000_0fff_c000) << 2;
    let word = (word & 0x007f_007f_007f_007f) | (word & 0x3f80_3f80_3f80_3f80) << 1;
    let length = (number | 1).ilog2() as usize / 7 + 1;
    let end = output.len() + length;
    // A copy of constant length needs no call, so more is appended and then cut off.
    let mut bytes = [0; 10];
    if length <= 8 {
        let continued = CONTINUATION_BITS >> 8 >> (8 * (8 - length));
        bytes[..8].copy_from_slice(&(word | continued).to_le_bytes());
    } else {
        bytes[..8].copy_from_slice(&(word | CONTINUATION_BITS).to_le_bytes());
        // Bit 63 is both the last byte, and the sign that there is one.
        bytes[8..].copy_from_slice(&[(number >> 56) as u8, 1]);
    }
    output.extend_from_slice(&bytes);
    output.truncate(end);
}

/// Takes a number off `input`, unless it is cut short or too large.
#[inline(always)]
pub(super) fn read(input: &mut &[u8]) -> Option<u64> {
    let bits = |byte: &u8, shift: u32| u64::from(byte & 0x7f) << shift;
    let (number, rest) = match *input {
        [a @ ..0x80, rest @ ..] => (bits(a, 0), rest),
        [a, b @ ..0x80, rest @ ..] => (bits(a, 0) | bits(b, 7), rest),
        [a, b, c @ ..0x80, rest @ ..] => (bits(a, 0) | bits(b, 7) | bits(c, 14), rest),
        _ => return read_long(input),
    };
    *input = rest;
    Some(number)
}

#[inline(never)]
fn read_long(input: &mut &[u8]) -> Option<u64> {
    let Some(([word @ .., ninth, tenth], _)) = input.split_first_chunk::<10>() else {
        return read_wide(input)?.try_into().ok();
    };
    let word = u64::from_le_bytes(*word);
    let last_bytes = !word & CONTINUATION_BITS;
    let (word, high_bits, length) = match (last_bytes, *ninth, *tenth) {
        (1.., ..) => (
            word & (last_bytes ^ (last_bytes - 1)),
            0,
            last_bytes.trailing_zeros() as usize / 8 + 1,
        ),
        (0, ..0x80, _) => (word, *ninth, 9),
        (0, _, 1) => (word, *ninth, 10),
        _ => return None,
    };
    *input = &input[length..];
    let word = (word & 0x007f_007f_007f_007f) | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    let word = (word & 0x0000_3fff_0000_3fff) | (word & 0x3fff_0000_3fff_0000) >> 2;
    Some((word & 0xfff_ffff) | (word >> 32) << 28 | u64::from(high_bits) << 56)
}

pub(super) fn write_wide(output: &mut Vec<u8>, mut number: u128) {
    while number >= 0x80 {
        output.push(number as u8 | 0x80);
        number >>= 7;
    }
    output.push(number as u8);
}

#[inline(never)]
pub(super) fn read_wide(input: &mut &[u8]) -> Option<u128> {
    let mut number = 0;
    for shift in (0..u128::BITS).step_by(7) {
        let byte = *input.split_off_first()?;
        let bits = u128::from(byte & 0x7f);
        number |= bits << shift;
        if byte < 0x80 {
            return (bits <= u128::MAX >> shift).then_some(number);
        }
    }
    None
}

#[inline]
pub(super) fn read_length(input: &mut &[u8]) -> Option<usize> {
    read(input)?.try_into().ok()
}

/// Writes the length of `bytes`, then them.
#[inline]
pub(super) fn write_bytes(output: &mut Vec<u8>, bytes: &[u8]) {
    write(output, bytes.len() as u64);
    output.extend_from_slice(bytes);
}

#[inline]
pub(super) fn read_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = read_length(input)?;
    input.split_off(..length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_have_the_bytes_that_postcard_gives_them() {
        let patterns = [u64::MAX, 1 << 63, 0xa5c3_96f0_5a3c_690f];
        for number in (0..64).flat_map(|shift| patterns.map(|pattern| pattern >> shift)) {
            let mut bytes = Vec::new();
            write(&mut bytes, number);
            assert_eq!(bytes, postcard::to_stdvec(&number).unwrap());
            assert_eq!(read(&mut &bytes[..bytes.len() - 1]), None);
            for following in [&[][..], &[0xff; 10], &[0; 10]] {
                let mut input = &[&bytes[..], following].concat()[..];
                assert_eq!((read(&mut input), input), (Some(number), following));
            }
        }
        assert_eq!(read(&mut &[0xff; 11][..]), None);
    }
}
