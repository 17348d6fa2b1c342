//! Choosing the hosts, and how to log in to each.

use superstep_hostfiles::{Host, HostList, Local, MapBy, Placement, Placing};
use superstep_runtime::raw::control::Network;

use crate::exit_reason::ExitReason;
use crate::login::LoginMethod;
use crate::options::{self, Options};

pub(crate) struct Hosts {
    pub list: HostList,
    pub placing: Placing,
    /// This machine's name.
    here: String,
    /// How to log in to other machines.
    remote: LoginMethod,
}

impl Hosts {
    /// The real hosts. A simulation is one process on this machine.
    pub fn choose(options: &Options) -> Result<Hosts, ExitReason> {
        let here = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let list = if options.loopback || options.platform.is_some() {
            Ok(None)
        } else if let Some(list) = named(options) {
            list.map(Some)
        } else {
            HostList::discover(&variables)
        };
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let list =
            list.map_err(ExitReason::usage)?.unwrap_or_else(|| HostList::single(&here, cores()));
        let placing = match options.platform {
            Some(_) => Placing { ranks: Some(1), map_by: MapBy::Slot, local: Local::Anywhere },
            None => placing(options),
        };
        let remote = match &options.rsh {
            Some(command) => LoginMethod::Shell(
                shlex::split(command).filter(|words| !words.is_empty()).ok_or_else(|| {
                    ExitReason::usage(format!(
                        "--rsh {command:?} is empty, or has an unclosed quote"
                    ))
                })?,
            ),
            None if variables("SLURM_JOB_ID").is_some_and(|id| !id.is_empty()) => LoginMethod::Srun,
            None => LoginMethod::Shell(vec!["ssh".to_owned()]),
        };
        Ok(Hosts { list, placing, here, remote })
    }

    pub fn place(&self) -> Result<Placement, ExitReason> {
        self.list.place(&self.placing, &self.here).map_err(ExitReason::usage)
    }

    /// Every host that could be given a rank.
    pub fn candidates(&self) -> Vec<Host> {
        let is_excluded =
            |host: &&Host| self.placing.local == Local::Never && host.is_machine(&self.here);
        self.list.hosts().iter().filter(|host| !is_excluded(host)).cloned().collect()
    }

    pub fn login_method(&self, host: &Host) -> LoginMethod {
        // A user or a port asks for a login, even to this machine.
        let is_here = host.is_machine(&self.here) && host.user.is_none() && host.port.is_none();
        // A batch script runs with the resources of the whole node, but the shell of `salloc` or
        // `srun --pty` may not, so the ranks of an allocation always get a step of their own.
        let is_allocated = self.remote == LoginMethod::Srun
            && self.list.scheduler().is_some()
            && self.list.hosts().iter().any(|listed| listed.name == host.name);
        if is_here && !is_allocated { LoginMethod::Direct } else { self.remote.clone() }
    }
}

fn variables(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// The host list on the command line, if there is one.
pub(crate) fn named(options: &Options) -> Option<superstep_hostfiles::Result<HostList>> {
    let file = options.hostfile.as_ref().map(|file| HostList::read(file, &variables));
    file.or_else(|| options.hosts.as_deref().map(HostList::from_names))
}

pub(crate) fn placing(options: &Options) -> Placing {
    Placing {
        ranks: options.nprocs,
        map_by: if options.map_by == options::MapByArg::Host { MapBy::Host } else { MapBy::Slot },
        local: match (options.local, options.nolocal) {
            (true, _) => Local::First,
            (_, true) => Local::Never,
            _ => Local::Anywhere,
        },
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
