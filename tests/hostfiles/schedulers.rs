//! Allocations, and the list that is used when the user names none.

use std::fs;

use superstep_hostfiles::{HostList, Placing, Result, Scheduler};

use crate::{assert_mentions, map};

const NODES: &str = "SLURM_JOB_NODELIST";
const TASKS: &str = "SLURM_TASKS_PER_NODE";

fn discover(variables: &[(&str, &str)]) -> Result<Option<(Option<Scheduler>, String)>> {
    let look_up = |name: &str| variables.iter().find(|v| v.0 == name).map(|v| v.1.to_owned());
    let list = HostList::discover(&look_up)?;
    Ok(list.map(|list| (list.scheduler(), map(&list, Placing::default()).unwrap())))
}

#[test]
fn earlier_sources_take_precedence() {
    let home = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        fs::write(home.path().join(name), text).unwrap();
        home.path().join(name).to_str().unwrap().to_owned()
    };
    let home_path = home.path().to_str().unwrap();
    assert_eq!(discover(&[("HOME", home_path), (NODES, "")]), Ok(None));

    file(".bsptcphosts", "host(ash);");
    let (pbs, grid) = (file("pbs", "p\np\nq\n"), file("pe", "g 2 all.q@g UNDEFINED\n"));
    let named = file("named", "host(elm);");
    let mut variables = vec![(TASKS, "2(x2),1")];
    for (variable, scheduler, hosts) in [
        (("HOME", home_path), None, "ash"),
        (("BSPTCP_HOSTNAMES", &named), None, "elm"),
        (("PE_HOSTFILE", &grid), Some(Scheduler::GridEngine), "g g"),
        (("LSB_MCPU_HOSTS", "a 2 b 1 "), Some(Scheduler::Lsf), "a a b"),
        (("PBS_NODEFILE", &pbs), Some(Scheduler::Pbs), "p p q"),
        ((NODES, "n[01,03],gpu"), Some(Scheduler::Slurm), "n01 n01 n03 n03 gpu"),
    ] {
        variables.push(variable);
        assert_eq!(discover(&variables), Ok(Some((scheduler, hosts.to_owned()))));
    }
}

#[test]
fn a_bad_allocation_names_its_variable() {
    for (variables, words) in [
        (&[(NODES, "n[1-3]"), (TASKS, "2(x2)")][..], [TASKS, "3 nodes"]),
        (&[(NODES, "n[1-3]"), (TASKS, "2(x4)")], [TASKS, "3 nodes"]),
        (&[(NODES, "n"), (TASKS, "2(x99999999999)")], [TASKS, "1000000"]),
        (&[(NODES, "n"), (TASKS, "two")], [TASKS, "not a count"]),
        (&[(NODES, "n[3-1]")], [NODES, "descends"]),
        (&[("LSB_MCPU_HOSTS", "a 2 b")], ["LSB_MCPU_HOSTS", "\"b\""]),
        (&[("PBS_NODEFILE", "/no/such")], ["PBS_NODEFILE", "/no/such"]),
        (&[("BSPTCP_HOSTNAMES", "/no/such")], ["BSPTCP_HOSTNAMES", "/no/such"]),
    ] {
        assert_mentions(discover(variables).unwrap_err(), &words);
    }
}
