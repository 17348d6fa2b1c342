//! Which rank runs where.

use superstep_hostfiles::{Local, MapBy, Placing};

use crate::{assert_mentions, map, parse};

#[test]
fn ranks_go_where_the_flags_say() {
    use {Local::*, MapBy::*};
    for (text, ranks, map_by, local, hosts) in [
        ("a:2\nb:2", None, Host, Anywhere, "a b a b"),
        ("a:3\nb\nc:2", Some(8), Host, Anywhere, "a b c a c a a b"),
        ("a\nb\na", None, Host, Anywhere, "a b a"),
        ("a slots=1 max_slots=2\nb", Some(6), Host, Anywhere, "a b a b b b"),
        ("a slots=2 max_slots=3\nb", Some(6), Slot, Anywhere, "a a b a b b"),
        ("a\ndesk:2\nb", None, Slot, First, "desk desk b a"),
        ("a\nlocalhost\nb", Some(4), Host, First, "localhost b a localhost"),
        ("a\nb", Some(4), Slot, First, "desk.lab.example a b a"),
        ("a\nb", Some(1), Slot, First, "desk.lab.example"),
        ("DESK.lab.example\na\n127.0.0.1\n::1\ndesk.other", None, Slot, Never, "a desk.other"),
    ] {
        let placed = map(&parse(text).unwrap(), Placing { ranks, map_by, local });
        assert_eq!(placed.unwrap(), hosts, "{text} {map_by:?} {local:?}");
    }
}

#[test]
fn only_hosts_with_ranks_are_placed() {
    let placing = Placing { ranks: Some(3), ..Placing::default() };
    let placement = parse("a\nb\nA\nc").unwrap().place(&placing, "desk").unwrap();
    assert_eq!((placement.hosts.len(), placement.host_of), (2, vec![0, 1, 0]));
}

#[test]
fn the_least_loaded_hosts_come_first() {
    let mut list = parse("a:2\nb\nc\nd").unwrap();
    list.sort_by_load(|host| if host.name == "c" { 0.1 } else { 2.0 });
    assert_eq!(map(&list, Placing::default()).unwrap(), "c a a b d");
}

#[test]
fn impossible_placements_are_refused() {
    let list = parse("desk").unwrap();
    let refusal = |ranks, local| map(&list, Placing { ranks, local, ..Placing::default() });
    assert_mentions(refusal(None, Local::Never).unwrap_err(), &["-nolocal"]);
    assert_mentions(refusal(Some(0), Local::First).unwrap_err(), &["0 ranks"]);
    assert_mentions(refusal(Some(usize::MAX), Local::First).unwrap_err(), &["1000000"]);
}

/// Wrapping that revisited full hosts would take 10¹⁰ steps here.
#[test]
fn a_hundred_thousand_lines_are_mapped() {
    let mut text: String = (1..100_000).map(|host| format!("n{host} max_slots=1\n")).collect();
    text.push_str("last\n");
    let placing = Placing { ranks: Some(200_000), ..Placing::default() };
    let placement = parse(text).unwrap().place(&placing, "desk").unwrap();
    assert!((0..200_000).all(|rank| placement.host_of[rank] == rank.min(99_999)));
}
