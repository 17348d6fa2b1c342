//! Which of the launcher's variables the ranks get.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::exit_reason::ExitReason;
use crate::login::{LoginMethod, slurm};
use crate::options::Options;
use crate::wire::Environment;

pub(crate) type Variables = Vec<(OsString, OsString)>;

// In these lists, a last `*` stands for any ending.

const OWN: &[&str] = &["BSP_*", "RUST_*"];

const SEARCH_PATHS: &[&str] = &["PATH", "LD_LIBRARY_PATH", "PYTHONPATH"];

/// The locale, and the settings of libraries that must be alike on all ranks.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "LANG", "LANGUAGE", "LC_*",
    "OMP_*", "GOMP_*", "KMP_*", "RAYON_*",
    "OPENBLAS_*", "GOTO_NUM_THREADS", "MKL_*", "BLIS_*", "FLEXIBLAS*", "VECLIB_MAXIMUM_THREADS",
    "PYTHON*", "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "NUMEXPR_*", "NUMBA_*",
];

/// What describes this machine or this login, and would be false elsewhere.
#[rustfmt::skip]
const LOCAL: &[&str] = &[
    "HOME", "USER", "LOGNAME", "SHELL", "MAIL", "PWD", "OLDPWD", "SHLVL", "_", "TMPDIR",
    "HOST", "HOSTNAME", "HOSTTYPE", "MACHTYPE", "OSTYPE",
    "SSH_*", "KRB5CCNAME", "GPG_*", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_*",
    "XDG_RUNTIME_DIR", "XDG_SESSION_*", "XDG_SEAT", "XDG_VTNR", "TMUX*", "STY",
    "SLURMD_*", "SLURM_NODEID", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_TASK_PID", "SLURM_STEP*",
];

fn is_in(list: &[&str], name: &OsStr) -> bool {
    list.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => name.as_bytes().starts_with(start.as_bytes()),
        None => name == *pattern,
    })
}

/// The variables that the user has asked for, with `own` exports for one of the job's programs.
pub(crate) fn requested(options: &Options, own: &[OsString]) -> Result<Variables, ExitReason> {
    let mut variables: Variables = std::env::vars_os().filter(|it| is_in(OWN, &it.0)).collect();
    // Python would hold back what it prints to a pipe, and lose it if the job failed.
    if std::env::var_os("PYTHONUNBUFFERED").is_none() {
        variables.push(("PYTHONUNBUFFERED".into(), "1".into()));
    }
    for export in options.export.iter().chain(own) {
        let mut parts = export.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        // The value may be a secret, so no message repeats it.
        let name = parts.next().filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| ExitReason::usage("one -x names no variable"))?;
        let value = parts.next().map(OsStr::to_owned).or_else(|| std::env::var_os(name));
        let value = value
            .ok_or_else(|| ExitReason::usage(format!("-x {0}: {0} is not set", name.display())))?;
        variables.push((name.to_owned(), value));
    }
    // A rank needs this setting before it has joined, and so reads it from its own environment.
    variables.extend(options.transport.iter().map(|value| ("BSP_TRANSPORT".into(), value.into())));
    Ok(variables)
}

/// What an agent that is started by `method` does not inherit, and its ranks need.
pub(crate) fn lost_by(method: &LoginMethod, options: &Options) -> Environment {
    let all = std::env::vars_os;
    match method {
        LoginMethod::Direct => Environment::default(),
        LoginMethod::Srun => Environment {
            variables: all().filter(|(name, _)| is_in(slurm::FOR_RANKS, name)).collect(),
            ..Environment::default()
        },
        LoginMethod::Shell(_) => {
            let passes =
                |name: &OsStr| is_in(SETTINGS, name) || (options.export_all && !is_in(LOCAL, name));
            let (mut search_paths, mut variables): (Variables, Variables) =
                all().partition(|(name, _)| is_in(SEARCH_PATHS, name));
            search_paths.retain(|(_, value)| !value.is_empty());
            variables.retain(|(name, _)| passes(name));
            Environment { search_paths, variables }
        }
    }
}
