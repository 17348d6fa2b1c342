//! `bsprun`: runs a program as many ranks, on this machine or on a cluster.

#[path = "../shared/documents.rs"]
mod documents;
mod tuning;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{FromArgMatches, Parser};
use superstep_launcher::{self as launcher, Options};

use tuning::JobTuning;

const EXAMPLES: &str = "\
Long flags may also be spelt with one dash, as in -npes, -hostfile and -local.
The common flags of mpirun work too: -H, -f, -ppn, -genv, --map-by ppr:2:node and others.

Examples:
  bsprun -npes 16 ppf 2 128000 10         16 ranks, on the hosts of ~/.bsptcphosts or else here
  bsprun --loopback -n 4 ./prog           4 ranks on this machine
  bsprun --hosts 'node[1-8]:4' ./prog     4 ranks on each of 8 hosts, which need only sshd
  bsprun --hosts 'node[1-8]' --check      find out what stops those hosts from working
  bsprun --stage in --fetch out ./prog    with no shared disk
  bsprun --tag-output hostname            any program runs
  bsprun -platform ring:8,1Gbps,5us ./prog    8 simulated hosts

While a job runs, SIGUSR1 to bsprun prints what each rank is doing.

Exit status:
  0      every rank exited with 0
  2      bad usage, or a bad host file
  124    --timeout ran out
  125    a host could not be started, or was lost
  other  that of the rank that failed first, or 128 + n for signal n";

/// Run a program as many ranks, on this machine or on a cluster
///
/// bsprun logs in to each host once, copies itself and the program there, starts the ranks and
/// gathers their output. If a rank fails or a host is lost, it ends the whole job and says why.
#[derive(Parser)]
#[command(name = "bsprun", version, after_help = EXAMPLES, args_override_self = true,
    override_usage = "bsprun [OPTIONS] PROGRAM [ARGS]...")]
struct Arguments {
    #[command(flatten)]
    launch: Options,
    #[command(flatten)]
    tuning: tuning::TuningFlags,
}

fn main() -> ExitCode {
    if let Some(status) = launcher::serve_if_asked() {
        return status;
    }
    let command = documents::command::<Arguments>();
    let (launch, matches) =
        launcher::parse(command, std::env::args_os()).unwrap_or_else(|error| error.exit());
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let arguments = Arguments { launch, ..arguments };
    ExitCode::from(run(arguments).unwrap_or_else(|cause| report_error(&cause, 2)))
}

/// Gives the exit status, or the reason why the job cannot start.
fn run(Arguments { launch, tuning }: Arguments) -> Result<u8, String> {
    let mut settings = launch.settings();
    let mut tuning = if launch.runs_a_job() {
        JobTuning::prepare(tuning, launch.command(), &mut settings)?
    } else {
        JobTuning::default()
    };
    let status = launcher::launch(&launch, settings, &mut |_rank, topic, data| {
        tuning.receive(topic, data);
    });
    match tuning.save(status != 0) {
        Ok(()) => Ok(status),
        Err(cause) => Ok(report_error(&cause, status.max(1))),
    }
}

fn report_error(cause: &str, status: u8) -> u8 {
    let _ = writeln!(io::stderr(), "bsprun: {cause}");
    status
}
