//! The page's pictures, as inline SVG. `style.css` colours them by class.

use std::fmt::Write;

use super::bins::total;
use super::summary::Summary;
use super::text::{bytes, escape, share, time};
use super::trace::{Category, TraceEvent};

/// The width of a picture that spans the page, and the margin that holds its labels.
const WIDE: f64 = 1080.0;
const HALF: f64 = 510.0;
const MARGIN: f64 = 62.0;

struct Picture(String);

impl Picture {
    fn new(name: &str, width: f64, height: f64) -> Picture {
        Picture(format!(
            r#"<svg role="img" aria-label="{name}" viewBox="0 0 {width} {height:.0}">"#
        ))
    }

    /// `tip` is plain text, shown on hovering.
    fn bar(&mut self, class: &str, area: [f64; 4], tip: &str) {
        self.shaded(class, 1.0, area, tip);
    }

    fn shaded(&mut self, class: &str, opacity: f64, [x, y, width, height]: [f64; 4], tip: &str) {
        let svg = &mut self.0;
        _ = write!(svg, r#"<rect class="{class}" x="{x:.2}" y="{y:.2}" "#);
        _ = write!(svg, r#"width="{width:.2}" height="{height:.2}""#);
        if opacity < 1.0 {
            _ = write!(svg, r#" opacity="{opacity:.2}""#);
        }
        _ = match tip {
            "" => write!(svg, "/>"),
            _ => write!(svg, "><title>{}</title></rect>", escape(tip)),
        };
    }

    /// `anchor` is `start`, `middle` or `end`.
    fn text(&mut self, anchor: &str, x: f64, y: f64, text: &str) {
        let text = escape(text);
        _ = write!(self.0, r#"<text text-anchor="{anchor}" x="{x:.1}" y="{y:.1}">{text}</text>"#);
    }

    /// Names as many rows as fit, to the left of them.
    fn name_rows(&mut self, summary: &Summary, top: f64, pitch: f64) {
        for row in (0..summary.rows.len()).step_by((13.0 / pitch).ceil() as usize) {
            let y = top + (row as f64 + 0.5) * pitch + 3.5;
            self.text("end", MARGIN - 8.0, y, &format!("rank {}", summary.ranks_of(row).start));
        }
    }

    /// Draws a time axis under rows that end at `bottom`, and returns the pixels a microsecond.
    fn time_axis(&mut self, end: f64, width: f64, bottom: f64) -> f64 {
        let scale = share(width, end);
        for tick in ticks(end, width / 90.0) {
            self.bar("grid", [MARGIN + tick * scale, 0.0, 1.0, bottom + 4.0], "");
            self.text("middle", MARGIN + tick * scale, bottom + 17.0, &time(tick));
        }
        scale
    }

    fn finish(self) -> String {
        self.0 + "</svg>"
    }
}

/// Round values from 0 to `end`, at most about `most` of them.
fn ticks(end: f64, most: f64) -> impl Iterator<Item = f64> {
    let least = (end / most).max(1e-3);
    let power = 10f64.powf(least.log10().floor());
    let step = [1.0, 2.0, 5.0].iter().map(|m| m * power).find(|&step| step >= least);
    let step = step.unwrap_or(10.0 * power);
    (0..=most as usize).map(move |i| i as f64 * step).take_while(move |&tick| tick <= end)
}

pub fn row_name(summary: &Summary, row: usize) -> String {
    let ranks = summary.ranks_of(row);
    match (ranks.len(), summary.rows[row].host.as_str()) {
        (1, "") => format!("rank {}", ranks.start),
        (1, host) => format!("rank {} on {host}", ranks.start),
        _ => format!("ranks {} to {}", ranks.start, ranks.end - 1),
    }
}

pub fn timeline(summary: &Summary) -> String {
    let pitch = (480.0 / summary.rows.len() as f64).clamp(9.0, 30.0).floor();
    let (bottom, height) = (pitch * summary.rows.len() as f64, pitch * 0.84);
    let mut picture = Picture::new("Timeline", WIDE, bottom + 24.0);
    picture.name_rows(summary, 0.0, pitch);
    let scale = picture.time_axis(summary.end, WIDE - MARGIN - 24.0, bottom);
    let top = |row: usize| (row as f64 + 0.08) * pitch;
    if !summary.is_condensed {
        for slice in &summary.slices {
            let area = [MARGIN + slice.ts * scale, top(slice.pid), slice.dur * scale, height];
            let (class, tip) = describe(slice);
            picture.bar(class, area, &format!("{}\n{tip}", row_name(summary, slice.pid)));
        }
        return picture.finish();
    }
    for (index, row) in summary.rows.iter().enumerate() {
        // In each column, a colour's height is the share of time that the ranks spent on it.
        let (bin, ranks) = (row.computing.width, summary.ranks_of(index).len() as f64);
        let mut outlines = [String::new(), String::new()];
        for (i, (computing, waiting)) in
            row.computing.sums.iter().zip(&row.waiting.sums).enumerate()
        {
            let right = ((i + 1) as f64 * bin).min(summary.end);
            let full = (right - i as f64 * bin) * ranks;
            for (outline, busy) in outlines.iter_mut().zip([computing + waiting, *computing]) {
                let y = top(index) + height * (1.0 - share(busy, full).min(1.0));
                _ = write!(outline, "V{y:.1}H{:.1}", MARGIN + right * scale);
            }
        }
        let (floor, tip) = (top(index) + height, escape(&row_name(summary, index)));
        for (class, outline) in ["waiting", "computing"].iter().zip(outlines) {
            _ = write!(picture.0, r#"<path class="{class}" d="M{MARGIN} {floor:.1}{outline}"#);
            _ = write!(picture.0, r#"V{floor:.1}Z"><title>{tip}</title></path>"#);
        }
    }
    picture.finish()
}

fn describe(slice: &TraceEvent) -> (&'static str, String) {
    let (call, duration) = (&slice.args, time(slice.dur));
    let class = match slice.cat {
        Category::Compute => return ("computing", format!("{}: {duration}", slice.name)),
        _ if call.unfinished => "unfinished",
        Category::Collective => "collective",
        _ => "waiting",
    };
    let mut tip = format!("{}: {duration}", slice.name);
    if slice.cat != Category::Wait {
        let (sent, received) = (bytes(call.bytes_out), bytes(call.bytes_in));
        _ = write!(tip, "\nnumber {}, {sent} out, {received} in\n{}", call.number, call.label);
    }
    (class, tip.trim_end().to_owned())
}

pub fn traffic(summary: &Summary) -> String {
    let rows = summary.rows.len();
    let pitch = ((HALF - MARGIN - 8.0) / rows as f64).min(64.0);
    let mut picture = Picture::new("Traffic matrix", HALF, 24.0 + pitch * rows as f64);
    let most = summary.rows.iter().flat_map(|row| &row.sent).fold(0.0, |a, &b| b.max(a));
    picture.name_rows(summary, 20.0, pitch);
    picture.text("end", MARGIN - 8.0, 13.0, "to rank");
    for to in (0..rows).step_by((26.0 / pitch).ceil() as usize) {
        let x = MARGIN + (to as f64 + 0.5) * pitch;
        picture.text("middle", x, 13.0, &summary.ranks_of(to).start.to_string());
    }
    for (from, row) in summary.rows.iter().enumerate() {
        for (to, &sent) in row.sent.iter().enumerate() {
            let (x, y) = (MARGIN + to as f64 * pitch, 20.0 + from as f64 * pitch);
            let area = [x, y, pitch * 0.94, pitch * 0.94];
            if sent <= 0.0 {
                picture.bar("empty", area, "");
                continue;
            }
            let tip = [row_name(summary, from), "→".into(), row_name(summary, to), bytes(sent)];
            picture.shaded("bytes", 0.16 + 0.84 * share(sent, most), area, &tip.join(" "));
            if pitch >= 52.0 {
                picture.text("middle", x + pitch * 0.47, y + pitch * 0.47 + 4.0, &bytes(sent));
            }
        }
    }
    picture.finish()
}

/// The mean time that a row's ranks computed and waited.
pub fn busy(summary: &Summary, index: usize) -> [f64; 2] {
    let (row, ranks) = (&summary.rows[index], summary.ranks_of(index).len() as f64);
    [total(&row.computing.sums) / ranks, total(&row.waiting.sums) / ranks]
}

pub fn imbalance(summary: &Summary) -> String {
    let rows = summary.rows.len();
    let pitch = ((HALF - MARGIN - 8.0) / rows as f64).min(40.0);
    let bottom = pitch * rows as f64;
    let mut picture = Picture::new("Computation and waiting by rank", HALF, bottom + 24.0);
    picture.name_rows(summary, 0.0, pitch);
    let scale = picture.time_axis(summary.end, HALF - MARGIN - 24.0, bottom);
    for row in 0..rows {
        let [computing, waiting] = busy(summary, row);
        let (name, y, height) = (row_name(summary, row), (row as f64 + 0.12) * pitch, pitch * 0.76);
        let tip = format!("{name}\n{} computing, {} waiting", time(computing), time(waiting));
        picture.bar("computing", [MARGIN, y, computing * scale, height], &tip);
        picture.bar("waiting", [MARGIN + computing * scale, y, waiting * scale, height], &tip);
    }
    picture.finish()
}

pub fn prediction(summary: &Summary) -> String {
    const BOTTOM: f64 = 210.0;
    let (bins, model) = (&summary.steps.in_order, summary.model);
    let mut picture = Picture::new("Measured and predicted time by step", WIDE, BOTTOM + 24.0);
    let taller = bins.sums.iter().map(|cost| model.predict(cost).max(cost.measured) / cost.steps);
    let tallest = taller.fold(0.0, f64::max);
    let scale = share(BOTTOM - 12.0, tallest);
    for tick in ticks(tallest, 5.0) {
        picture.bar("grid", [MARGIN - 4.0, BOTTOM - tick * scale, WIDE - MARGIN - 20.0, 1.0], "");
        picture.text("end", MARGIN - 8.0, BOTTOM - tick * scale + 4.0, &time(tick));
    }
    let pitch = ((WIDE - MARGIN - 24.0) / bins.sums.len() as f64).min(90.0);
    for (index, cost) in bins.sums.iter().enumerate() {
        let (x, first) = (MARGIN + (index as f64 + 0.1) * pitch, index as f64 * bins.width);
        let terms = model.terms(cost).map(|term| term / cost.steps);
        let (measured, [w, gh, l]) = (cost.measured / cost.steps, terms.map(time));
        let steps = match cost.steps {
            ..=1.0 => format!("step {first}"),
            count => format!("the mean of steps {first} to {}", first + count - 1.0),
        };
        let tip = format!("{steps}\nmeasured {}\npredicted {w} + {gh} + {l}", time(measured));
        let height = measured * scale;
        picture.bar("measured", [x, BOTTOM - height, pitch * 0.4, height], &tip);
        let mut y = BOTTOM;
        for (class, term) in ["computing", "bytes", "waiting"].iter().zip(terms) {
            y -= term * scale;
            picture.bar(class, [x + pitch * 0.4, y, pitch * 0.4, term * scale], &tip);
        }
        if index % (60.0 / pitch).ceil() as usize == 0 {
            picture.text("middle", x + pitch * 0.4, BOTTOM + 17.0, &first.to_string());
        }
    }
    picture.finish()
}
