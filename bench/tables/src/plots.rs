//! The SVG plots.

use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::results::{LIBRARIES, OPERATIONS, ResultSection, size};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// One for each library. Colour-blind readers can tell them apart.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(230, 159, 0), RGBColor(153, 153, 153)];
const FONT: &str = "sans-serif";

/// A canvas with a title and a legend, and the room that is left below them.
fn canvas<'a>(
    path: &'a Path,
    size: (u32, u32),
    title: &str,
    section: &ResultSection,
) -> Result<Area<'a>> {
    let root = SVGBackend::new(path, size).into_drawing_area();
    root.fill(&WHITE)?;
    root.draw(&Text::new(title, (12, 10), (FONT, 20)))?;
    let keys = section.libraries().map(|library| (LIBRARIES[library].1, COLOURS[library]));
    let mut x = 12;
    for (name, colour) in keys.chain(section.hosts.map(|_| ("The wire's limit", BLACK))) {
        root.draw(&Rectangle::new([(x, 43), (x + 16, 51)], colour.filled()))?;
        root.draw(&Text::new(name, (x + 22, 41), (FONT, 16)))?;
        x += 48 + 7 * name.len() as i32;
    }
    Ok(root.margin(64, 4, 4, 8))
}

/// Time against size for each operation, on logarithmic axes.
pub fn times(section: &ResultSection, path: &Path) -> Result<()> {
    let ops: Vec<&str> =
        OPERATIONS.into_iter().filter(|op| section.sizes(Some(op)).len() > 1).collect();
    let rows = ops.len().div_ceil(4).max(1);
    let area = canvas(path, (1000, 70 + 210 * rows as u32), &section.title(), section)?;
    for (op, panel) in ops.into_iter().zip(area.split_evenly((rows, 4))) {
        times_of(section, op, &panel)?;
    }
    Ok(area.present()?)
}

fn times_of(section: &ResultSection, op: &str, panel: &Area) -> Result<()> {
    let sizes = section.sizes(Some(op));
    let line = |time: &dyn Fn(usize) -> Option<f64>| -> Vec<(i32, f64)> {
        sizes
            .iter()
            .filter_map(|&bytes| Some((bytes.max(1).ilog2() as i32, time(bytes)?)))
            .collect()
    };
    let mut lines: Vec<_> = (COLOURS.into_iter().enumerate().rev())
        .map(|(library, colour)| {
            (line(&|bytes| section.time(library, op, bytes)), colour.stroke_width(2))
        })
        .collect();
    lines.push((line(&|bytes| section.limit(op, bytes)), BLACK.stroke_width(1)));
    let times = || lines.iter().flat_map(|line| &line.0).map(|point| point.1);
    let (least, most) = (times().fold(f64::MAX, f64::min), times().fold(0.0, f64::max));

    let mut chart = ChartBuilder::on(panel)
        .caption(op, (FONT, 17))
        .margin(6)
        .margin_right(20)
        .x_label_area_size(22)
        .y_label_area_size(50)
        .build_cartesian_2d(
            (3..24).with_key_points(vec![3, 10, 16, 20, 24]),
            (least / 1.5..most * 1.5).log_scale(),
        )?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .label_style((FONT, 13))
        .x_label_formatter(&|&power: &i32| {
            size(2usize.pow(power as u32)).replace("iB", "").replace(' ', "")
        })
        .y_labels(8)
        .y_label_formatter(&|&time| match time {
            ..0.999 => format!("{:.0} ns", time * 1e3),
            ..999.0 => format!("{time:.0} µs"),
            ..999e3 => format!("{:.0} ms", time / 1e3),
            _ => format!("{:.0} s", time / 1e6),
        })
        .draw()?;
    for (points, style) in lines {
        chart.draw_series(LineSeries::new(points, style))?;
    }
    Ok(())
}

/// Bars for 1 MiB, with the wire's limit across each group.
pub fn headline(section: &ResultSection, path: &Path) -> Result<()> {
    const BYTES: usize = 1 << 20;
    const OPS: [&str; 7] =
        ["bcast", "scan", "reduce", "allreduce", "allgather", "reduce_scatter", "alltoall"];
    const GROUP: i32 = 128;
    const BAR: i32 = 27;
    const FLOOR: i32 = 240;
    let title = "Milliseconds for 1 MiB on 16 hosts at 100 Mbit/s; lower is better";
    let area = canvas(path, (920, 340), title, section)?;
    let times = OPS.iter().flat_map(|op| (0..COLOURS.len()).map(|at| section.time(at, op, BYTES)));
    let most = times.flatten().fold(1.0, f64::max);
    let top = |time: f64| FLOOR - (time / most * f64::from(FLOOR - 20)) as i32;
    let centred =
        |points| TextStyle::from((FONT, points)).pos(Pos::new(HPos::Center, VPos::Bottom));
    for (op, left) in OPS.into_iter().zip((12..).step_by(GROUP as usize)) {
        for ((library, colour), x) in COLOURS.iter().enumerate().zip((left..).step_by(BAR as usize))
        {
            let Some(time) = section.time(library, op, BYTES) else { continue };
            area.draw(&Rectangle::new([(x, top(time)), (x + BAR - 2, FLOOR)], colour.filled()))?;
            let label = format!("{:.0}", time / 1e3);
            area.draw(&Text::new(label, (x + BAR / 2, top(time) - 2), centred(13)))?;
        }
        if let Some(y) = section.limit(op, BYTES).map(top) {
            area.draw(&PathElement::new([(left - 3, y), (left + 4 * BAR + 1, y)], BLACK))?;
        }
        area.draw(&Text::new(op, (left + 2 * BAR, FLOOR + 22), centred(17)))?;
    }
    Ok(area.present()?)
}
