//! Choosing the hosts, and the way to each.

use superstep_hostfiles::{Host, HostList, Local, MapBy, Placement, Placing};
use superstep_runtime::internal::control::Network;

use crate::ending::Ending;
use crate::login::Route;
use crate::options::{self, Options};

pub(crate) struct Hosts {
    pub list: HostList,
    pub placing: Placing,
    /// This machine's name.
    here: String,
    /// The way to other machines.
    remote: Route,
}

impl Hosts {
    pub fn choose(options: &Options) -> Result<Hosts, Ending> {
        let variables = &|name: &str| std::env::var(name).ok();
        let here = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let list = match (&options.hostfile, &options.hosts) {
            _ if options.loopback => Ok(None),
            (Some(file), _) => HostList::read(file, variables).map(Some),
            (_, Some(names)) => HostList::from_names(names).map(Some),
            _ => HostList::discover(variables),
        };
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let list = list.map_err(Ending::usage)?.unwrap_or_else(|| HostList::single(&here, cores()));
        let placing = Placing {
            ranks: options.nprocs,
            map_by: if options.map_by == options::MapBy::Host { MapBy::Host } else { MapBy::Slot },
            local: match (options.local, options.nolocal) {
                (true, _) => Local::First,
                (_, true) => Local::Never,
                _ => Local::Anywhere,
            },
        };
        let remote = match &options.rsh {
            Some(command) => Route::Shell(
                shlex::split(command).filter(|words| !words.is_empty()).ok_or_else(|| {
                    Ending::usage(format!("--rsh {command:?} is empty, or has an unclosed quote"))
                })?,
            ),
            None if variables("SLURM_JOB_ID").is_some_and(|id| !id.is_empty()) => Route::Srun,
            None => Route::Shell(vec!["ssh".to_owned()]),
        };
        Ok(Hosts { list, placing, here, remote })
    }

    pub fn place(&self) -> Result<Placement, Ending> {
        self.list.place(&self.placing, &self.here).map_err(Ending::usage)
    }

    /// Every host that could be given a rank.
    pub fn candidates(&self) -> Vec<Host> {
        let is_barred =
            |host: &&Host| self.placing.local == Local::Never && host.is_machine(&self.here);
        self.list.hosts().iter().filter(|host| !is_barred(host)).cloned().collect()
    }

    pub fn route(&self, host: &Host) -> Route {
        // A user or a port asks for a login, even to this machine.
        let is_here = host.is_machine(&self.here) && host.user.is_none() && host.port.is_none();
        // A batch script runs with the resources of the whole node, but the shell of `salloc` or
        // `srun --pty` may not, so the ranks of an allocation always get a step of their own.
        let is_allocated = self.remote == Route::Srun
            && self.list.scheduler().is_some()
            && self.list.hosts().iter().any(|listed| listed.name == host.name);
        if is_here && !is_allocated { Route::Direct } else { self.remote.clone() }
    }
}

/// How the ranks of `host` listen and connect.
pub(crate) fn network(options: &Options, host: &Host) -> Network {
    Network {
        interface: options.interface.clone(),
        adapter: host.adapter.clone(),
        ports: options.ports.clone(),
        host_timeout: options.host_timeout,
    }
}
