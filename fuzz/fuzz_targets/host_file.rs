//! Host files, `--hosts` and the schedulers' variables.
#![no_main]

use superstep_hostfiles::{HostList, Local, MapBy, Placing};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    let slurm = |name: &str| match name {
        "SLURM_JOB_NODELIST" => Some(first.to_owned()),
        "SLURM_TASKS_PER_NODE" => Some(rest.to_owned()),
        _ => None,
    };
    let lsf = |name: &str| (name == "LSB_MCPU_HOSTS").then(|| first.to_owned());
    let lists = [
        HostList::parse(input, "file", &|_| Some(rest.to_owned())).ok(),
        HostList::from_names(first).ok(),
        HostList::discover(&slurm).ok().flatten(),
        HostList::discover(&lsf).ok().flatten(),
    ];
    lists.iter().flatten().for_each(check);
});

fn check(list: &HostList) {
    // Names go to ssh's command line.
    for word in list.hosts().iter().flat_map(|host| host.user.iter().chain([&host.name])) {
        let is_special =
            |c: char| c.is_whitespace() || c.is_control() || "'\"`$;&|<>()".contains(c);
        assert!(
            !word.is_empty() && !word.starts_with('-') && !word.contains(is_special),
            "{word:?}"
        );
    }
    let ways =
        [(MapBy::Slot, Local::First), (MapBy::Host, Local::Never), (MapBy::Host, Local::First)];
    for (map_by, local) in ways {
        let Ok(placement) = list.place(&Placing { ranks: Some(9), map_by, local }, "a") else {
            continue;
        };
        assert_eq!(placement.host_of.len(), 9);
        for (index, host) in placement.hosts.iter().enumerate() {
            let ranks = placement.host_of.iter().filter(|&&own| own == index).count();
            assert!((1..=host.max_slots.unwrap_or(9)).contains(&ranks), "{ranks} on {host:?}");
        }
    }
}
