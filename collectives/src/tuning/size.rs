//! Sizes in bytes, as people write and read them.

const UNITS: [(&str, usize); 3] = [("G", 1 << 30), ("M", 1 << 20), ("K", 1 << 10)];

/// Reads `4096`, `64K`, `64 KiB` or `1MB`. `K` is always 1024, as in the pacing flags.
pub fn parse_size(text: &str) -> Result<usize, String> {
    let upper = text.trim().to_ascii_uppercase();
    let (digits, unit) = upper.split_at(upper.bytes().take_while(u8::is_ascii_digit).count());
    let scale = match unit.trim_start() {
        "" | "B" => Some(1),
        unit => UNITS
            .iter()
            .find(|(letter, _)| matches!(unit.strip_prefix(letter), Some("" | "B" | "IB")))
            .map(|&(_, scale)| scale),
    };
    (digits.parse::<usize>().ok().zip(scale))
        .and_then(|(count, scale)| count.checked_mul(scale))
        .ok_or_else(|| {
            format!("{text:?} is not a size: write whole bytes, such as 4096, 64K or 1M")
        })
}

/// Writes a size exactly, in the largest unit that divides it.
pub fn show_size(bytes: usize) -> String {
    match UNITS.iter().find(|&&(_, scale)| bytes >= scale && bytes.is_multiple_of(scale)) {
        Some((letter, scale)) => format!("{} {letter}iB", bytes / scale),
        None => format!("{bytes} B"),
    }
}

/// Writes a time to three digits, in the unit that suits it.
pub fn show_time(seconds: f64) -> String {
    let (value, unit) = [(1.0, "s"), (1e3, "ms"), (1e6, "µs")]
        .into_iter()
        .map(|(scale, unit)| (seconds * scale, unit))
        .find(|&(value, _)| value >= 0.9995)
        .unwrap_or((seconds * 1e9, "ns"));
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_in_every_usual_spelling() {
        for text in ["65536", "64K", "64k", " 64 KiB ", "64KB", "65536 B"] {
            assert_eq!(parse_size(text), Ok(65536), "{text}");
        }
        for text in ["", "K", "-1", "1.5M", "1,024", "64Q", "99999999999999G", "64 é"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
        for bytes in [0, 1000, 1024, 1536, 3 << 20, 1 << 31] {
            assert_eq!(parse_size(&show_size(bytes)), Ok(bytes));
        }
    }

    #[test]
    fn times_keep_three_digits() {
        let shown = [2.5, 0.0877, 999.9e-6, 123.4e-6, 40e-9].map(show_time);
        assert_eq!(shown, ["2.50 s", "87.7 ms", "1.00 ms", "123 µs", "40.0 ns"]);
    }
}
