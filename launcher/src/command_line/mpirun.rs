//! The flags of Open MPI's `mpirun` and of MPICH's Hydra, put as ours.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::Segment;

/// Places within a host, to which `mpirun` can map and bind.
const PLACES: [&str; 9] =
    ["core", "hwthread", "cpu", "socket", "package", "numa", "l1cache", "l2cache", "l3cache"];

/// If `word` is one of their flags, takes its values from `rest` and adds its meaning to `into`.
pub(super) fn translate(
    word: &OsStr,
    rest: &mut impl Iterator<Item = OsString>,
    into: &mut Segment,
) -> Result<bool, String> {
    let mut halves = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    let Some(flag) = halves.next().and_then(OsStr::to_str) else { return Ok(false) };
    let mut values = halves.map(OsStr::to_owned).chain(rest);
    let mut value = || values.next().ok_or_else(|| format!("{flag} lacks a value"));
    let text = |word: OsString| word.to_string_lossy().into_owned();
    match flag.trim_start_matches('-') {
        "c" | "n" if flag != "-n" => into.set("nprocs", value()?),
        "H" | "host" => into.hosts.push(text(value()?)),
        "f" | "default-hostfile" => into.set("hostfile", value()?),
        "rf" => into.set("rankfile", value()?),
        "N" | "ppn" | "npernode" | "perhost" => into.set("ranks-per-host", value()?),
        "pernode" => into.set("ranks-per-host", "1"),
        "cpus-per-proc" => into.set("cpus-per-rank", value()?),
        "bynode" => into.set("map-by", "host"),
        "byslot" | "bycore" => into.set("map-by", "slot"),
        "map-by" => map_by(&text(value()?), into)?,
        "bind-to" => bind_to(&text(value()?), into),
        "bind-to-core" | "bind-to-socket" | "bind-to-none" => {
            bind_to(flag.rsplit('-').next().unwrap_or_default(), into)
        }
        "wd" => into.set("wdir", value()?),
        name @ ("genv" | "env") => {
            let mut export = value()?;
            if !export.as_bytes().contains(&b'=') {
                export.extend(["=".into(), value()?]);
            }
            if name == "env" { into.exports.push(export) } else { into.set("export", export) }
        }
        "genvlist" => text(value()?).split(',').for_each(|name| into.set("export", name)),
        "envlist" => into.exports.extend(text(value()?).split(',').map(OsString::from)),
        "genvall" | "envall" => into.flags.push("--export-all".into()),
        "l" | "prepend-rank" => into.flags.push("--tag-output".into()),
        "output-filename" => into.set("output-dir", value()?),
        "preload-files" => text(value()?).split(',').for_each(|path| into.set("stage", path)),
        "iface" => into.set("interface", value()?),
        "launcher-exec" | "bootstrap-exec" => into.set("rsh", value()?),
        "mca" | "gmca" | "prtemca" | "pmixmca" | "omca" => match (&*text(value()?), value()?) {
            ("btl_tcp_if_include", list) => into.set("interface", list),
            ("plm_rsh_agent" | "plm_ssh_agent" | "orte_rsh_agent", shells) => {
                // Open MPI takes the first of several that it finds.
                into.set("rsh", text(shells).split(" : ").next().unwrap_or_default())
            }
            (name, _) => into.ignored.push(format!("{flag} {name}")),
        },
        // These ask for what happens anyway.
        "oversubscribe" | "s" | "preload-binary" | "q" | "quiet" => {}
        "allow-run-as-root"
        | "nooversubscribe"
        | "use-hwthread-cpus"
        | "report-bindings"
        | "display-map"
        | "display-allocation"
        | "genvnone"
        | "envnone"
        | "noprefix"
        | "timestamp-output"
        | "merge-stderr-to-stdout"
        | "print-all-exitcodes"
        | "disable-hostname-propagation" => into.ignored.push(flag.to_owned()),
        "prefix" | "rank-by" | "launcher" | "bootstrap" | "rmk" | "tune" | "am" | "display"
        | "membind" | "topolib" => {
            value()?;
            into.ignored.push(flag.to_owned());
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Such as `node`, `ppr:2:node` or `socket:PE=4`.
fn map_by(policy: &str, into: &mut Segment) -> Result<(), String> {
    let lower = policy.to_ascii_lowercase();
    let words = Vec::from_iter(lower.split([':', ',']));
    let modifiers = match words[..] {
        ["ppr", count, "node", ..] => {
            into.set("ranks-per-host", count);
            &words[3..]
        }
        ["ppr", ..] => {
            return Err(format!(
                "--map-by {policy}: ranks are placed before a host's sockets and cores are known. \
                 Write ppr:N:node, with :PE=CORES for each rank's cores"
            ));
        }
        ["", ..] => &words[1..],
        [unit, ..] => {
            if PLACES[3..].contains(&unit) {
                into.ignored.push(format!("--map-by {unit}"));
            }
            into.set("map-by", if PLACES.contains(&unit) { "slot" } else { unit });
            &words[1..]
        }
        [] => &[],
    };
    for &modifier in modifiers {
        match modifier.split_once('=') {
            Some(("pe", cores)) => into.set("cpus-per-rank", cores),
            None if modifier == "oversubscribe" => {}
            None if modifier == "nolocal" => into.flags.push("--nolocal".into()),
            _ => into.ignored.push(format!("--map-by :{modifier}")),
        }
    }
    Ok(())
}

/// Modifiers after a `:` allow what is allowed here anyway, such as more ranks than cores.
fn bind_to(policy: &str, into: &mut Segment) {
    match policy.to_ascii_lowercase().split(':').next().unwrap_or_default() {
        "hwthread" | "cpu" | "l1cache" | "l2cache" => into.set("bind-to", "core"),
        "package" | "numa" | "l3cache" => into.set("bind-to", "socket"),
        unit => into.set("bind-to", unit),
    }
}

impl Segment {
    fn set(&mut self, flag: &str, value: impl Into<OsString>) {
        self.flags.push(OsString::from_iter([format!("--{flag}=").into(), value.into()]));
    }
}
