//! Merging the ranks' output into one stream of whole lines.
//!
//! An unfinished line may be a prompt, so it is shown at once if it can be. Its writer then owns the
//! stream: other ranks' lines wait until it ends the line, or until the caller interrupts it.
//! Progress bars never end their lines, so each interruption shows all of them, one to a line.

use std::collections::BTreeMap;
use std::io::Write;

/// More than this is never held back, even if that breaks a line.
const MOST_HELD: usize = 64 << 20;

/// A write of a multiple of this is a full buffer, cut off wherever it happened to be, not a prompt.
const BLOCK: usize = 4096;

/// How lines are marked with their rank.
#[derive(Clone, Default)]
pub(crate) struct Style {
    pub tags: bool,
    pub banners: bool,
    /// The name of each rank's host, for banners.
    pub hosts: Vec<String>,
    /// The rank that reads stdin, and so may prompt.
    pub reader: usize,
}

#[derive(Default)]
pub(super) struct LineMerger {
    style: Style,
    /// What is ready to be written.
    merged: Vec<u8>,
    /// Whose text came last.
    last: Option<usize>,
    /// Whether that text ended without a newline.
    mid_line: bool,
    /// Whether it ended with a carriage return, so that what follows overwrites the tag.
    is_redrawing: bool,
    /// The rank whose unfinished line has been shown, and for which the others wait.
    owner: Option<usize>,
    /// Finished lines that wait for the owner, oldest first.
    waiting: Vec<(usize, Vec<u8>)>,
    unfinished: BTreeMap<usize, Unfinished>,
    /// The bytes in `waiting` and `unfinished`.
    held: usize,
}

#[derive(Default)]
struct Unfinished {
    text: Vec<u8>,
    may_be_prompt: bool,
    /// Whether it redraws itself.
    is_bar: bool,
}

impl LineMerger {
    pub fn new(style: Style) -> LineMerger {
        LineMerger { style, ..LineMerger::default() }
    }

    pub fn write(&mut self, rank: usize, mut bytes: &[u8]) {
        let may_be_prompt = !bytes.len().is_multiple_of(BLOCK);
        if self.owner == Some(rank) {
            let newline = bytes.iter().position(|&byte| byte == b'\n');
            let (line, rest) = bytes.split_at(newline.map_or(bytes.len(), |newline| newline + 1));
            self.append(rank, line);
            if newline.is_some() {
                self.owner = None;
            }
            bytes = rest;
        }
        self.held += bytes.len();
        let finished = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        if finished > 0 {
            let mut text = self.unfinished.remove(&rank).unwrap_or_default().text;
            text.extend(&bytes[..finished]);
            self.waiting.push((rank, text));
        }
        if finished < bytes.len() {
            let unfinished = self.unfinished.entry(rank).or_default();
            unfinished.text.extend(&bytes[finished..]);
            unfinished.may_be_prompt = may_be_prompt;
            unfinished.is_bar |= may_be_prompt && bytes[finished..].contains(&b'\r');
        }
        if self.held > MOST_HELD { self.release_all() } else { self.advance() }
    }

    /// `rank` will write no more.
    pub fn end(&mut self, rank: usize) {
        if let Some(line) = self.unfinished.remove(&rank) {
            self.waiting.push((rank, line.text));
        }
        if self.owner == Some(rank) {
            self.owner = None;
        }
        self.advance();
    }

    /// Adds lines of the launcher's own, at once.
    pub fn announce(&mut self, text: &str) {
        self.owner = None;
        self.append_waiting();
        self.end_line();
        self.merged.extend(text.as_bytes());
        self.last = None;
        self.advance();
    }

    /// Whether a finished line, a progress bar or what may be a prompt waits for the owner.
    pub fn is_blocked(&self) -> bool {
        let is_urgent = |(&rank, line): (&usize, &Unfinished)| {
            line.may_be_prompt && (line.is_bar || rank == self.style.reader)
        };
        !self.waiting.is_empty() || self.unfinished.iter().any(is_urgent)
    }

    /// Stops waiting for the owner to end its line.
    pub fn interrupt(&mut self) {
        let bars = self.unfinished.extract_if(.., |_, line| line.is_bar && line.may_be_prompt);
        let bars = Vec::from_iter(bars.map(|(rank, line)| (rank, line.text)));
        let last_bar = bars.last().map(|bar| bar.0);
        self.waiting.extend(bars);
        self.owner = None;
        self.advance();
        self.owner = self.owner.or(last_bar);
    }

