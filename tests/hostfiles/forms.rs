//! Each form's details, and what is refused.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use superstep_hostfiles::{HostList, Placing};

use crate::{assert_mentions, map, parse};

#[test]
fn forms_give_their_slots() {
    for (text, hosts) in [
        ("a cpu=2\nb count=2\nc max-slots=2\n", "a a b b c c"),
        ("A SLOTS=2\nb\na\n", "A A b A"),
        ("// spare\na 2 // fast\n", "a a"),
        ("a 2 all.q@a 0,0:0,1\nb 1 all.q@b <NULL>\n", "a a b"),
        ("r[1-2]n[9-10]\n", "r1n9 r1n10 r2n9 r2n10"),
        ("n[098-100]:1,m, k\n", "n098 n099 n100 m k"),
        ("10.0.0.[1-2]:2\n", "10.0.0.1 10.0.0.1 10.0.0.2 10.0.0.2"),
        ("^N[2-3]\nn[1-4]\n", "n1 n4"),
        ("fd00::1\n[FD00:0::1]\nfe80::1%eth0\n", "fd00::1 fd00::1 fe80::1%eth0"),
        ("rank 2\nhost 1\n", "rank rank host"),
        ("host slots = 2\ngroup\n", "host host group"),
        ("# x\nRank 1 = b slot=0:1-2;1:*\r\nrank 2=b\nrank 0=me@a slots=1, 3", "a b b"),
        (
            "group main ++cpus 2\n host a\n host b ++cpus 1 ++shell ssh\ngroup other\n host c",
            "a a b",
        ),
        ("host a ++pathfix /x /y cpus 2\n", "a a"),
        ("a:2 ifhn=a-fast\n", "a a"),
        ("host\nhostess slots=2\n", "host hostess hostess"),
        (
            "HOST($FAST) NCPUS(\"2\"); # x\n// y\nhost(${FAST});host(fd00::1);",
            "oak oak oak fd00::1",
        ),
    ] {
        assert_eq!(map(&parse(text).unwrap(), Placing::default()).unwrap(), hosts, "{text}");
    }
}

#[test]
fn login_details_of_one_host_are_merged() {
    let list =
        parse("me@a slots=2 port = 2222\nb:2 user=you\nA max_slots=4 slots=1\nc username=x@y")
            .unwrap();
    let details: Vec<_> =
        list.hosts().iter().map(|host| (host.user.as_deref(), host.port, host.max_slots)).collect();
    let expected =
        [(Some("me"), Some(2222), Some(4)), (Some("you"), None, None), (Some("x@y"), None, None)];
    assert_eq!(details, expected);
    assert_eq!(list.slots(), 6);
}

#[test]
fn other_launchers_details_are_kept() {
    assert_eq!(parse("a ifhn=a-fast").unwrap().hosts()[0].adapter.as_deref(), Some("a-fast"));
    assert_eq!(
        parse("group main ++login me\nhost a").unwrap().hosts()[0].user.as_deref(),
        Some("me")
    );
    let list = parse("rank 0=a slot=1:0-2,4,0:*;7").unwrap();
    let cores = Vec::from_iter(list.cores_of(0).iter().map(|it| (it.socket, it.cores.clone())));
    assert_eq!(
        cores,
        [(Some(1), Some(0..=2)), (Some(1), Some(4..=4)), (Some(0), None), (None, Some(7..=7))]
    );
    let two = Placing { ranks: Some(2), ..Placing::default() };
    assert_mentions(map(&list, two).unwrap_err(), &["rank 1 has no line"]);
}

