//! `bspbench report`: a profile as one self-contained HTML page.

mod bins;
mod charts;
mod page;
mod steps;
mod summary;
mod text;
mod trace;

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

/// Turns a profile from `bsprun --profile` into one HTML page. It needs no bsprun itself.
#[derive(clap::Args)]
pub struct Arguments {
    /// A profile, as `bsprun --profile` writes it
    #[arg(value_name = "FILE.json")]
    profile: PathBuf,
    /// Where to write the page [default: FILE.html]
    #[arg(short, long, value_name = "PAGE.html")]
    output: Option<PathBuf>,
}

pub fn main(arguments: Arguments) -> Result<()> {
    let Arguments { profile, output } = arguments;
    let output = output.unwrap_or_else(|| profile.with_extension("html"));
    let mut summary = summary::Summary::default();
    trace::read(&profile, |event| summary.add(event))
        .and_then(|()| summary.close())
        .with_context(|| format!("cannot read the profile {}", profile.display()))?;
    ensure!(
        fs::canonicalize(&output).ok() != fs::canonicalize(&profile).ok(),
        "the page would replace the profile {}: name another file with --output",
        profile.display()
    );
    let title = profile.file_name().unwrap_or_default().to_string_lossy();
    fs::write(&output, page::render(&title, &summary))
        .with_context(|| format!("cannot write {}", output.display()))?;
    Ok(writeln!(io::stdout(), "{}", output.display())?)
}