    /// The terminal has echoed the user's newline, which ends the line of a prompt.
    pub fn answered(&mut self) {
        self.mid_line = false;
        self.interrupt();
    }

    /// Holds nothing back any longer.
    pub fn release_all(&mut self) {
        let unfinished = std::mem::take(&mut self.unfinished);
        self.waiting.extend(unfinished.into_iter().map(|(rank, line)| (rank, line.text)));
        self.interrupt();
    }

    /// What is ready to be written.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.merged)
    }

    fn advance(&mut self) {
        if self.owner.is_some() {
            return;
        }
        self.append_waiting();
        let prompt = self.unfinished.extract_if(.., |_, line| line.may_be_prompt).next();
        if let Some((rank, line)) = prompt {
            self.held -= line.text.len();
            self.append(rank, &line.text);
            self.owner = Some(rank);
        }
    }

    fn append_waiting(&mut self) {
        for (rank, text) in std::mem::take(&mut self.waiting) {
            self.held -= text.len();
            self.append(rank, &text);
        }
    }

    fn append(&mut self, rank: usize, text: &[u8]) {
        if self.last.replace(rank) != Some(rank) {
            self.end_line();
            if self.style.banners {
                let _ =
                    writeln!(self.merged, "---- rank {rank} on {} ----", self.style.hosts[rank]);
            }
        }
        if !self.style.tags {
            self.merged.extend(text);
            self.mid_line = !text.ends_with(b"\n");
            return;
        }
        for line in text.split_inclusive(|byte| b"\n\r".contains(byte)) {
            if !self.mid_line || (self.is_redrawing && !b"\n\r".contains(&line[0])) {
                let _ = write!(self.merged, "[{rank}] ");
            }
            self.merged.extend(line);
            (self.mid_line, self.is_redrawing) = (!line.ends_with(b"\n"), line.ends_with(b"\r"));
        }
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.mid_line) {
            self.merged.push(b'\n');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(lines: &mut LineMerger) -> String {
        String::from_utf8(lines.take()).unwrap()
    }

    #[test]
    fn others_wait_for_the_end_of_a_shown_line() {
        let mut lines = LineMerger::default();
        lines.write(0, b"How many? ");
        lines.write(1, b"one\ntw");
        assert_eq!(text(&mut lines), "How many? ");
        assert!(lines.is_blocked());
        lines.write(0, b"4\nfour\n");
        assert_eq!(text(&mut lines), "4\none\nfour\ntw");
    }

    #[test]
    fn an_interrupted_line_goes_on_with_a_new_tag() {
        let mut lines = LineMerger::new(Style { tags: true, ..Style::default() });
        lines.write(0, b"a");
        lines.write(1, b"b\n");
        lines.interrupt();
        lines.write(0, b"c\n");
        assert_eq!(text(&mut lines), "[0] a\n[1] b\n[0] c\n");
    }

    #[test]
    fn every_bar_is_shown_at_an_interruption_with_a_tag_that_is_not_overwritten() {
        let mut lines = LineMerger::new(Style { tags: true, ..Style::default() });
        for rank in [1, 2, 3, 2] {
            lines.write(rank, format!("\rbar{rank}").as_bytes());
        }
        assert!(lines.is_blocked());
        lines.interrupt();
        let text = text(&mut lines);
        let seen = Vec::from_iter(text.split('\n').flat_map(|line| line.rsplit('\r').next()));
        assert_eq!(seen, ["[1] bar1", "[2] bar2", "[3] bar3"]);
        assert!(!lines.is_blocked());
    }

    #[test]
    fn the_unfinished_end_of_a_full_buffer_blocks_no_other_rank() {
        let mut lines = LineMerger::default();
        lines.write(0, &[b'x'; BLOCK]);
        lines.write(1, b"b\n");
        assert_eq!(text(&mut lines), "b\n");
        lines.end(0);
        assert_eq!(lines.take(), [b'x'; BLOCK]);
    }

    #[test]
    fn an_endless_line_is_not_held_for_ever() {
        let mut lines = LineMerger::default();
        lines.write(0, b"prompt");
        lines.write(1, &vec![b'x'; MOST_HELD + 1]);
        assert_eq!(lines.take().len(), "prompt\n".len() + MOST_HELD + 1);
    }
}
