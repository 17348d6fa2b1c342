//! Running `bsprun` from a test, and using the test's own executable as the program.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use superstep::Bsp;
use superstep::testing::Processes;

pub const BSPRUN: &str = env!("CARGO_BIN_EXE_bsprun");

/// Only a hang takes this long, however loaded the machine.
const HANG_TIMEOUT: Duration = Duration::from_secs(120);

/// A job of `ranks` over shared memory, over TCP, and over both.
pub fn on_every_transport(ranks: usize) -> [Processes; 3] {
    let job = |transport| Processes::new(ranks).setting("BSP_TRANSPORT", transport);
    let hosts = Vec::from_iter((0..ranks).map(|rank| rank % 3 / 2));
    [job("auto"), job("tcp"), job("auto").hosts(&hosts)]
}

/// The bytes of a field of this process's `/proc` status, such as `VmHWM`.
pub fn own_memory(field: &str) -> usize {
    let kib = status_of(std::process::id(), field).unwrap();
    kib.trim_end_matches(" kB").parse::<usize>().unwrap() << 10
}

/// Gives a function for how far this process's peak of memory has risen since now, but for what it
/// shares with other ranks. That has a bound of its own.
pub fn memory_growth() -> impl Fn() -> usize {
    let peak = || own_memory("VmHWM") - own_memory("RssShmem");
    let before = peak();
    move || peak().saturating_sub(before)
}

/// `bsprun`, with no host file, scheduler or setting from the environment of the tests.
pub fn bsprun() -> Command {
    isolated(BSPRUN)
}

/// Runs `bsprun` in `folder`. `line` is split at spaces; `extra` is not.
pub fn run_in(folder: &Path, line: &str, extra: &[&str]) -> Ended {
    bsprun().current_dir(folder).args(line.split(' ')).args(extra).finish()
}

/// Cargo builds `libsuperstep_{face}.a` as a dependency of these tests, under a name with a hash in it.
pub fn archive(face: &str) -> PathBuf {
    let is_archive = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with(&format!("libsuperstep_{face}-")) && name.ends_with(".a")
    };
    let folder = std::fs::read_dir(std::env::current_exe().unwrap().with_file_name("")).unwrap();
    let archives = folder.map(|entry| entry.unwrap().path()).filter(is_archive);
    archives.max_by_key(|path| path.metadata().unwrap().modified().ok()).expect("the C library")
}

pub fn example(name: &str) -> PathBuf {
    let program = Path::new(BSPRUN).with_file_name("examples").join(name);
    assert!(program.exists(), "a run of this test alone needs `cargo build --examples` first");
    program
}

