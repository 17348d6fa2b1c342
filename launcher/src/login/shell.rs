//! ssh, and the remote shells that stand in for it.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use superstep_hostfiles::Host;
use tokio::process::Command;

use super::bootstrap::script;
use crate::executable::Elf;
use crate::exit_reason::ExitReason;
use crate::{detach, program};

/// The remote shells of PBS, LSF and Grid Engine.
const WITHOUT_OPTIONS: [&str; 3] = ["pbs_tmrsh", "blaunch", "qrsh"];

/// A configuration in which gateways lead to one another is left to ssh.
const MOST_GATEWAYS: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RemoteShell {
    /// The command, and the user's options.
    words: Vec<String>,
    /// Whether it takes none of ssh's options.
    pub is_plain: bool,
}

/// How ssh reaches a host.
#[derive(Default)]
pub(super) struct Route {
    /// The nearest to the host first.
    pub gateways: Vec<Gateway>,
    control_path: Option<String>,
}

pub(super) struct Gateway {
    pub name: String,
    /// Its `-l` and `-p`.
    flags: Vec<String>,
    control_path: Option<String>,
}

impl RemoteShell {
    pub fn new(command: &str, is_plain: bool) -> Result<RemoteShell, ExitReason> {
        let words = shlex::split(command).filter(|words| !words.is_empty()).ok_or_else(|| {
            ExitReason::usage(format!("--rsh {command:?} is empty, or has an unclosed quote"))
        })?;
        let shell = RemoteShell { words, is_plain };
        Ok(RemoteShell { is_plain: is_plain || WITHOUT_OPTIONS.contains(&shell.name()), ..shell })
    }

    pub fn name(&self) -> &str {
        self.words[0].rsplit('/').next().unwrap_or_default()
    }

    /// `knows_remote_command` is false for an ssh before 7.6, which refuses that option.
    pub(super) fn command(
        &self,
        host: &Host,
        route: &Route,
        host_timeout: Duration,
        knows_remote_command: bool,
    ) -> Command {
        let mut command = Command::new(&self.words[0]);
        if self.is_plain {
            // Some of these hand their words to a shell and some do not. One word suits both.
            command.args(&self.words[1..]).args([&host.name, "sh"]);
        } else {
            // ssh keeps the first value that it gets for an option, so the user's go first.
            match self.proxy_command(&route.gateways, host_timeout) {
                Some(proxy) => command.args(["-o", &proxy]).args(self.options_without_jump()),
                None => command.args(&self.words[1..]),
            };
            command.arg("-T").args(batch_options(host_timeout, route.control_path.as_deref()));
            command.args(["-o", "RemoteCommand=none"].iter().filter(|_| knows_remote_command));
            command.args(login_flags(host.user.as_deref(), host.port));
            command.arg(&host.name).arg(format!("exec sh -c '{}'", script()));
        }
        // An ssh to a host that has been cut off would otherwise outlive a killed launcher.
        detach::end_with_this_thread(&mut command);
        command
    }

    /// Asks OpenSSH for the gateways before `host`. It passes no option on to the logins there, so
    /// those could prompt, or become the master of the user's other sessions.
    pub(super) async fn route(&self, host: &Host) -> Route {
        // A script of that name may not understand the question.
        let is_openssh = !self.is_plain
            && self.name() == "ssh"
            && program::on_path(OsStr::new(&self.words[0])).is_some_and(|it| is_binary(&it));
        if !is_openssh {
            return Route::default();
        }
        let flags = [&self.words[1..], &login_flags(host.user.as_deref(), host.port)].concat();
        let (mut jumps, control_path) = self.configuration(&flags, &host.name).await;
        let mut gateways = Vec::new();
        while let Some(chain) = jumps {
            if gateways.len() == MOST_GATEWAYS {
                return Route::default();
            }
            let (earlier, last) = chain.rsplit_once(',').unzip();
            let mut gateway = Gateway::parse(last.unwrap_or(&chain));
            let mut flags = [self.configuration_file(), gateway.flags.clone()].concat();
            flags.extend(earlier.map(|earlier| format!("-oProxyJump={earlier}")));
            (jumps, gateway.control_path) = self.configuration(&flags, &gateway.name).await;
            gateways.push(gateway);
        }
        Route { control_path: control_path.filter(|_| !gateways.is_empty()), gateways }
    }

