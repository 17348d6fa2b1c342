//! The command that starts one rank.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::Errno;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{OptionalActions, OutputModes, Winsize, tcgetattr, tcsetattr, tcsetwinsize};

use super::preparation::Runnable;
use crate::executable;
use crate::login::slurm::IN_STEP;

pub(super) fn command(program: &Runnable, is_debugged: bool) -> Command {
    let mut command = Command::new(if is_debugged { "gdb".as_ref() } else { &*program.path });
    if is_debugged {
        command.args(["-quiet", "-return-child-result", "--args"]).arg(&program.path);
    } else {
        command.arg0(&program.command[0]);
    }
    command.args(&program.command[1..]).env_remove(IN_STEP);
    command.envs(program.environment.iter().cloned());
    if let Some(directory) = &program.directory {
        command.current_dir(directory);
    }
    command
}

/// A terminal of this many rows and columns: the agent's end, and the debugger's.
pub(super) fn open_terminal((ws_row, ws_col): (u16, u16)) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags)?;
    unlockpt(&master)?;
    let terminal = ioctl_tiocgptpeer(&master, flags)?;
    tcsetwinsize(&terminal, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 })?;
    // The user's own terminal turns newlines into line ends.
    let mut modes = tcgetattr(&terminal)?;
    modes.output_modes -= OutputModes::ONLCR;
    tcsetattr(&terminal, OptionalActions::Now, &modes)?;
    rustix::io::ioctl_fionbio(&master, true)?;
    Ok((master, terminal))
}

pub(super) fn explain(program: &Runnable, is_debugged: bool, error: &io::Error) -> io::Error {
    if is_debugged {
        return io::Error::other(format!(
            "cannot run gdb: {error}\n--debug needs it on that host."
        ));
    }
    let remedy = match Errno::from_io_error(error) {
        Some(Errno::AGAIN) => {
            Some("There are too many processes: raise the limit (ulimit -u).".into())
        }
        Some(Errno::ACCESS) => executable::diagnose(&program.path)
            .or(Some("It lacks execute permission, or its file system is mounted noexec.".into())),
        Some(Errno::NOENT) if program.path.is_symlink() && !program.path.exists() => {
            let target = std::iter::successors(Some(program.path.clone()), |link| {
                Some(link.parent()?.join(link.read_link().ok()?))
            });
            let target = target.take(40).last().unwrap_or_default();
            Some(format!(
                "It is a link to {}, which that host lacks: install it there, or --stage its folder.",
                target.display()
            ))
        }
        _ => executable::diagnose(&program.path),
    };
    let (path, remedy) = (program.path.display(), remedy.unwrap_or_default());
    io::Error::other(format!("cannot run {path}: {error}\n{remedy}").trim_end())
}