#[test]
fn oxford_keys_become_variables() {
    let list = parse("host(me@ash) adapter(ash-fast) nice(5) motd(\"a; #b\") dir($FAST);").unwrap();
    let host = &list.hosts()[0];
    assert_eq!((host.user.as_deref(), host.adapter.as_deref()), (Some("me"), Some("ash-fast")));
    let set: Vec<String> = host.variables.iter().map(|(k, v)| format!("{k}={v}")).collect();
    let expected =
        ["BSPTCP_ADAPTER=ash-fast", "BSPTCP_DIR=oak", "BSPTCP_MOTD=a; #b", "BSPTCP_NICE=5"];
    assert_eq!(set, expected);
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (text, words) in [
        ("a\nb:0", ["hosts:2:", "count of 0"]),
        ("a slots=-1", ["hosts:1:", "not a count"]),
        ("a slots=", ["hosts:1:", "not a count"]),
        ("a:2 slots=3", ["hosts:1:", "both"]),
        ("a slots=3 max_slots=2", ["hosts:1:", "max_slots=2"]),
        ("me@a\nyou@a", ["hosts:2:", "user"]),
        ("a port=70000", ["hosts:1:", "port"]),
        ("a b c", ["hosts:1:", "one host a line"]),
        ("a 4 b 2", ["hosts:1:", "one host a line"]),
        ("n[5-3]", ["hosts:1:", "descends"]),
        ("n[1-3", ["hosts:1:", "]"]),
        ("n[]", ["hosts:1:", "range"]),
        ("a;reboot", ["hosts:1:", "';'"]),
        ("$(id)", ["hosts:1:", "'$'"]),
        ("-l@a", ["hosts:1:", "option"]),
        ("a user=`id`", ["hosts:1:", "user name"]),
        ("a:1:2", ["hosts:1:", "IPv6"]),
        ("fe80::1%$x", ["hosts:1:", "'$'"]),
        ("a\n^a", ["hosts: ", "no hosts"]),
        ("a\nhost(b);", ["hosts:2:", "Oxford"]),
        ("host(a);\n\nb", ["hosts:3:", "host(NAME)"]),
        ("host(a)\nhost(b);", ["hosts:1:", "`;`"]),
        ("host(a);\nhost(b)\n\n", ["hosts:2:", "`;`"]),
        ("host(\"a);\n", ["hosts:1:", "quotation"]),
        ("host($SLOW);", ["hosts:1:", "SLOW"]),
        ("host(a) adapter(-x);", ["hosts:1:", "option"]),
        ("host(a)\nncpus(0);", ["hosts:2:", "count of 0"]),
        ("rank 0=a\nrank 2=a", ["hosts:2:", "not rank 1"]),
        ("rank 0=a\nrank 0=b", ["hosts:2:", "already"]),
        ("rank 0=a slot=2-1", ["hosts:1:", "list of cores"]),
        ("rank 0=n[1-2]", ["hosts:1:", "one host"]),
        ("rank 0=+n0", ["hosts:1:", "--rankfile"]),
        ("rank 0=-a", ["hosts:1:", "option"]),
        ("rank 0=a\nb", ["hosts:2:", "rank N=HOST"]),
        ("group main\nhost a ++passwd x", ["hosts:2:", "++passwd"]),
        ("group main\nhost a ++cpus", ["hosts:2:", "lacks its value"]),
        ("group main\na", ["hosts:2:", "host NAME"]),
        ("a ifhn=$x", ["hosts:1:", "'$'"]),
        ("a slots=1000000\nb", ["hosts:2:", "1000000"]),
        ("a slots=99999999999999999999999", ["hosts:1:", "1000000"]),
        ("a[0-18446744073709551615]b[1-9]", ["hosts:1:", "1000000"]),
        ("^a[1-9999999]", ["hosts:1:", "1000000"]),
        ("host(a[1-999999]) k(v);", ["hosts:1:", "16 MiB"]),
    ] {
        assert_mentions(parse(text).expect_err(text), &words);
    }
}

#[test]
fn endless_and_missing_files_are_refused() {
    let read = |path| HostList::read(Path::new(path), &|_| None).unwrap_err();
    assert_mentions(read("/dev/zero"), &["/dev/zero", "16 MiB"]);
    assert_mentions(read("/no/such/hosts"), &["/no/such/hosts", "No such file"]);
    assert!(parse("n".repeat(1 << 20)).unwrap_err().to_string().len() < 200);
}

#[test]
fn the_hosts_flag_takes_a_list() {
    let list = HostList::from_names("a,me@b:2,n[1,3],[fd00::1]:2").unwrap();
    assert_eq!(map(&list, Placing::default()).unwrap(), "a b b n1 n3 fd00::1 fd00::1");
    assert_mentions(HostList::from_names("").unwrap_err(), &["--hosts: no hosts"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn whatever_is_accepted_is_safe_for_a_remote_shell(
        text in r#"(host\(|[ab12]|[ab12]|\[1-2\]|slots=|user=|[-()\[\];:@^$"%,é \n]){0,8}"#
    ) {
        for host in parse(&text).iter().flat_map(HostList::hosts) {
            for word in host.user.iter().chain([&host.name]) {
                prop_assert!(!word.is_empty() && !word.starts_with('-'));
                prop_assert!(word.chars().all(|c| c.is_ascii_alphanumeric() || "-._:%@".contains(c)));
            }
        }
    }
}
