//! Choosing the hosts, and how to log in to each.

use std::net::{IpAddr, ToSocketAddrs};

use superstep_hostfiles::{Host, HostList, Local, MapBy, Placement, Placing};
use superstep_runtime::raw::control::Network;

use crate::exit_reason::ExitReason;
use crate::login::{LoginMethod, RemoteShell, slurm};
use crate::options::{self, Options};

pub(crate) struct Hosts {
    pub list: HostList,
    /// For each of the job's programs, its ranks and its own hosts, as far as they were given.
    parts: Vec<(Option<usize>, Option<HostList>)>,
    placing: Placing,
    /// This machine's name.
    here: String,
    /// How to log in to other machines.
    remote: LoginMethod,
}

impl Hosts {
    /// The real hosts. A simulation is one rank on this machine.
    pub fn choose(options: &Options) -> Result<Hosts, ExitReason> {
        let here = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let is_local = options.loopback || options.platform.is_some();
        let adjust = |mut list: HostList| {
            mark_own(&mut list, &here);
            if let Some(ranks) = options.ranks_per_host {
                list.set_slots(ranks)?;
            }
            Ok(list)
        };
        let list = match named(options).filter(|_| !is_local) {
            Some(list) => list.map(Some),
            None if is_local => Ok(None),
            None => HostList::discover(&variables),
        };
        let list = list.and_then(|list| {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let slots = cores / options.cpus_per_rank.unwrap_or(1);
            let list = list.unwrap_or_else(|| HostList::single(&here, slots));
            match options.rankfile.as_ref().filter(|_| !is_local) {
                Some(file) => adjust(list.read_rankfile(file)?),
                None => adjust(list),
            }
        });
        let list = list.map_err(ExitReason::usage)?;
        if list.is_rankfile() && (options.load || options.ranks_per_host.is_some()) {
            return Err(ExitReason::usage(
                "a rankfile places each rank, so no flag can place them",
            ));
        }
        let mut parts = Vec::new();
        for part in &options.parts {
            let own = part.hosts.as_ref().filter(|_| !is_local);
            let own = own.map(|names| adjust(HostList::from_names(names)?)).transpose();
            parts.push((part.ranks, own.map_err(ExitReason::usage)?));
        }
        let placing = match options.platform {
            Some(_) => Placing { ranks: Some(1), map_by: MapBy::Slot, local: Local::Anywhere },
            None => placing(options),
        };
        let remote = match &options.rsh {
            None if slurm::is_in_job() => LoginMethod::Srun,
            command => {
                let command = command.as_deref().unwrap_or("ssh");
                LoginMethod::Shell(RemoteShell::new(command, options.no_ssh_options)?)
            }
        };
        Ok(Hosts { list, parts, placing, here, remote })
    }

    /// The host of each rank, and the program that it runs.
    pub fn place(&self) -> Result<(Placement, Vec<usize>), ExitReason> {
        let place = |list: &HostList, ranks| {
            list.place(&Placing { ranks, ..self.placing }, &self.here).map_err(ExitReason::usage)
        };
        if self.parts.len() == 1 {
            let placement = place(&self.list, self.placing.ranks)?;
            let program_of = vec![0; placement.host_of.len()];
            return Ok((placement, program_of));
        }
        let sharing = self.parts.iter().filter(|(_, own)| own.is_none());
        let total = sharing.map(|(ranks, _)| ranks.unwrap_or(1)).fold(0, usize::saturating_add);
        let mut shared = place(&self.list, Some(total.max(1)))?;
        let (mut whole, mut program_of) = (Placement::default(), Vec::new());
        for (program, (ranks, own)) in self.parts.iter().enumerate() {
            match own {
                Some(own) => whole.append(&place(own, *ranks)?),
                None => {
                    let later = shared.host_of.split_off(ranks.unwrap_or(1));
                    whole.append(&shared);
                    shared.host_of = later;
                }
            }
            program_of.resize(whole.host_of.len(), program);
        }
        Ok((whole, program_of))
    }

    /// Every host of the job's list that could be given a rank.
    pub fn candidates(&self) -> Vec<Host> {
        let is_excluded =
            |host: &&Host| self.placing.local == Local::Never && host.is_machine(&self.here);
        self.list.hosts().iter().filter(|host| !is_excluded(host)).cloned().collect()
    }

    pub fn login_method(&self, host: &Host) -> LoginMethod {
        // A user or a port asks for a login, even to this machine.
        let is_here = host.is_machine(&self.here) && host.user.is_none() && host.port.is_none();
        let is_allocated = self.remote == LoginMethod::Srun
            && self.list.scheduler().is_some()
            && self.list.hosts().iter().any(|listed| listed.name == host.name);
        let is_direct = match is_allocated {
            // A batch script runs with the resources of the whole node, but the shell of `salloc` or
            // `srun --pty` may not, so the ranks of an allocation get a step of their own. In a
            // container there may be no `srun`, and the node may go by another name.
            true => (is_here || self.list.hosts().len() == 1) && !slurm::has_srun(),
            false => is_here,
        };
        if is_direct { LoginMethod::Direct } else { self.remote.clone() }
    }
}

/// Finds this machine under its addresses, and under longer names that lead to one of them.
fn mark_own(list: &mut HostList, here: &str) {
    let interfaces = std::cell::LazyCell::new(|| if_addrs::get_if_addrs().unwrap_or_default());
    let is_own = |address: IpAddr| {
        address.is_loopback() || interfaces.iter().any(|interface| interface.ip() == address)
    };
    let first_label = |name: &str| name.split('.').next().map(str::to_ascii_lowercase);
    let own_label = first_label(here);
    list.mark_own(|host| match host.name.parse() {
        Ok(address) => is_own(address),
        // No other name is looked up, so that a long list costs no queries.
        Err(_) if first_label(&host.name) == own_label && !host.is_machine(here) => {
            (&*host.name, 0).to_socket_addrs().into_iter().flatten().any(|at| is_own(at.ip()))
        }
        Err(_) => false,
    });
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
