//! Fake hosts: a remote shell that runs its command here, in a home of that host's own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{bsprun, write_executable};

/// Like ssh, it gives the command a fresh environment. The hosts do not see the user's working
/// directory, `work`: the first login moves it away.
const SHELL: &str = r#"#!/bin/sh
root=${0%/*} options=
while [ $# -gt 2 ]; do options="$options $1"; shift; done
host=$1 command=$2
echo "$host$options" >>"$root/logins"
mv "$root/work" "$root/away" 2>/dev/null
mkdir -p "$root/$host/tmp" && cd "$root/$host" || exit 255
. "$root/before"
exec env -i HOME="$PWD" TMPDIR="$PWD/tmp" PATH="$PATH" HOST="$host" sh -c "$command"
"#;

pub struct FakeHosts(TempDir);

impl FakeHosts {
    pub fn new() -> FakeHosts {
        let hosts = FakeHosts(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        write_executable(&hosts.path("rsh"), SHELL);
        hosts.on_login("");
        fs::create_dir(hosts.path("work")).unwrap();
        hosts
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    /// Sets shell code to run at each login, in the host's home, with `$host` and `$command` set.
    pub fn on_login(&self, code: &str) {
        fs::write(self.path("before"), code).unwrap();
    }

    /// The path of a file in the user's working directory.
    pub fn work_file(&self, name: &str) -> PathBuf {
        let _ = fs::rename(self.path("away"), self.path("work"));
        self.path("work").join(name)
    }

    pub fn bsprun(&self, list: &str) -> Command {
        let mut command = bsprun();
        let shell = shlex_quote(self.path("rsh").to_str().unwrap());
        command.current_dir(self.work_file("")).args([
            "--interface",
            "lo",
            "--hosts",
            list,
            "--rsh",
            &shell,
        ]);
        command
    }

    /// Each login so far, in order of name: the host, and the options that the shell got.
    pub fn logins(&self) -> Vec<String> {
        let mut logins: Vec<_> =
            fs::read_to_string(self.path("logins")).unwrap().lines().map(String::from).collect();
        logins.sort();
        logins
    }

    /// The files in a host's cache, in order of name.
    pub fn cached(&self, host: &str) -> Vec<PathBuf> {
        let list =
            |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> =
            list(self.path(host).join(".cache/superstep")).flat_map(list).collect();
        files.sort_by_key(|file| file.file_name().unwrap().to_owned());
        files
    }
}

fn shlex_quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
