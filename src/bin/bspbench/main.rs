//! `bspbench`: measures and tunes Superstep on the machine that it runs on.

#[path = "../shared/arguments.rs"]
mod arguments;
mod choices;
mod collectives;
mod grid;
mod messages;
mod params;
mod platform;
mod report;
mod saving;
mod timing;
mod tune;
mod workload;

use std::process::ExitCode;

/// Measures and tunes Superstep. Run it under bsprun.
#[derive(clap::Parser)]
#[command(name = "bspbench", version)]
enum Command {
    Collectives(collectives::Arguments),
    Params(params::Arguments),
    Tune(tune::Arguments),
    Platform(platform::Arguments),
    Report(report::Arguments),
    #[command(hide = true)]
    Choices(choices::Arguments),
}

fn main() -> anyhow::Result<ExitCode> {
    match arguments::parse() {
        Command::Collectives(arguments) => return collectives::main(arguments),
        Command::Platform(arguments) => return platform::main(arguments),
        Command::Params(arguments) => params::main(arguments),
        Command::Tune(arguments) => tune::main(arguments),
        Command::Report(arguments) => report::main(arguments),
        Command::Choices(arguments) => choices::main(arguments),
    }?;
    Ok(ExitCode::SUCCESS)
}
