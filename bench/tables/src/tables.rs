//! One section's tables.

use crate::results::{LIBRARIES, MESSAGES, OPEN_MPI, OPERATIONS, OURS, ResultSection, size};

const LEAST_RUNS: usize = 5;
const MISSING: &str = "–";

pub fn section(section: &ResultSection) -> String {
    let (title, name, machine) = (section.title(), section.name, &section.machine);
    let (leads, times) = (leads(section), times(section));
    format!(
        "## {title}\n\n`bench/compare {name}` on {machine}.\n\n\
         ![Time against size for each operation](plots/{name}.svg)\n\n\
         Open MPI's time ÷ Superstep's. Cells that Superstep loses are bold.\n\n{leads}\n\
         <details><summary>All times, in microseconds</summary>\n\n{times}\n</details>"
    )
}

/// A Markdown table whose first `words` columns are text and whose others are numbers.
pub fn table(words: usize, heads: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule = (0..heads.len()).map(|column| if column < words { "---" } else { "--:" }.to_owned());
    let rule = line(rule.collect());
    [line(heads), rule].into_iter().chain(rows.map(line)).collect()
}

fn lead(lead: Option<f64>) -> String {
    match lead {
        Some(lead) if lead < 0.995 => format!("**{lead:.2}**"),
        Some(lead) => format!("{lead:.2}"),
        None => MISSING.to_owned(),
    }
}

fn cut_short(section: &ResultSection, libraries: &[usize], op: &str, bytes: usize) -> &'static str {
    let mut cells = libraries.iter().filter_map(|&library| section.cell(library, op, bytes));
    if cells.any(|cell| cell.runs < LEAST_RUNS) { "†" } else { "" }
}

fn leads(section: &ResultSection) -> String {
    let sizes = section.sizes(None);
    let heads = ["Operation".to_owned()].into_iter().chain(sizes.iter().map(|&bytes| size(bytes)));
    let row = |op: &str| {
        let cell = |&bytes: &usize| {
            lead(section.lead(OPEN_MPI, op, bytes))
                + cut_short(section, &[OURS, OPEN_MPI], op, bytes)
        };
        [op.to_owned()].into_iter().chain(sizes.iter().map(cell)).collect()
    };
    let measured =
        OPERATIONS.into_iter().chain(MESSAGES).filter(|op| !section.sizes(Some(op)).is_empty());
    table(1, heads.collect(), measured.map(row))
}

fn times(section: &ResultSection) -> String {
    let mut heads = vec!["Operation", "Size", "Superstep's algorithm"];
    heads.extend(section.hosts.map(|_| "Wire's limit"));
    heads.extend(section.libraries().map(|library| LIBRARIES[library].1));
    heads.push("Best other ÷ Superstep");
    let number = |time: Option<f64>| match time {
        Some(time) => format!("{time:.0$}", usize::from(time < 100.0) + usize::from(time < 2.0)),
        None => MISSING.to_owned(),
    };
    let row = |(op, bytes): (&str, usize)| {
        let algorithm = section.cell(OURS, op, bytes).and_then(|cell| cell.algorithm.clone());
        let mut row = vec![op.to_owned(), size(bytes), algorithm.unwrap_or_default()];
        row.extend(section.hosts.map(|_| number(section.limit(op, bytes))));
        row.extend(section.libraries().map(|library| {
            number(section.time(library, op, bytes)) + cut_short(section, &[library], op, bytes)
        }));
        let others = (OPEN_MPI..LIBRARIES.len()).filter_map(|other| section.lead(other, op, bytes));
        row.push(lead(others.reduce(f64::min)));
        row
    };
    table(3, heads.into_iter().map(String::from).collect(), section.rows().map(row))
}
