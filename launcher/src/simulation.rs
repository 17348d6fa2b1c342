//! `-platform`: placing ranks on a simulated network, for one real process to run them all.

use std::path::Path;

use superstep_hostfiles::platform::{Platform, Routing};
use superstep_hostfiles::{Local, Placement, Placing};
use superstep_runtime::raw::simulation::{self, Description, SimLink, SimRoute, SimulationRequest};

use crate::console::Console;
use crate::exit_reason::ExitReason;
use crate::hosts;
use crate::options::Options;

pub(crate) struct SimulatedJob {
    pub placement: Placement,
    description: Description,
}

impl SimulatedJob {
    /// Only a host list on the command line counts: any other names real hosts.
    pub fn new(
        name: &str,
        options: &Options,
        console: &mut Console,
    ) -> Result<SimulatedJob, ExitReason> {
        if options.parts.len() > 1 {
            return Err(ExitReason::usage("-platform simulates one program, and not several"));
        }
        let platform = Platform::open(name).map_err(ExitReason::usage)?;
        for ignored in &platform.ignored {
            console.say(format!("warning: {ignored}"));
        }
        let list = hosts::named(options).transpose().map_err(ExitReason::usage)?;
        let placing = Placing { local: Local::Anywhere, ..hosts::placing(options) };
        let mut list = list.unwrap_or_else(|| platform.host_list());
        if let Some(ranks) = options.ranks_per_host {
            list.set_slots(ranks).map_err(ExitReason::usage)?;
        }
        let placement = list.place(&placing, "");
        let placement = placement.map_err(ExitReason::usage)?;
        let nodes = platform.nodes_of(&placement).map_err(ExitReason::usage)?;
        Ok(SimulatedJob { description: describe(platform, &placement, nodes), placement })
    }

    /// Passes the network to `program`. A program that cannot simulate is refused: it would ignore
    /// the network, and run for real as a job of one rank.
    pub fn hand_to(&self, program: &Path) -> Result<SimulationRequest, ExitReason> {
        let name = program.display();
        let executable = std::fs::read(program)
            .map_err(|error| ExitReason::usage(format!("cannot read {name}: {error}")))?;
        if memchr::memmem::find(&executable, &simulation::marker()).is_none() {
            return Err(ExitReason::usage(format!(
                "-platform cannot simulate {name}: all simulated ranks share one process, which \
                 only a Rust program that calls `superstep::run` allows. A C program, a script or \
                 a program that uses `Bsp::join` needs real processes"
            )));
        }
        SimulationRequest::new(&self.description).map_err(|error| {
            ExitReason::host(format!("cannot hand the network to {name}: {error}"))
        })
    }
}

fn describe(platform: Platform, placement: &Placement, nodes: Vec<usize>) -> Description {
    let links = platform.links.iter();
    let routes = platform.routes.into_iter();
    Description {
        host_of: placement.host_of.clone(),
        hosts: placement.hosts.iter().map(|host| host.name.clone()).zip(nodes).collect(),
        links: links
            .map(|link| SimLink {
                bandwidth: link.bandwidth,
                latency: link.latency,
                shared: link.shared,
            })
            .collect(),
        routes: routes
            .map(|route| SimRoute { from: route.from, to: route.to, links: route.links })
            .collect(),
        routing: match platform.routing {
            Routing::Full => simulation::SimRouting::Full,
            Routing::Shortest => simulation::SimRouting::Shortest,
            Routing::Through(node) => simulation::SimRouting::Through(node),
        },
    }
}
