//! What a process learns of its job from its environment.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::SocketAddr;
use std::time::Duration;

use super::helpers::is_helper;
use crate::common::setup;
use crate::job::simulation::processes::member as simulated;
use crate::transport::tcp::network::{Network, parse_ports};
use crate::transport::tcp::secret::Secret;
use crate::{Result, sys};

pub(crate) const RANK: &str = "BSP_RANK";
pub(crate) const SIZE: &str = "BSP_SIZE";
pub(crate) const LOCAL_RANK: &str = "BSP_LOCAL_RANK";
pub(crate) const LOCAL_SIZE: &str = "BSP_LOCAL_SIZE";
pub(crate) const AGENT: &str = "BSP_AGENT";
pub(crate) const SECRET: &str = "BSP_SECRET";
pub(crate) const RENDEZVOUS: &str = "BSP_RENDEZVOUS";
/// The variables that place one rank in one job.
const PLACING: [&str; 7] = [RANK, SIZE, LOCAL_RANK, LOCAL_SIZE, AGENT, SECRET, RENDEZVOUS];

/// The most ranks in a job.
const MOST_RANKS: usize = 1_000_000;

/// This process's `BSP_*` variables, but for those that place one rank in one job.
pub fn settings() -> BTreeMap<String, String> {
    let own = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _)| name.starts_with("BSP_"))
        .filter(|(name, _)| !PLACING.contains(&name.as_str()));
    // `collect` would compile a sort of its own.
    let mut settings = BTreeMap::new();
    settings.extend(own);
    settings
}

/// This process's rank and the size of its job, without joining it.
pub fn launched() -> Result<(usize, usize)> {
    if simulated::process().is_some() {
        let number = |name| parse(name, &variable(name).unwrap_or_default(), str::parse);
        return Ok((number(RANK)?, number(SIZE)?));
    }
    Ok(Launch::read()?.map_or((0, 1), |launch| (launch.rank, launch.size)))
}

/// How a rank finds its job.
pub(crate) struct Launch {
    pub(crate) rank: usize,
    pub(crate) size: usize,
    pub(crate) secret: Secret,
    pub(crate) control: ControlAddress,
}

/// Where a rank's control connection leads.
pub(crate) enum ControlAddress {
    Agent(SocketAddr),
    /// `host:port` of rank 0.
    Rendezvous(String),
}

impl Launch {
    /// `None` for a process that nobody launched, or that a rank has started.
    pub(crate) fn read() -> Result<Option<Launch>> {
        if is_helper() {
            return Ok(None);
        }
        let (control, by) = match (variable(AGENT), variable(RENDEZVOUS)) {
            (Some(agent), _) => (ControlAddress::Agent(parse(AGENT, &agent, str::parse)?), AGENT),
            (None, Some(address)) => (ControlAddress::Rendezvous(address), RENDEZVOUS),
            (None, None) => return refuse_foreign_launch().map(|()| None),
        };
        let required =
            |name| variable(name).ok_or_else(|| setup(format!("{by} is set, but {name} is not")));
        let rank = parse(RANK, &required(RANK)?, str::parse)?;
        let size = parse(SIZE, &required(SIZE)?, str::parse)?;
        if !(1..=MOST_RANKS).contains(&size) {
            return Err(setup(format!("{SIZE} is {size}, and must be from 1 to {MOST_RANKS}")));
        }
        if rank >= size {
            return Err(setup(format!(
                "{RANK} is {rank}, and must be below {SIZE}, which is {size}"
            )));
        }
        Ok(Some(Launch { rank, size, secret: Secret::from_text(required(SECRET)?), control }))
    }
}

/// Several tasks that each ran as a job of one rank would give a plausible, wrong answer.
fn refuse_foreign_launch() -> Result<()> {
    let launchers = [
        ("SLURM_STEP_NUM_TASKS", "srun"),
        ("OMPI_COMM_WORLD_SIZE", "mpirun"),
        ("PMI_SIZE", "mpirun"),
        (SIZE, "a launcher that set BSP_SIZE"),
    ];
    for (name, launcher) in launchers {
        let tasks = variable(name).and_then(|tasks| tasks.parse().ok()).unwrap_or(1usize);
        if tasks > 1 && !(launcher == "srun" && is_in_slurm_shell()) {
            let words: Vec<String> =
                std::env::args_os().map(|word| word.display().to_string()).collect();
            let line = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
            return Err(setup(format!(
                "this is one of {tasks} tasks of {launcher}, which cannot find one another; \
                 run `bsprun -npes {tasks} {line}` instead, or set {RENDEZVOUS}"
            )));
        }
    }
    Ok(())
}

/// `srun --pty` starts one shell, as task 0, whatever the count of tasks. The steps that the user
/// starts from it inherit its variable, but not its terminal.
fn is_in_slurm_shell() -> bool {
    variable("SLURM_PTY_PORT").is_some()
        && variable("SLURM_PROCID").is_none_or(|task| task == "0" && sys::has_terminal())
}

impl Network {
    /// For jobs without `bsprun`, whose flags read the same variables.
    pub(crate) fn from_settings(settings: &BTreeMap<String, String>) -> Result<Network> {
        let setting = |name| settings.get(name).filter(|value| !value.is_empty());
        let ports = setting("BSP_PORTS").map(|ports| parse("BSP_PORTS", ports, parse_ports));
        Ok(Network {
            interface: setting("BSP_INTERFACE").cloned(),
            adapter: None,
            ports: ports.transpose()?,
            host_timeout: duration(settings, "BSP_HOST_TIMEOUT", Network::default().host_timeout)?,
        })
    }
}

/// A setting in seconds, or with a unit.
pub(crate) fn duration(
    settings: &BTreeMap<String, String>,
    name: &str,
    default: Duration,
) -> Result<Duration> {
    let Some(text) = settings.get(name).filter(|text| !text.is_empty()) else { return Ok(default) };
    parse(name, text, |text| {
        let seconds =
            text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let duration = seconds.or_else(|| humantime::parse_duration(text).ok());
        let sensible = Duration::from_millis(1)..=Duration::from_secs(u32::MAX.into());
        duration
            .filter(|duration| sensible.contains(duration))
            .ok_or("not a time such as 30s or 5min")
    })
}

pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

fn parse<T, E: Display>(
    name: &str,
    text: &str,
    parser: impl FnOnce(&str) -> Result<T, E>,
) -> Result<T> {
    parser(text.trim()).map_err(|error| setup(format!("{name}={text}: {error}")))
}
