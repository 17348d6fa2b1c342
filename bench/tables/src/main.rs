//! Writes the tables and plots of docs/performance.md from the JSON lines that bench/compare keeps.

mod page;
mod plots;
mod results;
mod tables;
mod targets;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use results::ResultSection;

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [results, page] = &arguments[..] else {
        bail!("usage: superstep-bench-tables RESULTS PAGE")
    };
    let sections = ResultSection::read_all(results)?;
    let plots = page.with_file_name("plots");
    fs::create_dir_all(&plots)?;

    let mut text =
        fs::read_to_string(page).with_context(|| format!("cannot read {}", page.display()))?;
    let targets = targets::table(&sections);
    text = page::fill(&text, "targets", &targets)?;
    for section in &sections {
        text = page::fill(&text, section.name, &tables::section(section))?;
        plots::times(section, &plots.join(format!("{}.svg", section.name)))?;
        if section.name == "testbed-16" {
            plots::headline(section, &plots.join("headline.svg"))?;
        }
    }
    fs::write(page, text).with_context(|| format!("cannot write {}", page.display()))?;
    println!("{targets}");
    Ok(())
}
