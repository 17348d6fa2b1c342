//! Limits on a rank's rate of sending, and the settings that give them.

use std::collections::BTreeMap;
use std::time::Duration;

/// Limits on how fast a rank sends, over all its connections. They keep fast senders from
/// overrunning a shared medium, a small switch buffer or a slow receiver. The default is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pacing {
    /// The bytes in a packet.
    pub packet_size: usize,
    /// How long one packet occupies the medium.
    pub slot_size: Duration,
    /// The slots in a cycle. A rank sends one packet a cycle.
    pub slots: u32,
    /// The least time between two packets of a rank.
    pub send_latency: Duration,
    /// The time for an empty message there and back. The cost model uses it instead of measuring.
    pub round_trip: Option<Duration>,
}

impl Default for Pacing {
    fn default() -> Pacing {
        Pacing {
            packet_size: 1460,
            slot_size: Duration::ZERO,
            slots: 1,
            send_latency: Duration::ZERO,
            round_trip: None,
        }
    }
}

impl Pacing {
    /// The bytes a second that a rank may send, if there is a limit.
    pub fn rate(&self) -> Option<f64> {
        let cycle = self.slot_size.saturating_mul(self.slots.max(1)).max(self.send_latency);
        (!cycle.is_zero()).then(|| self.packet_size.max(1) as f64 / cycle.as_secs_f64())
    }

    /// These limits, overridden by those among `settings`, or why one of them is wrong.
    #[doc(hidden)]
    pub fn with_settings(mut self, settings: &BTreeMap<String, String>) -> Result<Pacing, String> {
        for (name, text) in settings {
            let text = text.trim();
            let wrong = |wanted: &str| format!("{name} is {text:?}, but must be {wanted}");
            let time = || {
                microseconds(text)
                    .ok_or_else(|| wrong("a number of microseconds from 0 to 10000000"))
            };
            match name.as_str() {
                _ if text.is_empty() => {}
                "BSP_SLOT_SIZE" => self.slot_size = time()?,
                "BSP_SEND_LATENCY" => self.send_latency = time()?,
                "BSP_ROUND_TRIP" => self.round_trip = Some(time()?),
                "BSP_SLOTS" => {
                    let slots = text.parse().ok().filter(|slots| (1..=1_000_000).contains(slots));
                    self.slots = slots.ok_or_else(|| wrong("a whole number from 1 to 1000000"))?;
                }
                "BSP_PACKET_SIZE" => {
                    self.packet_size = packet_bytes(text)
                        .ok_or_else(|| wrong("from 1 byte to 1024M, such as 1460 or 8K"))?;
                }
                _ => {}
            }
        }
        Ok(self)
    }
}

fn microseconds(text: &str) -> Option<Duration> {
    let value = text.parse::<f64>().ok().filter(|value| (0.0..=1e7).contains(value))?;
    Some(Duration::from_nanos((value * 1e3).round() as u64))
}

fn packet_bytes(text: &str) -> Option<usize> {
    let unit = |suffixes: [char; 2], scale: usize| {
        text.strip_suffix(suffixes).map(|digits| (digits, scale))
    };
    let (digits, scale) =
        unit(['k', 'K'], 1 << 10).or(unit(['m', 'M'], 1 << 20)).unwrap_or((text, 1));
    digits.parse::<usize>().ok()?.checked_mul(scale).filter(|bytes| (1..=1 << 30).contains(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pacing(settings: &[(&str, &str)]) -> Result<Pacing, String> {
        Pacing::default().with_settings(
            &settings.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        )
    }

    #[test]
    fn the_rate_is_a_packet_over_the_longer_of_cycle_and_latency() {
        let rate = |settings: &[(&str, &str)]| pacing(settings).unwrap().rate().map(f64::round);
        assert_eq!(rate(&[("BSP_SLOTS", "4")]), None);
        assert_eq!(
            rate(&[("BSP_SLOTS", "4"), ("BSP_SLOT_SIZE", "40"), ("BSP_SEND_LATENCY", "25")]),
            Some(9_125_000.0)
        );
        assert_eq!(
            rate(&[
                ("BSP_SLOT_SIZE", "2.5"),
                ("BSP_SEND_LATENCY", "1000"),
                ("BSP_PACKET_SIZE", "8K")
            ]),
            Some(8_192_000.0)
        );
    }

    #[test]
    fn a_wrong_setting_is_named() {
        for setting in [
            ("BSP_SLOTS", "0"),
            ("BSP_SLOT_SIZE", "-1"),
            ("BSP_ROUND_TRIP", "NaN"),
            ("BSP_PACKET_SIZE", "1KB"),
        ] {
            assert!(pacing(&[setting]).unwrap_err().contains(setting.0));
        }
    }
}
