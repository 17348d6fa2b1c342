//! Lending the launcher's terminal to a debugger on another host.

use std::io::{self, IsTerminal};

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};

/// Every key, Ctrl-C among them, passes unechoed for as long as this lives.
pub(crate) struct RawTerminal {
    before: Termios,
    /// Rows and columns.
    pub size: (u16, u16),
}

impl RawTerminal {
    /// `None` if stdin is no terminal.
    pub fn enter() -> io::Result<Option<RawTerminal>> {
        let stdin = io::stdin();
        if !stdin.is_terminal() {
            return Ok(None);
        }
        let (before, size) = (tcgetattr(&stdin)?, tcgetwinsize(&stdin)?);
        let mut raw = before.clone();
        raw.make_raw();
        // The other ranks' lines still end in a bare newline.
        raw.output_modes = before.output_modes;
        tcsetattr(&stdin, OptionalActions::Now, &raw)?;
        Ok(Some(RawTerminal { before, size: (size.ws_row, size.ws_col) }))
    }
}

impl Drop for RawTerminal {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.before);
    }
}
