//! Runs `bsprun` on this machine, in a folder of the test's own.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// `line` is split at spaces; `extra` is not.
pub fn bsprun(folder: &Path, line: &str, extra: &[&str]) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bsprun"));
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"BSP"))
    {
        command.env_remove(name);
    }
    if !line.contains("-platform") && !line.contains("--hosts") {
        command.arg("--loopback");
    }
    command.args(["--timeout", "120s"]).args(line.split(' ')).args(extra);
    let output = command.current_dir(folder).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Ran {
    #[track_caller]
    pub fn succeeded(self) -> Ran {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    /// The objects on stdout, which must hold nothing else.
    #[track_caller]
    pub fn json(self) -> Vec<Value> {
        self.succeeded().stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Checks that the job was refused, with `message` said once.
    #[track_caller]
    pub fn refused(self, message: &str) {
        assert_eq!(self.status, Some(2), "{}", self.stderr);
        assert_eq!(self.stderr.matches(message).count(), 1, "{}", self.stderr);
        assert_eq!(self.stdout, "");
    }
}
