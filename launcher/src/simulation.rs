//! `-platform`: placing ranks on a simulated network.

use std::os::fd::BorrowedFd;

use rustix::stdio::{stderr, stdout};
use superstep_hostfiles::platform::Platform;
use superstep_hostfiles::{Local, Placement, Placing};
use superstep_runtime::raw::simulation::{self, Description, SimHost, SimulationRequest};

use crate::console::Console;
use crate::exit_reason::ExitReason;
use crate::hosts;
use crate::options::Options;
use crate::program::Program;

/// As the first argument, it makes `bsprun` the simulator.
pub(crate) const SIMULATOR_FLAG: &str = "--as-simulator";

pub(crate) struct SimulatedJob {
    pub placement: Placement,
    description: Description,
}

fn file_of(stream: BorrowedFd<'_>) -> Option<impl PartialEq + use<>> {
    rustix::fs::fstat(stream).ok().map(|file| (file.st_dev, file.st_ino))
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
        let mut platform = Platform::open(name).map_err(ExitReason::usage)?;
        // SimGrid's order.
        if options.is_mpirun && std::path::Path::new(name).is_file() {
            platform.hosts.sort_by(|one, other| one.name.cmp(&other.name));
        }
        if let Some(ignored) = &platform.ignored {
            console.say(format!("warning: {ignored}"));
        }
        let spaced = options.hostfile.as_ref().and_then(|file| platform.hosts_with_spaces(file));
        let list = spaced.map(Ok).or_else(|| hosts::named(options));
        let list = list.transpose().map_err(ExitReason::usage)?;
        let placing = Placing { local: Local::Anywhere, ..hosts::placing(options) };
        let mut list = list.unwrap_or_else(|| platform.host_list());
        if let Some(ranks) = options.ranks_per_host {
            list.set_slots(ranks).map_err(ExitReason::usage)?;
        }
        let placement = list.place(&placing, "");
        let placement = placement.map_err(ExitReason::usage)?;
        let found = platform.hosts_of(&placement).map_err(ExitReason::usage)?;
        let hosts = placement.hosts.iter().zip(found).map(|(host, found)| SimHost {
            name: host.name.clone(),
            node: found.node,
            cores: found.cores,
        });
        let (host_of, hosts) = (placement.host_of.clone(), hosts.collect());
        let description = Description {
            host_of,
            hosts,
            network: platform.network,
            measures_compute: options.simulate_compute,
            merges_output: file_of(stdout()).is_some_and(|file| Some(file) == file_of(stderr())),
        };
        Ok(SimulatedJob { description, placement })
    }

    /// Passes the network to `program`, if it can run all ranks itself. Otherwise the program becomes
    /// the simulator, which starts a process for each.
    pub fn hand_to(&self, program: &mut Program) -> Result<SimulationRequest, ExitReason> {
        let name = program.path.display().to_string();
        let can_run_all_ranks = || {
            let executable = std::fs::read(&program.path).unwrap_or_default();
            simulation::can_run_all_ranks(|mark| memchr::memmem::find(&executable, mark).is_some())
        };
        let failed =
            |error| ExitReason::host(format!("cannot hand the network to {name}: {error}"));
        // Processor time is measured by process.
        if self.description.measures_compute || !can_run_all_ranks() {
            let path =
                std::mem::replace(&mut program.path, std::env::current_exe().map_err(failed)?);
            program.part.command.splice(..0, ["bsprun".into(), SIMULATOR_FLAG.into(), path.into()]);
        }
        let request = SimulationRequest::new(&self.description).map_err(failed)?;
        // The order of Python's sets would differ from run to run.
        const SEED: &str = "PYTHONHASHSEED";
        if std::env::var_os(SEED).is_none() {
            program.variables.insert(0, (SEED.into(), "0".into()));
        }
        program.variables.push((request.variable.0.into(), request.variable.1.clone().into()));
        Ok(request)
    }
}