    /// The `ProxyJump` and the `ControlPath` that ssh would use.
    async fn configuration(
        &self,
        flags: &[String],
        host: &str,
    ) -> (Option<String>, Option<String>) {
        let mut command = Command::new(&self.words[0]);
        command.args(flags).args(["-G", "--", host]).stdin(Stdio::null()).kill_on_drop(true);
        detach::from_terminal(&mut command);
        let output = command.output().await.map(|output| output.stdout).unwrap_or_default();
        let text = String::from_utf8_lossy(&output);
        let value = |key| text.lines().find_map(|line| line.strip_prefix(key)).map(str::to_owned);
        let expand = |jumps: String| {
            let tokens = [("%h", "hostname "), ("%p", "port "), ("%r", "user ")];
            let fill =
                |jumps: String, (token, key)| jumps.replace(token, &value(key).unwrap_or_default());
            tokens.into_iter().fold(jumps.replace("%n", host), fill).replace("%%", "%")
        };
        (value("proxyjump ").map(expand), value("controlpath "))
    }

    /// The option that does what `ProxyJump` would, with our options for each gateway.
    fn proxy_command(&self, gateways: &[Gateway], host_timeout: Duration) -> Option<String> {
        let (gateway, farther) = gateways.split_first()?;
        let mut words = [vec![self.words[0].clone()], self.configuration_file()].concat();
        words.extend(self.proxy_command(farther, host_timeout).map(|proxy| format!("-o{proxy}")));
        words.extend(batch_options(host_timeout, gateway.control_path.as_deref()));
        words.extend(gateway.flags.iter().cloned().chain(["--".into(), gateway.name.clone()]));
        let quote = |words: &[String]| {
            shlex::try_join(words.iter().map(String::as_str)).ok().map(|it| it.replace('%', "%%"))
        };
        Some(format!("ProxyCommand={} -W '[%h]:%p' {}", quote(&words[..1])?, quote(&words[1..])?))
    }

    /// The user's `-F`, which holds for gateways too.
    fn configuration_file(&self) -> Vec<String> {
        let Some(at) = self.words.iter().rposition(|word| word.starts_with("-F")) else {
            return Vec::new();
        };
        self.words[at..].iter().take(if self.words[at] == "-F" { 2 } else { 1 }).cloned().collect()
    }

    /// ssh refuses `-J` beside a `ProxyCommand`.
    fn options_without_jump(&self) -> impl Iterator<Item = &String> {
        let is_kept = |pair: &&[String]| pair[0] != "-J" && !pair[1].starts_with("-J");
        self.words.windows(2).filter(is_kept).map(|pair| &pair[1])
    }
}

fn is_binary(path: &Path) -> bool {
    Elf::read(path).is_some()
}

impl Gateway {
    /// From `[ssh://][user@]host[:port]`.
    fn parse(jump: &str) -> Gateway {
        let jump = jump.trim_start_matches("ssh://");
        let (user, rest) = jump.rsplit_once('@').unzip();
        let rest = rest.unwrap_or(jump);
        let with_port =
            rest.rsplit_once(':').and_then(|(name, port)| Some((name, port.parse().ok()?)));
        let (name, port) = with_port.unzip();
        let name = name.unwrap_or(rest).trim_matches(['[', ']']).to_owned();
        Gateway { name, flags: login_flags(user, port), control_path: None }
    }
}

/// A master that exists is used. One of ours would take the user's other sessions with it.
fn batch_options(host_timeout: Duration, control_path: Option<&str>) -> Vec<String> {
    let mut options = vec![
        "BatchMode=yes".to_owned(),
        format!("ConnectTimeout={}", host_timeout.as_secs_f64().ceil()),
        "ControlMaster=no".to_owned(),
    ];
    // Its `%C` may depend on the `ProxyJump` that a `ProxyCommand` has replaced.
    options.extend(control_path.map(|path| format!("ControlPath=\"{path}\"")));
    options.into_iter().flat_map(|option| ["-o".to_owned(), option]).collect()
}

fn login_flags(user: Option<&str>, port: Option<u16>) -> Vec<String> {
    let user = user.map(|user| ["-l".to_owned(), user.to_owned()]);
    let port = port.map(|port| ["-p".to_owned(), port.to_string()]);
    user.into_iter().chain(port).flatten().collect()
}
