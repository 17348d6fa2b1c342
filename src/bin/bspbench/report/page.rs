//! The page: its figures, its words and its table. It holds no script and loads nothing.

use std::fmt::Write;

use super::bins::total;
use super::charts;
use super::steps::{BspModel, StepCost};
use super::summary::Summary;
use super::text::{bytes, escape, factor, share, time};

pub fn render(title: &str, summary: &Summary) -> String {
    let (title, style) = (escape(title), include_str!("style.css"));
    let network = if summary.simulated { " on a simulated network" } else { "" };
    let failure = summary.failure.as_deref().map_or(String::new(), |error| {
        format!(r#"<p class="failure"><b>The job failed.</b> {}</p>"#, escape(error))
    });
    let (ranks, figures) = (summary.ranks, figures(summary));
    let plural = if ranks == 1 { "" } else { "s" };
    let (timeline, prediction) = (timeline(summary), prediction(summary));
    let (imbalance, traffic) = (imbalance(summary), traffic(summary));
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title} · Superstep profile</title>
<style>{style}</style>
<header><h1>{title}</h1><p>Superstep profile of {ranks} rank{plural}{network}</p></header>
{failure}
<dl>{figures}</dl>
{timeline}
<div class="pair">{imbalance}{traffic}</div>
{prediction}
</html>
"#
    )
}

fn figures(summary: &Summary) -> String {
    let sum = |of: fn(&super::summary::RankRow) -> &[f64]| {
        summary.rows.iter().map(|row| total(of(row))).sum::<f64>()
    };
    let (computing, waiting) = (sum(|row| &row.computing.sums), sum(|row| &row.waiting.sums));
    let steps = &summary.steps.total;
    let figures = [
        ("Elapsed", time(summary.end)),
        ("Steps", steps.steps.to_string()),
        ("Waiting", format!("{:.0}%", 100.0 * share(waiting, computing + waiting))),
        ("Sent", bytes(sum(|row| &row.sent))),
        ("Imbalance", factor(steps.w, steps.mean_w)),
        ("Measured ÷ predicted", factor(steps.measured, summary.model.predict(steps))),
    ];
    figures.map(|(name, value)| format!("<div><dt>{name}</dt><dd>{value}</dd></div>")).concat()
}

/// `words` and `body` are HTML; `keys` pairs a class with what its colour means.
fn section(heading: &str, words: &str, keys: &[(&str, &str)], body: &str) -> String {
    let mut legend = String::new();
    for (class, meaning) in keys {
        _ = write!(legend, r#"<li><i class="{class}"></i>{meaning}</li>"#);
    }
    format!("<section><h2>{heading}</h2><p>{words}</p><ul>{legend}</ul>{body}</section>\n")
}

const BUSY: [(&str, &str); 2] = [("computing", "computing"), ("waiting", "waiting")];

fn timeline(summary: &Summary) -> String {
    let picture = charts::timeline(summary);
    if summary.is_condensed {
        let words = "The height of a colour is its share of that moment. \
                     Open the profile in Perfetto to see single calls.";
        return section("Timeline", words, &BUSY, &picture);
    }
    let mut keys = vec![BUSY[0], ("waiting", "in a sync, or waiting for a message")];
    keys.push(("collective", "in a collective"));
    if summary.failure.is_some() {
        keys.push(("unfinished", "never finished"));
    }
    section("Timeline", "Point at a bar for its label, time and bytes.", &keys, &picture)
}

fn imbalance(summary: &Summary) -> String {
    let computing = |row: usize| charts::busy(summary, row)[0];
    let busiest = (0..summary.rows.len()).max_by(|&a, &b| computing(a).total_cmp(&computing(b)));
    let (busiest, steps) = (busiest.unwrap_or(0), &summary.steps.total);
    let words = format!(
        "The most computation, {}, fell to {}. Spreading each step's evenly would save {}.",
        time(computing(busiest)),
        escape(&charts::row_name(summary, busiest)),
        time((steps.w - steps.mean_w).max(0.0)),
    );
    section("Imbalance", &words, &BUSY, &charts::imbalance(summary))
}

fn traffic(summary: &Summary) -> String {
    let most = summary.rows.iter().flat_map(|row| &row.sent).fold(0.0, |a, &b| b.max(a));
    let words = "Bytes from each rank to each other, in supersteps, collectives and messages. \
                 A row sends and a column receives.";
    let keys = [("empty", "nothing"), ("bytes", &*bytes(most))];
    section("Traffic matrix", words, &keys, &charts::traffic(summary))
}

fn prediction(summary: &Summary) -> String {
    let model = summary.model;
    let parameters = if model.l + model.g > 0.0 {
        format!(
            "As the job started, it measured L = {} and g = {} a kB.",
            time(model.l),
            time(model.g * 1e3)
        )
    } else {
        "The profile has no measurement of g and L, so both count as 0.".into()
    };
    let words = format!(
        "A step is a superstep or a collective, with the computation before it. The BSP model \
         predicts w + g·h + L for it: w is the longest computation of any rank, and h the most \
         bytes into or out of one. {parameters}"
    );
    let keys = [("measured", "measured"), ("computing", "w"), ("bytes", "g·h"), ("waiting", "L")];
    let body = charts::prediction(summary) + &table(summary);
    section("Measured time and the BSP prediction", &words, &keys, &body)
}

fn table(summary: &Summary) -> String {
    let mut kinds: Vec<_> = summary.steps.by_kind.iter().collect();
    kinds.sort_by(|a, b| b.1.measured.total_cmp(&a.1.measured));
    let headings = ["Label", "Call", "Steps", "h", "w", "g·h", "L", "Predicted", "Measured"];
    let headings = headings.iter().chain(&["Ratio", "Imbalance"]);
    let headings: String = headings.map(|heading| format!("<th>{heading}</th>")).collect();
    let line = |label, call, cost| table_row(label, call, cost, summary.model);
    let body: String = kinds.iter().map(|((label, call), cost)| line(label, call, cost)).collect();
    let foot = line("All", "", &summary.steps.total);
    format!(
        "<div class=\"scroll\"><table><thead><tr>{headings}</tr></thead>\n\
         <tbody>{body}</tbody><tfoot>{foot}</tfoot></table></div>"
    )
}

fn table_row(label: &str, call: &str, cost: &StepCost, model: BspModel) -> String {
    let ([w, gh, l], predicted) = (model.terms(cost).map(time), model.predict(cost));
    let cells = [
        escape(if label.is_empty() { "–" } else { label }),
        escape(call),
        cost.steps.to_string(),
        bytes(cost.h),
        w,
        gh,
        l,
        time(predicted),
        time(cost.measured),
        factor(cost.measured, predicted),
        factor(cost.w, cost.mean_w),
    ];
    format!("<tr>{}</tr>\n", cells.map(|cell| format!("<td>{cell}</td>")).concat())
}
