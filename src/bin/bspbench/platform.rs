//! `bspbench platform`: writes a platform file and its host file.

use std::path::PathBuf;

use anyhow::Context;
use superstep_hostfiles::platform::Shape;

/// Writes a platform file and a host file, for bsprun -platform or SimGrid
#[derive(clap::Args)]
#[command(after_help = "Example: bspbench platform ring 32 100Gbps 1us")]
pub struct Arguments {
    /// How the hosts are joined
    #[arg(value_parser = Shape::KINDS.map(|kind| kind.0))]
    shape: String,
    /// How many hosts; for a torus its lengths, and for a fat tree the children at each level, as in 4x8
    hosts: String,
    /// Of each link, in each direction: 100Gbps is bits, 125MBps is bytes
    bandwidth: String,
    /// Of each link, such as 1us
    latency: String,
    /// Where to write them [default: the working directory]
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
}

pub fn main(arguments: Arguments) -> anyhow::Result<std::process::ExitCode> {
    let Arguments { shape, hosts, bandwidth, latency, output_dir } = arguments;
    let shape = match Shape::new(&shape, &hosts, &bandwidth, &latency) {
        Ok(shape) => shape,
        Err(error) => return Ok(crate::arguments::refuse(error)),
    };
    let directory = output_dir.unwrap_or_default();
    for (kind, text) in [("platform.xml", shape.xml()), ("hostfile.txt", shape.hostfile())] {
        let path = directory.join(format!("{}-{kind}", shape.name()));
        std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        println!("{}", path.display());
    }
    Ok(std::process::ExitCode::SUCCESS)
}
