//! A cluster of one test's own, made by `bench/testbed`.
//!
//! The hosts are `node1`, `node2` and so on, at 10.77.0.N. Each runs sshd, and has a private home
//! and `/tmp`. The user works on `node1`, the only one with a key and the installed commands.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{BSPRUN, Ended, Launch, isolated, status_of};

pub struct Cluster {
    name: String,
}

impl Cluster {
    pub fn up(hosts: usize) -> Cluster {
        Cluster::with_links(hosts, "")
    }

    /// A cluster whose links are limited to `rate`, such as `10mbit`.
    pub fn with_links(hosts: usize, rate: &str) -> Cluster {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test{}x{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let cluster = Cluster { name };
        cluster.testbed(["up", &hosts.to_string(), rate]);
        cluster.testbed(["sshd", Path::new(BSPRUN).parent().unwrap().to_str().unwrap()]);
        cluster.install(BSPRUN);
        cluster
    }

    /// Runs a subcommand of `bench/testbed`, such as `["cut", "node3"]`, and returns what it prints.
    pub fn testbed<const N: usize>(&self, words: [&str; N]) -> String {
        self.script().args(words).finish().ok().stdout
    }

    fn script(&self) -> Command {
        let mut command = isolated(concat!(env!("CARGO_MANIFEST_DIR"), "/bench/testbed"));
        command
            .env("TESTBED", &self.name)
            .env("USERLAND", std::env::var_os("USERLAND").unwrap_or_default());
        command
    }

    /// A host's home, as the test sees it.
    pub fn home(&self, host: &str) -> PathBuf {
        self.testbed(["home", host]).trim_end().into()
    }

    /// Puts an executable on the user's PATH on `node1`, and returns its name.
    pub fn install(&self, executable: impl AsRef<Path>) -> String {
        let (executable, folder) = (executable.as_ref(), self.home("node1").join("bin"));
        isolated("install").arg("-Dt").arg(folder).arg(executable).finish().ok();
        executable.file_name().unwrap().to_str().unwrap().to_owned()
    }

    /// Installs what [`program`](crate::support::program) returns, and returns the words that run it.
    pub fn install_program<const N: usize>(&self, mut words: [String; N]) -> [String; N] {
        words[0] = self.install(&words[0]);
        words
    }

    /// A command that runs on `host`, in the home. Its process id is the program's own.
    pub fn command(&self, host: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.script();
        command.args(["enter", host]).arg(program);
        command
    }

    /// `bsprun --hosts HOSTS`, as the user runs it.
    pub fn bsprun(&self, hosts: &str) -> Command {
        let mut command = self.command("node1", "bsprun");
        command.args(["--hosts", hosts]);
        command
    }

    /// Runs shell code on `host`, which must succeed.
    #[track_caller]
    pub fn sh(&self, host: &str, code: &str) -> Ended {
        self.command(host, "sh").args(["-ec", code]).finish().ok()
    }

    /// Runs shell code on every host, with `$n` set to the host's number.
    pub fn everywhere(&self, code: &str) {
        for (index, host) in self.testbed(["hosts"]).lines().enumerate() {
            self.sh(host, &format!("n={}; {code}", index + 1));
        }
    }

    /// Gives every host a second interface, `data0` at 10.88.0.N, on a second switch.
    pub fn add_network(&self) {
        let switch = format!("{}-switch", self.name);
        let ip =
            |line: String| isolated("ip").args(["-n", &switch]).args(line.split(' ')).finish().ok();
        ip("link add second up type bridge".to_owned());
        for host in self.testbed(["hosts"]).lines() {
            ip(format!(
                "link add data-{host} up master second type veth peer data0 netns {}-{host}",
                self.name
            ));
        }
        self.everywhere("ip address add 10.88.0.$n/24 dev data0; ip link set data0 up");
    }

    /// Makes `host` silently drop the incoming TCP packets that match an nftables expression.
    pub fn drop_incoming(&self, host: &str, packets: &str) {
        let chain = format!(
            "chain input {{ type filter hook input priority 0; iif != lo {packets} drop; }}"
        );
        self.sh(host, &format!("nft 'table inet wall {{ {chain}; }}'"));
    }

    /// How many logins `host` has accepted.
    pub fn logins(&self, host: &str) -> usize {
        let log = fs::read_to_string(self.home(host).with_file_name("sshd.log")).unwrap();
        log.matches("Accepted publickey").count()
    }

    pub fn pids(&self, host: &str) -> Vec<u32> {
        let listing =
            isolated("ip").args(["netns", "pids", &format!("{}-{host}", self.name)]).finish();
        listing.ok().stdout.lines().map(|pid| pid.parse().unwrap()).collect()
    }

    /// The names of the processes on `host`, other than its daemons.
    pub fn leftovers(&self, host: &str) -> Vec<String> {
        let names = self.pids(host).into_iter().filter_map(|pid| status_of(pid, "Name"));
        names
            .filter(|name| {
                !["sshd", "slurm", "munged"].iter().any(|daemon| name.starts_with(daemon))
            })
            .collect()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.script().arg("down").finish();
    }
}
