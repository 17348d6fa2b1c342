//! `--sweep-chunks`: the time for each chunk size beside the model's, as a table and a plot.

use std::fmt::Write;

use plotters::prelude::*;

/// More chunks than this take long to simulate, and are never the best.
const MOST_CHUNKS: usize = 16_384;
const SMALLEST: usize = 256;

pub struct Point {
    pub chunk: usize,
    pub seconds: f64,
    pub predicted: f64,
}

/// Powers of two, and then the whole message.
pub fn chunks(bytes: usize) -> impl Iterator<Item = usize> {
    let first = (bytes / MOST_CHUNKS).max(SMALLEST).next_power_of_two();
    let powers = std::iter::successors(Some(first), |chunk| chunk.checked_mul(2));
    powers.take_while(move |&chunk| chunk < bytes).chain([bytes.max(1)])
}

fn best(points: &[Point], time: impl Fn(&Point) -> f64) -> &Point {
    points.iter().min_by(|a, b| time(a).total_cmp(&time(b))).expect("a sweep has a chunk")
}

pub fn table(points: &[Point]) -> String {
    let (found, best_predicted) = (best(points, |p| p.seconds), best(points, |p| p.predicted));
    let mut text = format!("{:>12} {:>12} {:>12}\n", "chunk", "seconds", "predicted");
    for Point { chunk, seconds, predicted } in points {
        let mark = if *chunk == found.chunk { "  best" } else { "" };
        let _ = writeln!(text, "{chunk:>12} {seconds:>12.6} {predicted:>12.6}{mark}");
    }
    let _ = writeln!(
        text,
        "best chunk: {} bytes, in {:.6} s; predicted: {} bytes, in {:.6} s",
        found.chunk, found.seconds, best_predicted.chunk, best_predicted.predicted
    );
    text
}

pub fn plot(title: &str, points: &[Point]) -> anyhow::Result<String> {
    // A logarithmic axis has no place for the zero seconds of a job of one rank.
    let curve = |time: fn(&Point) -> f64| -> Vec<(f64, f64)> {
        points.iter().map(|point| (point.chunk as f64, time(point).max(1e-9))).collect()
    };
    let (measured, predicted) = (curve(|p| p.seconds), curve(|p| p.predicted));
    let span = |axis: fn(&(f64, f64)) -> f64| {
        let values = || measured.iter().chain(&predicted).map(axis);
        (values().fold(f64::MAX, f64::min) / 1.5..values().fold(0.0, f64::max) * 1.5).log_scale()
    };
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (800, 500)).into_drawing_area();
        page.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&page)
            .caption(title, ("sans-serif", 18))
            .margin(16)
            .x_label_area_size(44)
            .y_label_area_size(72)
            .build_cartesian_2d(span(|point| point.0), span(|point| point.1))?;
        chart
            .configure_mesh()
            .label_style(("sans-serif", 15))
            .x_desc("chunk (bytes)")
            .y_desc("seconds")
            .x_label_formatter(&|bytes| format!("{bytes:.0}"))
            .y_label_formatter(&|seconds| format!("{}", *seconds as f32))
            .draw()?;
        let (blue, orange) = (RGBColor(0, 114, 178), RGBColor(213, 94, 0));
        for (label, colour, curve, dots) in
            [("α–β prediction", orange, &predicted, 0), ("measured", blue, &measured, 3)]
        {
            let style = colour.filled().stroke_width(2);
            chart
                .draw_series(LineSeries::new(curve.iter().copied(), style).point_size(dots))?
                .label(label)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        let winner = best(points, |p| p.seconds);
        let place = (winner.chunk as f64, winner.seconds.max(1e-9));
        let label = Text::new(format!("best: {}", winner.chunk), (-36, 12), ("sans-serif", 15));
        chart.draw_series([EmptyElement::at(place) + Circle::new((0, 0), 7, BLACK) + label])?;
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::UpperMiddle)
            .label_font(("sans-serif", 15))
            .background_style(WHITE)
            .border_style(BLACK)
            .draw()?;
        page.present()?;
    }
    Ok(svg)
}
