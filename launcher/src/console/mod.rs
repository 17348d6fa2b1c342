//! The launcher's stdout and stderr: the ranks' output, and its own messages.

mod input;
mod lines;
mod repeats;
mod terminal;
mod writer;

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use superstep_runtime::Error;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, sleep_until};

pub(crate) use self::input::Input;
use self::lines::LineMerger;
pub(crate) use self::lines::Style;
use self::repeats::RepeatFilter;
use self::writer::{Credit, Destination, WriteRequest, WriteResult};
use crate::exit_reason::ExitReason;
use crate::wire::{Output, Stream};

/// How long finished lines wait behind another rank's unfinished one.
const LONGEST_LINE_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Console {
    /// Stdout, then stderr. If they are the same file there is one, so that lines stay whole in it.
    files: Vec<OutputFile>,
    results: UnboundedReceiver<WriteResult>,
    /// Write requests that have not completed.
    pending: usize,
    blocked_since: Option<Instant>,
    /// `--output-dir`.
    folder: Option<PathBuf>,
    repeats: Option<RepeatFilter>,
    verbose: bool,
}

struct OutputFile {
    lines: LineMerger,
    writer: mpsc::Sender<WriteRequest>,
}

impl Console {
    pub fn open(verbose: bool) -> io::Result<Console> {
        let identity = |stat: rustix::fs::Stat| (stat.st_dev, stat.st_ino);
        let are_same_file = rustix::fs::fstat(io::stdout()).map(identity)
            == rustix::fs::fstat(io::stderr()).map(identity);
        let (result_sender, results) = unbounded_channel();
        let count = if are_same_file { 1 } else { 2 };
        let mut files = Vec::new();
        for _ in 0..count {
            files.push(OutputFile {
                lines: LineMerger::default(),
                writer: writer::spawn(result_sender.clone())?,
            });
        }
        Ok(Console {
            files,
            results,
            pending: 0,
            blocked_since: None,
            folder: None,
            repeats: None,
            verbose,
        })
    }

    pub fn set_style(&mut self, style: &Style) {
        for file in &mut self.files {
            file.lines = LineMerger::new(style.clone());
        }
    }

    /// Sends the output of `ranks` ranks to files in `folder`, which start empty.
    pub fn redirect(&mut self, folder: &Path, ranks: usize) -> Result<(), ExitReason> {
        create_files(folder, ranks).map_err(|error| {
            ExitReason::usage(format!("cannot write to {}: {error}", folder.display()))
        })?;
        self.folder = Some(folder.to_owned());
        Ok(())
    }

    /// Prints a message of the launcher's own on stderr.
    pub fn say(&mut self, message: impl Display) {
        let stderr = self.files.len() - 1;
        self.files[stderr].lines.announce(&format!("bsprun: {}\n", message.to_string().trim_end()));
        self.flush(stderr, None);
    }

    /// Like [`say`](Self::say), but only with `--verbose`.
    pub fn say_verbose(&mut self, message: impl Display) {
        if self.verbose {
            self.say(message);
        }
    }

    /// Prints lines of the launcher's own on stdout.
    pub fn print(&mut self, text: &str) {
        self.files[0].lines.announce(text);
        self.flush(0, None);
    }

    /// From now on, drops what ranks print of this failure.
    pub fn suppress_repeats_of(&mut self, failure: &Error) {
        self.repeats = Some(RepeatFilter::new(failure));
    }

    /// Shows output from `host`. [`written`](Self::written) returns the credit for it later.
    pub fn show(&mut self, host: usize, outputs: Vec<Output>) {
        let mut costs = [0; 2];
        for output in outputs {
            let cost = output.cost();
            let Output { rank, stream, bytes } = output;
            if let Some(folder) = &self.folder {
                let destination = Destination::File(rank_file(folder, rank, stream));
                self.send(
                    0,
                    WriteRequest { destination, bytes: bytes.into(), credit: Some((host, cost)) },
                );
                continue;
            }
            let file = if stream == Stream::Out { 0 } else { self.files.len() - 1 };
            costs[file] += cost;
            let lines = &mut self.files[file].lines;
            let filtered = match &mut self.repeats {
                Some(repeats) if stream == Stream::Err => Some(repeats.filter(rank, &bytes)),
                _ => None,
            };
            let text = filtered.as_deref().unwrap_or(&bytes);
            if !text.is_empty() {
                lines.write(rank, text);
            }
            if bytes.is_empty() {
                lines.end(rank);
            }
        }
        for (file, cost) in costs.into_iter().enumerate().filter(|&(_, cost)| cost > 0) {
            self.flush(file, Some((host, cost)));
        }
    }

    /// The user has typed `input`.
    pub fn typed(&mut self, input: &[u8]) {
        if input.ends_with(b"\n") && io::stdin().is_terminal() && io::stdout().is_terminal() {
            self.files[0].lines.answered();
            self.flush(0, None);
        }
    }

    /// Waits for something to be written, and returns the credit that it frees. Cancel safe.
    pub async fn written(&mut self) -> Result<Option<Credit>, ExitReason> {
        loop {
            // Time spent on writes does not count towards the limit: while the reader of our output
            // is behind, a rank may be unable to finish its line.
            let is_blocked = self.files.iter().any(|file| file.lines.is_blocked());
            let since = is_blocked.then(|| self.blocked_since.unwrap_or_else(Instant::now));
            self.blocked_since = since;
            let began = Instant::now();
            let idle = self.pending == 0;
            tokio::select! {
                Some((credit, written)) = self.results.recv() => {
                    self.pending -= 1;
                    self.blocked_since = since.map(|since| since + began.elapsed());
                    return written.map(|()| credit);
                }
                () = sleep_until(since.unwrap_or(began) + LONGEST_LINE_WAIT), if is_blocked && idle => {
                    self.blocked_since = None;
                    self.for_each_file(|lines| if lines.is_blocked() { lines.interrupt() });
                }
            }
        }
    }

    /// Writes the lines that ranks have left unfinished.
    pub fn release(&mut self) {
        self.for_each_file(LineMerger::release_all);
    }

    /// Waits until everything has been written. Cancel safe.
    pub async fn drain(&mut self) -> Result<(), ExitReason> {
        while self.pending > 0 {
            self.written().await?;
        }
        Ok(())
    }

    fn for_each_file(&mut self, action: impl Fn(&mut LineMerger)) {
        for file in 0..self.files.len() {
            action(&mut self.files[file].lines);
            self.flush(file, None);
        }
    }

    fn flush(&mut self, file: usize, credit: Option<Credit>) {
        let bytes = self.files[file].lines.take();
        if !self.files.iter().any(|file| file.lines.is_blocked()) {
            self.blocked_since = None;
        }
        if !bytes.is_empty() || credit.is_some() {
            let destination = if file == 0 { Destination::Stdout } else { Destination::Stderr };
            self.send(file, WriteRequest { destination, bytes, credit });
        }
    }

    fn send(&mut self, file: usize, request: WriteRequest) {
        if self.files[file].writer.send(request).is_ok() {
            self.pending += 1;
        }
    }
}

fn create_files(folder: &Path, ranks: usize) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    for rank in 0..ranks {
        for stream in [Stream::Out, Stream::Err] {
            std::fs::File::create(rank_file(folder, rank, stream))?;
        }
    }
    Ok(())
}

fn rank_file(folder: &Path, rank: usize, stream: Stream) -> PathBuf {
    folder.join(format!("{rank}.{}", if stream == Stream::Out { "out" } else { "err" }))
}