#[allow(unsafe_code)]
pub fn isolated(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", "/usr/bin:/bin:/usr/sbin:/sbin").env("HOME", "/nonexistent");
    // A shell starts its background jobs with these ignored, and `bsprun` would leave them so.
    let reset = || {
        for signal in [libc::SIGINT, libc::SIGQUIT] {
            // SAFETY: this installs no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls.
    unsafe { std::os::unix::process::CommandExt::pre_exec(&mut command, reset) };
    command
}

/// Makes the calling test a BSP program too. In a rank, it runs `body` and exits. In the test, it
/// returns the program and the arguments that get there. Only the line `running 1 test` is added.
pub fn program<F: AsyncFn(&mut Bsp) -> superstep::Result<()>>(body: F) -> [String; 6] {
    program_named::<F>(|| superstep::run(body))
}

/// As [`program`], with a `main` that joins the job by itself.
pub fn program_of<F: FnOnce() -> superstep::Result<()>>(main: F) -> [String; 6] {
    program_named::<F>(main)
}

/// `F` is a closure in the test function, so its type's name contains the test's path.
fn program_named<F>(main: impl FnOnce() -> superstep::Result<()>) -> [String; 6] {
    if std::env::var_os("BSP_RANK").is_some() {
        let outcome = main().inspect_err(|error| eprintln!("Error: {error:?}"));
        std::process::exit(outcome.map_or(1, |()| 0));
    }
    let (_crate, path) = std::any::type_name::<F>().split_once("::").unwrap();
    let test = path.split("::{{closure}}").next().unwrap();
    let own = std::env::current_exe().unwrap();
    [own.to_str().unwrap(), test, "--exact", "--include-ignored", "--nocapture", "--quiet"]
        .map(String::from)
}

pub trait Launch {
    /// Adds `sh -c script` as the program.
    fn script(&mut self, script: &str) -> &mut Self;
    fn start(&mut self) -> Job;
    fn finish(&mut self) -> Ended {
        self.start().finish()
    }
}

impl Launch for Command {
    fn script(&mut self, script: &str) -> &mut Self {
        self.args(["sh", "-c", script])
    }

    fn start(&mut self) -> Job {
        self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.spawn().unwrap();
        let stdout = Stream::new(child.stdout.take().unwrap());
        let stderr = Stream::new(child.stderr.take().unwrap());
        Job { stdin: child.stdin.take(), command: format!("{self:?}"), child, stdout, stderr }
    }
}

/// Every `step`th case of a long test, or all of them if `EXHAUSTIVE` is set.
pub fn slice_of<T>(cases: impl IntoIterator<Item = T>, step: usize) -> impl Iterator<Item = T> {
    cases.into_iter().step_by(if std::env::var_os("EXHAUSTIVE").is_some() { 1 } else { step })
}

/// A running command.
pub struct Job {
    command: String,
    child: Child,
    stdin: Option<ChildStdin>,
    pub stdout: Stream,
    pub stderr: Stream,
}

impl Job {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        send(self.id(), signal);
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    /// Closes stdin and waits for the end.
    pub fn finish(mut self) -> Ended {
        self.stdin = None;
        while self.stdout.read_more() {}
        while self.stderr.read_more() {}
        let status = self.child.wait().unwrap().code();
        let bytes = std::mem::take(&mut self.stdout.bytes);
        Ended {
            command: std::mem::take(&mut self.command),
            status,
            stdout: String::from_utf8_lossy(&bytes).into(),
            bytes,
            stderr: self.stderr.text(),
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// One of a command's outputs, as far as it has been read.
pub struct Stream {
    chunks: Receiver<Vec<u8>>,
    bytes: Vec<u8>,
}

impl Stream {
    pub fn new(mut source: impl Read + Send + 'static) -> Stream {
        let (sender, chunks) = channel();
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = source.read(&mut buffer)
                && sender.send(buffer[..length].to_vec()).is_ok()
            {}
        });
        Stream { chunks, bytes: Vec::new() }
    }

    /// Reads until `wanted` has come `times` times, and returns all the text so far.
    #[track_caller]
    pub fn expect(&mut self, wanted: &str, times: usize) -> String {
        while self.text().matches(wanted).count() < times {
            assert!(self.read_more(), "expected {wanted:?} {times} times in {:?}", self.text());
        }
        self.text()
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into()
    }

    #[track_caller]
    fn read_more(&mut self) -> bool {
        match self.chunks.recv_timeout(HANG_TIMEOUT) {
            Err(RecvTimeoutError::Timeout) => panic!("the command hangs after {:?}", self.text()),
            chunk => chunk.map(|chunk| self.bytes.extend(chunk)).is_ok(),
        }
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ended {
    pub command: String,
    /// None if a signal killed it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Stdout as it was written.
    pub bytes: Vec<u8>,
}

impl Ended {
    /// Requires this status, and each of `words` on stderr.
    #[track_caller]
    pub fn expect(self, status: i32, words: &[&str]) -> Ended {
        let is_right =
            self.status == Some(status) && words.iter().all(|word| self.stderr.contains(word));
        assert!(
            is_right,
            "expected {status} and {words:?} of {}, got {:?}:\n{}\n{:.4000}",
            self.command, self.status, self.stderr, self.stdout
        );
        self
    }

    #[track_caller]
    pub fn ok(self) -> Ended {
        self.expect(0, &[])
    }

    /// Stdout, once the command has succeeded with nothing on stderr.
    #[track_caller]
    pub fn success(self) -> String {
        let ended = self.ok();
        assert_eq!(ended.stderr, "", "{}", ended.command);
        ended.stdout
    }

    /// Requires this status, and one line of stderr that has all of `parts`.
    #[track_caller]
    pub fn failure(&self, status: i32, parts: &[&str]) {
        let says_it = |line: &str| parts.iter().all(|part| line.contains(part));
        let is_right = self.status == Some(status) && self.stderr.lines().any(says_it);
        assert!(
            is_right,
            "expected {status} and {parts:?} of {}, got {:?}:\n{}",
            self.command, self.status, self.stderr
        );
    }

    /// Requires that the job was refused, with `message` said once.
    #[track_caller]
    pub fn refused(self, message: &str) {
        let ended = self.expect(2, &[message]);
        assert_eq!(
            (ended.stderr.matches(message).count(), &*ended.stdout),
            (1, ""),
            "{}",
            ended.stderr
        );
    }

    /// The objects on stdout, which must hold nothing else.
    #[track_caller]
    pub fn json(self) -> Vec<serde_json::Value> {
        self.ok().stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The lines of stdout, without those of the test harness.
    pub fn lines(&self) -> Vec<&str> {
        self.stdout.lines().filter(|line| !["", "running 1 test"].contains(line)).collect()
    }

    pub fn sorted_lines(&self) -> Vec<&str> {
        let mut lines = self.lines();
        lines.sort_unstable();
        lines
    }
}

/// A rank that prints its process id, that of a child and that of a daemon, and then waits.
pub const PROCESS_TREE: &str = r#"sleep 300 & child=$!
daemon=$(setsid sh -c 'sleep 300 >/dev/null 2>&1 & echo $!')
echo "pids $$ $child $daemon ."; wait"#;

/// Waits for `ranks` runs of [`PROCESS_TREE`], and returns their process ids, each rank's own first.
pub fn process_trees(job: &mut Job, ranks: usize) -> Vec<u32> {
    let pids: Vec<u32> =
        job.stdout.expect(" .\n", ranks).split_whitespace().flat_map(str::parse).collect();
    assert_eq!(pids.len(), 3 * ranks);
    pids
}

pub fn send(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// A field of a process's `/proc` status, if it exists.
pub fn status_of(pid: u32, field: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(
        status
            .lines()
            .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?
            .trim()
            .to_owned(),
    )
}

pub fn parent_of(pid: u32) -> u32 {
    status_of(pid, "PPid").unwrap().parse().unwrap()
}

pub fn is_running(pid: u32) -> bool {
    status_of(pid, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
}

#[track_caller]
pub fn assert_gone(pids: &[u32]) {
    assert!(!pids.iter().copied().any(is_running), "some of {pids:?} still run");
}

#[track_caller]
pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < HANG_TIMEOUT, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Writes an executable file. Another process does, because a descriptor of this one could leak
/// into a child of a parallel test and make the file busy.
pub fn write_executable(path: &Path, content: impl AsRef<[u8]>) {
    let mut job = isolated("sh")
        .args(["-c", r#"rm -f "$0" && cat >"$0" && chmod 755 "$0""#])
        .arg(path)
        .start();
    job.write(content.as_ref());
    job.finish().ok();
}

/// Pseudo-random bytes, with a period of about 100 kB.
pub fn noise(length: usize) -> Vec<u8> {
    let step = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    let block: Vec<u8> = std::iter::successors(Some(1), step)
        .map(|state| (state >> 24) as u8)
        .take(100_003)
        .collect();
    let mut bytes = block.repeat(length / block.len() + 1);
    bytes.truncate(length);
    bytes
}

/// A job in which every rank puts to every other, and checks what it receives.
pub async fn all_to_all(bsp: &mut superstep::Bsp) -> superstep::Result<()> {
    const BLOCK: usize = 10_000;
    let (rank, size) = (bsp.rank(), bsp.size());
    let inbox = bsp.register(vec![0; size * BLOCK]);
    for peer in 0..size {
        bsp.put(peer, inbox, rank * BLOCK, &[rank * size + peer; BLOCK]);
    }
    bsp.sync().await?;
    for (peer, block) in bsp[inbox].chunks(BLOCK).enumerate() {
        assert!(block == [peer * size + rank; BLOCK]);
    }
    println!("{} is up", bsp.host_name());
    Ok(())
}

/// A job that says when each rank is up, and then keeps all its connections busy for ever.
pub async fn endless(bsp: &mut superstep::Bsp) -> superstep::Result<()> {
    all_to_all(bsp).await?;
    loop {
        bsp.sync().await?;
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}
