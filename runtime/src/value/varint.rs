//! LEB128: seven bits a byte, lowest first, with the top bit set in all bytes but the last.

macro_rules! varints {
    ($write:ident, $read:ident, $integer:ty) => {
        #[inline]
        pub(super) fn $write(output: &mut Vec<u8>, mut number: $integer) {
            if number < 0x80 {
                return output.push(number as u8);
            }
            let mut bytes = [0; <$integer>::BITS.div_ceil(7) as usize];
            let mut end = output.len();
            for byte in &mut bytes {
                end += 1;
                if number < 0x80 {
                    *byte = number as u8;
                    break;
                }
                *byte = number as u8 | 0x80;
                number >>= 7;
            }
            // A copy of constant length needs no call.
            output.extend_from_slice(&bytes);
            output.truncate(end);
        }

        /// Takes a number off `input`, unless it is cut short or too large.
        #[inline]
        pub(super) fn $read(input: &mut &[u8]) -> Option<$integer> {
            let mut number = 0;
            for index in 0..<$integer>::BITS.div_ceil(7) as usize {
                let byte = *input.get(index)?;
                let bits = <$integer>::from(byte & 0x7f);
                number |= bits << (7 * index);
                if byte < 0x80 {
                    *input = &input[index + 1..];
                    return (bits <= <$integer>::MAX >> (7 * index)).then_some(number);
                }
            }
            None
        }
    };
}
varints!(write, read, u64);
varints!(write_wide, read_wide, u128);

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
