//! `bspbench params`.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;
use superstep::Parameters;
use superstep::prelude::*;
use superstep_collectives::raw::tuning::{Layout, ModelParameters, observe_now, show_time};

use crate::saving;

/// Measure the machine's parameters r, g, L, n½, α and β
#[derive(clap::Args)]
#[command(after_help = "Example: bsprun --hosts a,b,c bspbench params -o tuning.toml")]
pub struct Arguments {
    /// Store them in this tuning file, where they override what jobs observe
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct ParametersLine {
    ranks: usize,
    hosts: usize,
    #[serde(flatten)]
    parameters: Parameters,
    /// What the choice of algorithm is based on.
    model: ModelParameters,
}

pub fn main(Arguments { output, json }: Arguments) -> anyhow::Result<()> {
    Ok(superstep::run(async |bsp| {
        saving::begin(bsp, output.as_deref())?;
        let model = observe_now(bsp).await?;
        let parameters = bsp.measure_parameters().await?;
        if bsp.rank() == 0 {
            let line = ParametersLine {
                ranks: bsp.size(),
                hosts: Layout::of(bsp).hosts(),
                parameters,
                model,
            };
            let text = if json { serde_json::to_string(&line) } else { Ok(table(&line)) };
            writeln!(io::stdout(), "{}", text.map_err(io::Error::from)?)?;
        }
        saving::end(bsp, output.as_deref()).await
    })?)
}

fn table(ParametersLine { ranks, hosts, parameters, model }: &ParametersLine) -> String {
    let Parameters { r, g, l, n_half, alpha, beta, .. } = *parameters;
    let (word, sync) = (show_time(g / r), show_time(l / r));
    let mut rows = vec![
        ("r", format!("{:.0} Mflop/s", r / 1e6), "a rank, while all compute".to_owned()),
        ("g", format!("{g:.1} flops"), format!("{word} a word of 8 bytes in a total exchange")),
        ("L", format!("{l:.0} flops"), format!("{sync} an empty superstep")),
        ("n½", format!("{n_half:.1} words"), "a put this long gets half the rate".to_owned()),
    ];
    if *ranks > 1 {
        let between = if *hosts > 1 { "between hosts" } else { "within the host" };
        rows.push(("α", show_time(alpha), format!("a message, one way, {between}")));
        rows.push(("β", show_time(beta), format!("a byte: {:.1} MB/s", 1e-6 / beta)));
    }
    let rows = rows.iter().map(|(name, value, note)| format!("\n{name:3}{value:>18}   {note}"));
    format!(
        "ranks {ranks}, hosts {hosts}\n{}\n\n{}",
        String::from_iter(rows),
        describe(model, *ranks, *hosts)
    )
}

fn describe(model: &ModelParameters, ranks: usize, hosts: usize) -> String {
    let rate = |byte: f64| format!("{:.1} MB/s", 1e-6 / byte);
    let mut parts = Vec::new();
    if hosts > 1 {
        parts.push(format!("a link of {} and {}", show_time(model.alpha), rate(model.beta)));
    }
    // Nothing but the network takes time in a simulation.
    if model.overhead > 0.0 {
        let (message, copy) = (show_time(model.overhead), rate(model.copy));
        parts.push(format!("a core that takes {message} for a message, and moves {copy}"));
        parts.push(format!("combining at {}", rate(model.combine)));
    }
    if model.overhead > 0.0 && hosts > 1 && hosts < ranks {
        let (message, copy) = (show_time(model.local_overhead), rate(model.local_copy));
        parts.push(format!("{message} and {copy} within a host"));
    }
    format!("Algorithms are chosen for {}.", parts.join("; "))
}
