//! Bandwidths, latencies, counts and names as SimGrid spells them.

use crate::error::quote;

/// Bytes a second, from `125MBps`, `1Gbps` or `1GiBps`. A bare number is in bytes.
pub(super) fn bandwidth(text: &str) -> Result<f64, String> {
    let scale = |unit: &str| {
        let (prefix, bytes) = match (unit.strip_suffix("Bps"), unit.strip_suffix("bps")) {
            (Some(prefix), _) => (prefix, 1.0),
            (_, Some(prefix)) => (prefix, 0.125),
            _ => return unit.is_empty().then_some(1.0),
        };
        let (letter, base) = match prefix.strip_suffix('i') {
            Some(letter) if !letter.is_empty() => (letter, 1024f64),
            _ => (prefix, 1000f64),
        };
        let letter = if letter == "k" { "K" } else { letter };
        let power = ["", "K", "M", "G", "T", "P", "E"].iter().position(|&known| known == letter)?;
        Some(bytes * base.powi(power as i32))
    };
    quantity(text, scale).filter(|&bytes| bytes >= 0.125).ok_or_else(|| {
        let examples = "100Mbps (bits) or 12.5MBps (bytes)";
        format!("{} is not a bandwidth of at least 1bps, such as {examples}", quote(text))
    })
}

/// Seconds, from `50us`. A bare number is in seconds.
pub(super) fn latency(text: &str) -> Result<f64, String> {
    let scale = |unit: &str| match unit {
        "ps" => Some(1e-12),
        "ns" => Some(1e-9),
        "us" | "µs" | "μs" => Some(1e-6),
        "ms" => Some(1e-3),
        "s" | "" => Some(1.0),
        "m" => Some(60.0),
        "h" => Some(3600.0),
        "d" => Some(86_400.0),
        "w" => Some(604_800.0),
        _ => None,
    };
    quantity(text, scale)
        .ok_or_else(|| format!("{} is not a latency, such as 500ns, 50us or 1.5ms", quote(text)))
}

/// Accepts a host's name, or a part of it, if it is safe to print on a terminal.
pub(super) fn name(text: &str) -> Result<String, String> {
    if text.len() > 253 || text.contains(char::is_control) {
        return Err(format!("{} is too long for a name, or holds control characters", quote(text)));
    }
    Ok(text.to_owned())
}

pub(super) fn count(text: &str) -> Result<usize, String> {
    let count = text.trim().parse::<u32>().ok().filter(|&count| count > 0);
    count
        .map(|count| count as usize)
        .ok_or_else(|| format!("{} is not a count from 1 up", quote(text)))
}

fn quantity(text: &str, scale: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let value = number.trim_end().parse::<f64>().ok()? * scale(unit)?;
    (value.is_finite() && value >= 0.0).then_some(value)
}
