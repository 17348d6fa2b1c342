//! Quantities and users' text, as they appear on the page.

/// `text` with nothing left that HTML could take for markup.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

pub fn time(microseconds: f64) -> String {
    scaled(microseconds * 1e3, &["ns", "µs", "ms", "s"])
}

pub fn bytes(count: f64) -> String {
    scaled(count, &["B", "kB", "MB", "GB", "TB"])
}

/// `part / whole`, or 0 if `whole` is 0.
pub fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// `part / whole` as a factor, such as `1.25×`.
pub fn factor(part: f64, whole: f64) -> String {
    if whole > 0.0 { format!("{:.2}×", part / whole) } else { "–".into() }
}

/// Three significant digits, in the largest unit that keeps the number at 1 or above.
fn scaled(mut value: f64, units: &[&str]) -> String {
    if value == 0.0 {
        return "0".into();
    }
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= 1e3;
        unit += 1;
    }
    let decimals = [100.0, 10.0].iter().filter(|&&limit| value < limit).count();
    let rounded: f64 = format!("{value:.decimals$}").parse().expect("a number");
    format!("{rounded} {}", units[unit])
}

#[test]
fn quantities_keep_three_digits() {
    assert_eq!([time(0.0), time(0.25), time(1234.0)], ["0", "250 ns", "1.23 ms"]);
    assert_eq!([time(999.6), time(7.2e9), bytes(45_678.0)], ["1 ms", "7200 s", "45.7 kB"]);
}
