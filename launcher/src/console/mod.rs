//! The launcher's stdout and stderr: the ranks' output, and its own messages.

mod echoes;
mod input;
mod lines;
mod sink;

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use superstep_runtime::Error;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, sleep_until};

use self::echoes::Echoes;
pub(crate) use self::input::Input;
use self::lines::Lines;
pub(crate) use self::lines::Style;
use self::sink::{Credit, Errand, Receipt, Target};
use crate::ending::Ending;
use crate::wire::{Output, Stream};

/// How long finished lines wait behind another rank's unfinished one.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Console {
    /// Stdout, then stderr. If they are the same file there is one, so that lines stay whole in it.
    outlets: Vec<Outlet>,
    receipts: UnboundedReceiver<Receipt>,
    /// Errands not yet answered.
    pending: usize,
    blocked_since: Option<Instant>,
    folder: Option<PathBuf>,
    echoes: Option<Echoes>,
    verbose: bool,
}

struct Outlet {
    lines: Lines,
    sink: mpsc::Sender<Errand>,
}

impl Console {
    pub fn open(verbose: bool) -> io::Result<Console> {
        let identity = |stat: rustix::fs::Stat| (stat.st_dev, stat.st_ino);
        let are_one = rustix::fs::fstat(io::stdout()).map(identity)
            == rustix::fs::fstat(io::stderr()).map(identity);
        let (answer, receipts) = unbounded_channel();
        let outlet = |_| Ok(Outlet { lines: Lines::default(), sink: sink::spawn(answer.clone())? });
        let outlets = (0..if are_one { 1 } else { 2 }).map(outlet).collect::<io::Result<_>>()?;
        Ok(Console {
            outlets,
            receipts,
            pending: 0,
            blocked_since: None,
            folder: None,
            echoes: None,
            verbose,
        })
    }

    pub fn set_style(&mut self, style: &Style) {
        self.outlets.iter_mut().for_each(|outlet| outlet.lines = Lines::new(style.clone()));
    }

    /// Sends the output of `ranks` ranks to files in `folder`, which start empty.
    pub fn divert(&mut self, folder: &Path, ranks: usize) -> Result<(), Ending> {
        let files = (0..ranks)
            .flat_map(|rank| [Stream::Out, Stream::Err].map(|stream| file(folder, rank, stream)));
        std::fs::create_dir_all(folder)
            .and_then(|()| files.map(std::fs::File::create).try_for_each(|file| file.map(drop)))
            .map_err(|error| {
                Ending::usage(format!("cannot write to {}: {error}", folder.display()))
            })?;
        self.folder = Some(folder.to_owned());
        Ok(())
    }

    /// Prints a message of the launcher's own on stderr.
    pub fn say(&mut self, message: impl Display) {
        let stderr = self.outlets.len() - 1;
        self.outlets[stderr]
            .lines
            .announce(&format!("bsprun: {}\n", message.to_string().trim_end()));
        self.flush(stderr, None);
    }

    /// Says it under `-v` only.
    pub fn remark(&mut self, message: impl Display) {
        if self.verbose {
            self.say(message);
        }
    }

    /// Prints lines of the launcher's own on stdout.
    pub fn print(&mut self, text: &str) {
        self.outlets[0].lines.announce(text);
        self.flush(0, None);
    }

    /// From now on, drops what ranks print of this failure.
    pub fn hush(&mut self, failure: &Error) {
        self.echoes = Some(Echoes::of(failure));
    }

    /// Shows output from `host`, which earns its credit back as it is written.
    pub fn show(&mut self, host: usize, outputs: Vec<Output>) {
        let mut costs = [0; 2];
        for output in outputs {
            let (cost, Output { rank, stream, bytes }) = (output.cost(), output);
            if let Some(folder) = &self.folder {
                let target = Target::File(file(folder, rank, stream));
                self.send(0, Errand { target, bytes: bytes.into(), credit: Some((host, cost)) });
                continue;
            }
            let outlet = if stream == Stream::Out { 0 } else { self.outlets.len() - 1 };
            costs[outlet] += cost;
            let lines = &mut self.outlets[outlet].lines;
            let filtered = self
                .echoes
                .as_mut()
                .filter(|_| stream == Stream::Err)
                .map(|echoes| echoes.filter(rank, &bytes));
            match filtered.as_deref().unwrap_or(&bytes) {
                [] => {}
                text => lines.write(rank, text),
            }
            if bytes.is_empty() {
                lines.end(rank);
            }
        }
        for (outlet, cost) in costs.into_iter().enumerate().filter(|&(_, cost)| cost > 0) {
            self.flush(outlet, Some((host, cost)));
        }
    }

    /// The user has typed `input`.
    pub fn typed(&mut self, input: &[u8]) {
        if input.ends_with(b"\n") && io::stdin().is_terminal() && io::stdout().is_terminal() {
            self.outlets[0].lines.answered();
            self.flush(0, None);
        }
    }

    /// Waits for something to be written, and returns the credit that it frees. Cancel safe.
    pub async fn written(&mut self) -> Result<Option<Credit>, Ending> {
        loop {
            // While the reader is behind, a rank may be unable to finish its line.
            let is_blocked = self.outlets.iter().any(|outlet| outlet.lines.is_blocked());
            let since = is_blocked.then(|| self.blocked_since.unwrap_or_else(Instant::now));
            self.blocked_since = since;
            let (began, idle) = (Instant::now(), self.pending == 0);
            tokio::select! {
                Some((credit, written)) = self.receipts.recv() => {
                    self.pending -= 1;
                    self.blocked_since = since.map(|since| since + began.elapsed());
                    return written.map(|()| credit);
                }
                () = sleep_until(since.unwrap_or(began) + PATIENCE), if is_blocked && idle => {
                    self.blocked_since = None;
                    self.each_outlet(|lines| if lines.is_blocked() { lines.interrupt() });
                }
            }
        }
    }

    /// Writes the lines that ranks have left unfinished.
    pub fn release(&mut self) {
        self.each_outlet(Lines::release_all);
    }

    /// Waits until everything has been written. Cancel safe.
    pub async fn drain(&mut self) -> Result<(), Ending> {
        while self.pending > 0 {
            self.written().await?;
        }
        Ok(())
    }

    fn each_outlet(&mut self, action: impl Fn(&mut Lines)) {
        for outlet in 0..self.outlets.len() {
            action(&mut self.outlets[outlet].lines);
            self.flush(outlet, None);
        }
    }

    fn flush(&mut self, outlet: usize, credit: Option<Credit>) {
        let bytes = self.outlets[outlet].lines.take();
        if !self.outlets.iter().any(|outlet| outlet.lines.is_blocked()) {
            self.blocked_since = None;
        }
        if !bytes.is_empty() || credit.is_some() {
            let target = if outlet == 0 { Target::Stdout } else { Target::Stderr };
            self.send(outlet, Errand { target, bytes, credit });
        }
    }

    fn send(&mut self, outlet: usize, errand: Errand) {
        self.pending += usize::from(self.outlets[outlet].sink.send(errand).is_ok());
    }
}

fn file(folder: &Path, rank: usize, stream: Stream) -> PathBuf {
    folder.join(format!("{rank}.{}", if stream == Stream::Out { "out" } else { "err" }))
}
