//! The command line.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum, ValueHint};
use superstep_runtime::raw::PROFILE_SETTING;
use superstep_runtime::raw::control::{parse_ports, settings};

use crate::command_line::Part;

const HOSTS: &str = "Ranks and hosts";
const LOGIN: &str = "Starting on other hosts";
const NETWORK: &str = "Network";
const STDIO: &str = "Input and output";
const SUPERVISION: &str = "Supervision";
const PACING: &str = "Pacing (off by default)";

/// What to run, where, and how.
#[derive(Args, Clone, Debug)]
pub struct Options {
    /// The program and its arguments. It is looked for in the working directory, beside bsprun,
    /// then on PATH. Every rank gets BSP_RANK and BSP_SIZE
    #[arg(value_name = "PROGRAM", trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments,
        required_unless_present_any = ["dry_run", "check"])]
    pub(crate) command: Vec<OsString>,

    /// The job's programs: one, but under the names `mpirun` and `mpiexec`.
    #[arg(skip)]
    pub(crate) parts: Vec<Part>,

    /// Whether the command has one of those names.
    #[arg(skip)]
    pub(crate) is_mpirun: bool,

    /// What the user should know about the command line.
    #[arg(skip)]
    pub(crate) notes: Vec<String>,

    /// How many ranks; more than the cores is fine [default: the hosts' slots, or this machine's
    /// cores]
    #[arg(short = 'n', long, visible_short_alias = 'p', visible_aliases = ["npes", "np"],
        env = "BSP_PROCS", value_name = "N", value_parser = count, help_heading = HOSTS)]
    pub(crate) nprocs: Option<usize>,

    /// A host file in the format of Oxford BSP, Open MPI, MPICH, Charm++, PBS, Grid Engine or Slurm
    /// [default: the scheduler's allocation, the file $BSPTCP_HOSTNAMES, ~/.bsptcphosts, or this
    /// machine]
    #[arg(long, visible_aliases = ["hostlist", "machinefile"], value_name = "FILE", help_heading = HOSTS)]
    pub(crate) hostfile: Option<PathBuf>,

    /// Hosts and their slots, such as 'ash,elm:2,node[1-8]'
    #[arg(long, value_name = "LIST", conflicts_with = "hostfile", help_heading = HOSTS)]
    pub(crate) hosts: Option<String>,

    /// Open MPI's file of each rank's host and cores
    #[arg(long, value_name = "FILE", conflicts_with = "platform", help_heading = HOSTS)]
    pub(crate) rankfile: Option<PathBuf>,

    /// Give every host this many slots
    #[arg(long, value_name = "N", value_parser = count, help_heading = HOSTS)]
    pub(crate) ranks_per_host: Option<usize>,

    /// Run all ranks on this machine, whatever host list exists
    #[arg(long, conflicts_with = "nolocal", help_heading = HOSTS)]
    pub(crate) loopback: bool,

    /// Put rank 0 on this machine
    #[arg(long, overrides_with = "nolocal", help_heading = HOSTS)]
    pub(crate) local: bool,

    /// Put no rank on this machine
    #[arg(long, help_heading = HOSTS)]
    pub(crate) nolocal: bool,

    /// Take the least loaded hosts first
    #[arg(long, overrides_with = "noload", help_heading = HOSTS)]
    pub(crate) load: bool,

    /// Take hosts in the order of the list (the default)
    #[arg(long, help_heading = HOSTS)]
    pub(crate) noload: bool,

    /// How ranks are assigned to hosts
    #[arg(long, value_name = "UNIT", default_value = "slot", help_heading = HOSTS)]
    pub(crate) map_by: MapByArg,

    /// What each rank is tied to
    #[arg(long, value_name = "UNIT", default_value = "none", help_heading = HOSTS)]
    pub(crate) bind_to: BindTo,

    /// Tie each rank to N cores, of one socket where they fit
    #[arg(long, value_name = "N", value_parser = count, help_heading = HOSTS)]
    pub(crate) cpus_per_rank: Option<usize>,

    /// The directory in which the ranks start [default: this one]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = HOSTS)]
    pub(crate) wdir: Option<PathBuf>,

    /// How ranks of one host talk: 'auto' is by shared memory where it can be set up
    /// [env: BSP_TRANSPORT]
    #[arg(long, value_name = "KIND", value_parser = ["auto", "tcp"], help_heading = HOSTS)]
    pub(crate) transport: Option<String>,

    /// Run the program on Superstep's MPI library in place of MPICH's [default: if it, or a program
    /// that it names, was built for MPICH or uses mpi4py]
    #[arg(long, overrides_with = "no_mpi", help_heading = HOSTS)]
    pub(crate) mpi: bool,

    /// Leave the program with the MPI library that it finds itself
    #[arg(long, help_heading = HOSTS)]
    pub(crate) no_mpi: bool,

    /// Simulate the ranks on a network: a SimGrid platform file, 'ring:32,100Gbps,1us',
    /// 'switch:16,100Mbps,50us', 'torus:4x4,1Gbps,5us' or 'fattree:8x4,1Gbps,5us'
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath,
        conflicts_with_all = ["check", "tag_output", "splitio", "output_dir"], help_heading = HOSTS)]
    pub(crate) platform: Option<String>,

    /// On a simulated network, charge each rank the processor time that it uses
    #[arg(long, requires = "platform", help_heading = HOSTS)]
    pub(crate) simulate_compute: bool,

    /// Print a line 'RANK HOST' for each rank and stop, without contacting any host
    #[arg(long, help_heading = HOSTS)]
    pub(crate) dry_run: bool,

    /// Log in to every host, connect every pair, and say what works and what to fix
    #[arg(long, conflicts_with = "dry_run", help_heading = LOGIN)]
    pub(crate) check: bool,

    /// The remote shell, called as 'CMD [ssh options] HOST COMMAND' [default: ssh, or srun inside
    /// a Slurm allocation]
    #[arg(long, value_name = "CMD", help_heading = LOGIN)]
    pub(crate) rsh: Option<String>,

    /// Call the remote shell as 'CMD HOST sh', with none of ssh's options
    #[arg(long, help_heading = LOGIN)]
    pub(crate) no_ssh_options: bool,

    /// Pass a variable to the ranks. Search paths, the locale, BSP_*, RUST_* and the settings of
    /// OpenMP, BLAS, rayon and Python always pass
    #[arg(short = 'x', long, value_name = "NAME[=VALUE]", help_heading = LOGIN)]
    pub(crate) export: Vec<OsString>,

    /// Pass all variables, but for those that describe this machine or this login
    #[arg(long, help_heading = LOGIN)]
    pub(crate) export_all: bool,

    /// Copy an input file or folder to the hosts, where it appears under the same path
    #[arg(long, value_name = "PATH", help_heading = LOGIN)]
    pub(crate) stage: Vec<PathBuf>,

    /// When the job ends, well or badly, bring this file or folder back from every host
    #[arg(long, value_name = "PATH", help_heading = LOGIN)]
    pub(crate) fetch: Vec<PathBuf>,

    /// Copy nothing: the hosts have bsprun and the program, at the same paths or on their PATH
    #[arg(long, conflicts_with = "stage", help_heading = LOGIN)]
    pub(crate) no_stage: bool,

    /// A bsprun built for the hosts, if they cannot run this one
    #[arg(long, value_name = "FILE", help_heading = LOGIN)]
    pub(crate) agent: Option<PathBuf>,

    /// The interfaces that carry data, by name or subnet, such as 'ib0' or '10.1.0.0/16,eth1'
    #[arg(long, env = "BSP_INTERFACE", value_name = "LIST", help_heading = NETWORK)]
    pub(crate) interface: Option<String>,

    /// The ports that ranks listen on, one for each rank of a host [default: any]
    #[arg(long, env = "BSP_PORTS", value_name = "FIRST-LAST", value_parser = parse_ports, help_heading = NETWORK)]
    pub(crate) ports: Option<RangeInclusive<u16>>,

    /// The rank that reads bsprun's standard input, or 'none' to leave it unread
    #[arg(long, value_name = "RANK", default_value = "0", value_parser = reader, help_heading = STDIO)]
    pub(crate) stdin: StdinReader,

    /// Begin each line with its rank
    #[arg(long, help_heading = STDIO)]
    pub(crate) tag_output: bool,

    /// Print a banner whenever the output passes to another rank
    #[arg(long, help_heading = STDIO)]
    pub(crate) splitio: bool,

    /// Write each rank's output to DIR/RANK.out and DIR/RANK.err instead
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath,
        conflicts_with_all = ["tag_output", "splitio"], help_heading = STDIO)]
    pub(crate) output_dir: Option<PathBuf>,

    /// Say what is being done
    #[arg(short, long, help_heading = STDIO)]
    pub(crate) verbose: bool,

    /// End the job after this long, such as 90s or 2h, and say what each rank was doing
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = SUPERVISION)]
    pub(crate) timeout: Option<Duration>,

    /// How long ranks have between a signal that bsprun passes on and SIGKILL [default: 2s, or
    /// Slurm's own time if the signal is Slurm's]
    #[arg(long, value_name = "TIME", value_parser = duration_or_zero, help_heading = SUPERVISION)]
    pub(crate) grace: Option<Duration>,

    /// Run this rank under gdb, on this terminal
    #[arg(long, value_name = "RANK", conflicts_with_all = ["stdin", "output_dir"],
        help_heading = SUPERVISION)]
    pub(crate) debug: Option<usize>,

    /// Call a host dead once it has been silent this long
    #[arg(long, env = "BSP_HOST_TIMEOUT", value_name = "TIME", default_value = "10s",
        value_parser = duration, help_heading = SUPERVISION)]
    pub(crate) host_timeout: Duration,

    /// What a deadlock that cannot be proved does [default: warn] [env: BSP_DEADLOCK]
    #[arg(long, value_name = "ACTION", value_parser = ["warn", "abort"], help_heading = SUPERVISION)]
    deadlock: Option<String>,

    /// Fail if ranks sync at different lines of their Rust source [env: BSP_CHECK_SYNCS]
    #[arg(long, help_heading = SUPERVISION)]
    check_syncs: bool,

    /// Record every superstep and collective, for Perfetto and 'bspbench report' [env: BSP_PROFILE]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = SUPERVISION)]
    profile: Option<String>,

    /// Microseconds that one packet occupies the medium
    #[arg(long, value_name = "MICROS", help_heading = PACING)]
    bspslotsize: Option<String>,

    /// Slots in a cycle; a rank sends one packet a cycle [default: 1]
    #[arg(long, value_name = "N", help_heading = PACING)]
    bspnoslots: Option<String>,

    /// The least microseconds between two packets of a rank
    #[arg(long, value_name = "MICROS", help_heading = PACING)]
    bspsendlatency: Option<String>,

    /// Microseconds for an empty message there and back, for the cost model
    #[arg(long, value_name = "MICROS", help_heading = PACING)]
    bsproundtrip: Option<String>,

    /// Bytes in a packet; K is 1024 [default: 1460]
    #[arg(long, value_name = "BYTES", help_heading = PACING)]
    bspbuffer: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum MapByArg {
    /// Fill a host's slots, then go on to the next
    Slot,
    /// One rank to each host in turn
    #[value(alias = "node")]
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum BindTo {
    /// Nothing: the system places the ranks
    None,
    /// One core
    Core,
    /// One socket
    Socket,
}

/// The rank that reads stdin, if any does.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StdinReader(pub Option<usize>);

impl Options {
    /// Whether these options run a job, rather than only look at the hosts.
    pub fn runs_a_job(&self) -> bool {
        !self.dry_run && !self.check
    }

    /// The program and its arguments.
    pub fn command(&self) -> &[OsString] {
        &self.command
    }

    /// The job's `BSP_*` settings: a flag overrides `-x`, which overrides the environment.
    pub fn settings(&self) -> BTreeMap<String, String> {
        let mut settings = settings();
        for (name, value) in self.export.iter().filter_map(|word| word.to_str()?.split_once('=')) {
            if name.starts_with("BSP_") {
                settings.insert(name.to_owned(), value.to_owned());
            }
        }
        for (name, value) in [
            ("BSP_CHECK_SYNCS", &self.check_syncs.then(|| "1".to_owned())),
            ("BSP_DEADLOCK", &self.deadlock),
            ("BSP_PLATFORM", &self.platform),
            ("BSP_TRANSPORT", &self.transport),
            (PROFILE_SETTING, &self.profile),
            ("BSP_SLOT_SIZE", &self.bspslotsize),
            ("BSP_SLOTS", &self.bspnoslots),
            ("BSP_SEND_LATENCY", &self.bspsendlatency),
            ("BSP_ROUND_TRIP", &self.bsproundtrip),
            ("BSP_PACKET_SIZE", &self.bspbuffer),
        ] {
            if let Some(value) = value {
                settings.insert(name.to_owned(), value.clone());
            }
        }
        settings
    }
}

fn count(text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|&count| count > 0);
    count.ok_or_else(|| "expected a whole number, at least 1".to_owned())
}

fn reader(text: &str) -> Result<StdinReader, &'static str> {
    let rank = (text != "none").then(|| text.parse()).transpose();
    rank.map(StdinReader).map_err(|_| "expected a rank, or none")
}

fn duration_or_zero(text: &str) -> Result<Duration, String> {
    if ["0", "0s"].contains(&text) { Ok(Duration::ZERO) } else { duration(text) }
}

fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
    let duration = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    let duration =
        duration.filter(|duration| (Duration::from_millis(1)..=LONGEST).contains(duration));
    duration
        .ok_or_else(|| "expected a time from 1ms to 10 years, such as 500ms, 30s or 2h".to_owned())
}
