//! A rank's process, as the simulator sees it.

use std::ffi::OsString;
use std::io::{self, BufReader, ErrorKind, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{FdFlags, fcntl_setfd};

use super::messages::{self, ToRank, ToSimulator, VARIABLE, VERSION};
use crate::job::coordinator::exit::Exit;
use crate::job::member::environment::{AGENT, LOCAL_RANK, LOCAL_SIZE, RANK, SECRET, SIZE};
use crate::job::simulation::request;

/// A process that the rank has started may hold its socket open, so its exit is looked for this often.
const EXIT_CHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// How every rank is started.
pub(super) struct Program<'a> {
    /// The executable, then its name and its arguments.
    pub(super) words: &'a [OsString],
    pub(super) host_of: &'a [usize],
    pub(super) arena: Option<&'a OwnedFd>,
}

pub(super) struct Child(BufReader<Connection>);

struct Connection {
    process: process::Child,
    socket: UnixStream,
}

impl Read for Connection {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut has_exited = false;
        loop {
            // A blocked `read` would also be woken whenever the rank takes a message.
            match poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], Some(&EXIT_CHECK))? {
                0 if has_exited => return Ok(0),
                0 => has_exited = self.process.try_wait()?.is_some(),
                _ => return self.socket.read(into),
            }
        }
    }
}

impl Child {
    /// All ranks write to the simulator's own streams, so their lines come in the order of their turns.
    pub(super) fn start(program: &Program<'_>, rank: usize) -> io::Result<Child> {
        let [path, name, arguments @ ..] = program.words else {
            return Err(io::Error::other("no program is named"));
        };
        let (socket, theirs) = UnixStream::pair()?;
        fcntl_setfd(&theirs, FdFlags::empty())?;
        program.arena.map(|arena| fcntl_setfd(arena, FdFlags::empty())).transpose()?;
        let inode = rustix::fs::fstat(&theirs)?.st_ino;
        let arena = program.arena.map_or(String::new(), |arena| arena.as_raw_fd().to_string());
        let beside =
            |ranks: &[usize]| ranks.iter().filter(|&&it| it == program.host_of[rank]).count();
        let places = [
            (RANK, rank),
            (SIZE, program.host_of.len()),
            (LOCAL_RANK, beside(&program.host_of[..rank])),
            (LOCAL_SIZE, beside(program.host_of)),
        ];
        let mut command = Command::new(path);
        command.arg0(name).args(arguments).envs(places.map(|(name, it)| (name, it.to_string())));
        command.env(VARIABLE, format!("{VERSION} {} {inode} {arena}", theirs.as_raw_fd()));
        command.env_remove(AGENT).env_remove(SECRET).env_remove(request::VARIABLE);
        let process =
            command.stdin(if rank == 0 { Stdio::inherit() } else { Stdio::null() }).spawn()?;
        Ok(Child(BufReader::new(Connection { process, socket })))
    }

    /// If the process has gone, the next [`receive`](Self::receive) says so.
    pub(super) fn send(&self, message: &ToRank) {
        let _ = messages::send(&self.0.get_ref().socket, message);
    }

    /// The next message, or else how the process has ended.
    pub(super) fn receive(&mut self) -> Result<ToSimulator, Option<Exit>> {
        messages::receive(&mut self.0).map_err(|error| {
            let process = &mut self.0.get_mut().process;
            // It has written something else to the socket, and would wait for good.
            if error.kind() == ErrorKind::Other {
                let _ = process.kill();
            }
            process.wait().ok().map(Exit::from)
        })
    }

    pub(super) fn has_exited(&mut self) -> bool {
        !matches!(self.0.get_mut().process.try_wait(), Ok(None))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
