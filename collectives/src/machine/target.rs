//! The machine and the team's shape, by which the tuning file's entries are keyed.

use std::net::IpAddr;
use std::num::NonZeroUsize;

use superstep_runtime::raw::Roster;

use crate::model::{Case, Layout, Order};
use crate::tuning::file::TuningKey;
use crate::tuning::settings::Settings;

/// A machine, and the shape of a team on it.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub machine: String,
    pub hosts: NonZeroUsize,
    pub ranks_per_host: NonZeroUsize,
}

impl Target {
    pub fn new(roster: &Roster, settings: &Settings, layout: &Layout) -> Target {
        let count = |count| NonZeroUsize::new(count).expect("a team has a rank");
        Target {
            machine: settings.machine.clone().unwrap_or_else(|| machine_name(roster, settings)),
            hosts: count(layout.hosts()),
            ranks_per_host: count(layout.most_per_host()),
        }
    }

    pub fn crosses_hosts(&self) -> bool {
        self.hosts.get() > 1
    }

    pub fn key(&self, case: &Case) -> TuningKey {
        TuningKey {
            size_class: TuningKey::size_class(case.bytes),
            commutative: case.order == Order::Any,
            blocking: case.blocking,
            in_place: case.in_place,
            reproducible: case.order == Order::Sequential,
            ..self.key_without_arguments(case.operation.name())
        }
    }

    /// The key of an operation that has no arguments.
    pub fn key_without_arguments(&self, operation: &str) -> TuningKey {
        TuningKey {
            machine: self.machine.clone(),
            hosts: self.hosts,
            ranks_per_host: self.ranks_per_host,
            operation: operation.to_owned(),
            size_class: 0,
            commutative: true,
            blocking: true,
            in_place: false,
            reproducible: false,
        }
    }
}

/// The same for any allocation on one cluster. Pacing makes it another machine.
fn machine_name(roster: &Roster, settings: &Settings) -> String {
    let name = match roster.settings.get("BSP_PLATFORM").filter(|_| roster.simulated) {
        Some(platform) => format!("simulated {platform}"),
        None if roster.simulated => "simulated".to_owned(),
        None => roster.hosts.iter().map(|host| name_pattern(&host.name)).min().unwrap_or_default(),
    };
    match settings.paced_rate {
        Some(rate) => format!("{name} paced to {rate:.0} B/s"),
        None => name,
    }
}

/// A host's name with `*` for the numbers that tell it from its neighbours.
fn name_pattern(host: &str) -> String {
    let host = host.to_ascii_lowercase();
    if let Some(last) = host.rfind(['.', ':']).filter(|_| host.parse::<IpAddr>().is_ok()) {
        return format!("{}*", &host[..=last]);
    }
    let (label, domain) = host.split_at(host.find('.').unwrap_or(host.len()));
    let mut letters: Vec<char> =
        label.chars().map(|letter| if letter.is_ascii_digit() { '*' } else { letter }).collect();
    letters.dedup_by(|next, last| *next == '*' && *last == '*');
    String::from_iter(letters) + domain
}

#[cfg(test)]
mod tests {
    #[test]
    fn hosts_of_one_cluster_have_one_name() {
        let hosts = ["node7", "Node012", "r1n22.hpc2.example", "10.0.3.17", "fd77::c", "moon"];
        let patterns = ["node*", "node*", "r*n*.hpc2.example", "10.0.3.*", "fd77::*", "moon"];
        assert_eq!(hosts.map(super::name_pattern), patterns);
    }
}
