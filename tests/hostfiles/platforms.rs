//! Platform files and short forms.

use superstep_hostfiles::platform::Platform;
use superstep_hostfiles::{HostList, Placing, Result};
use superstep_routing::Router;

use crate::assert_mentions;

const TWO_HOSTS: &str = r#"<host id="a" speed="1Gf"/><host id="b" speed="1Gf"/>"#;

/// A file whose line 4 is the first of `body`.
pub fn file(body: &str) -> String {
    let doctype = r#"<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">"#;
    format!("<?xml version='1.0'?>\n{doctype}\n<platform version=\"4.1\">\n{body}\n</platform>\n")
}

/// A file whose line 5 is the first of `body`.
fn zone(body: &str) -> String {
    file(&format!("<zone id=\"z\" routing=\"Full\">{TWO_HOSTS}\n{body}</zone>"))
}

fn parse(text: impl AsRef<[u8]>) -> Result<Platform> {
    Platform::parse(text.as_ref(), "net.xml")
}

/// From the first host to the second, back, and to itself.
fn routes(platform: &Platform) -> [Vec<usize>; 3] {
    let mut router = Router::new(platform.network.clone());
    [(0, 1), (1, 0), (0, 0)].map(|(from, to)| router.links(from, to).unwrap())
}

#[test]
fn units_tell_bits_from_bytes() {
    for (bandwidth, bytes, latency, seconds) in [
        ("100Gbps", 12.5e9, "1us", 1e-6),
        ("125MBps", 125e6, "1.5ms", 1.5e-3),
        ("8kbps", 1e3, "500ns", 5e-7),
        ("2MiBps", 2097152.0, "2s", 2.0),
        ("8Kibps", 1024.0, "1m", 60.0),
        ("1.25e8", 125e6, "5E-5", 5e-5),
    ] {
        let link = format!(r#"<link id="l" bandwidth="{bandwidth}" latency="{latency}"/>"#);
        let link = parse(zone(&link)).unwrap().network.links[0];
        assert_eq!(link.bandwidth, bytes, "{bandwidth}");
        assert!((link.latency / seconds - 1.0).abs() < 1e-12, "{latency}");
    }
}

#[test]
fn the_way_back_takes_the_other_half_of_a_duplex_link() {
    let text = zone(
        r#"<link id="half" bandwidth="1Bps"/>
           <link id="full" bandwidth="1Bps" sharing_policy="SPLITDUPLEX"/>
           <link id="fat" bandwidth="1Bps" sharing_policy="FATPIPE"/>
           <route src="a" dst="b"><link_ctn id="half"/><link_ctn id="full" direction="DOWN"/></route>
           <route src="a" dst="a" symmetrical="NO"><link_ctn id="fat"/><link_ctn id="full_UP"/></route>"#,
    );
    let platform = parse(&text).unwrap();
    assert_eq!(routes(&platform), [[0, 2], [1, 0], [3, 1]]);
    assert_eq!(
        Vec::from_iter(platform.network.links.iter().map(|l| l.shared)),
        [true, true, true, false]
    );

    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let old = text.replace("zone", "AS").replace("4.1", "3").replace("speed", "power");
    let commented = text.replace("<link ", "<!-- <!ENTITY x [ <a> --><link ");
    for saved in [windows.into_bytes(), wide, old.into_bytes(), commented.into_bytes()] {
        assert_eq!(parse(saved).as_ref(), Ok(&platform));
    }
}

#[test]
fn a_cluster_is_a_star_with_a_backbone() {
    let platform = parse(file(
        r#"<config><prop id="network/model" value="CM02"/></config>
           <zone id="world" routing="Full">
           <cluster id="c" prefix="n" suffix=".lab" radical="1-2" speed="1Gf" bw="1Gbps" lat="50us"
                    bb_bw="2Gbps" bb_lat="1ms"/></zone>"#,
    ))
    .unwrap();
    assert!(platform.hosts.iter().map(|host| &host.name).eq(["n1.lab", "n2.lab"]));
    assert_eq!(routes(&platform), [[1, 0, 4], [3, 0, 2], [1, 0, 2]]);
    assert_eq!(
        (platform.network.links[0].bandwidth, platform.network.links[1].bandwidth),
        (250e6, 125e6)
    );
    assert_mentions(platform.ignored.unwrap(), &["net.xml:4:", "network/model", "ignored"]);
}

#[test]
fn short_forms_name_their_hosts() {
    for (form, hosts, links) in [
        ("ring:1,1Gbps,1us", 1, 0),
        ("ring:2,1Gbps,1us", 2, 2),
        ("ring:5, 1 Gbps, 1µs", 5, 10),
        ("switch:3,1Gbps,0s", 3, 6),
        ("torus:4x3,1Gbps,0s", 12, 48),
        ("torus:4,3,1Gbps,0s", 12, 48),
        ("fattree:4x2,1Gbps,0s", 8, 32),
        ("fattree:2;4,2;1,1;1,1,1Gbps,0s", 8, 20),
    ] {
        let platform = Platform::open(form).unwrap();
        assert_eq!((platform.hosts.len(), platform.network.links.len()), (hosts, links), "{form}");
    }
    let ring = Platform::open("ring:4,1Gbps,1us").unwrap();
    let nodes = |names| {
        let hosts =
            ring.hosts_of(&HostList::from_names(names).unwrap().place(&Placing::default(), "")?);
        hosts.map(|hosts| Vec::from_iter(hosts.iter().map(|host| host.node)))
    };
    assert_eq!(nodes("HOST-3:2,host-1"), Ok(vec![3, 1]));
    assert_mentions(nodes("host-4").unwrap_err(), &["no host \"host-4\"", "host-0"]);
    for (form, word) in [
        ("ring:4", "HOSTS,BANDWIDTH,LATENCY"),
        ("ring:0,1Gbps,1us", "number of hosts"),
        ("ring:999999999,1Gbps,1us", "number of hosts"),
        ("ring:4,100,1us", "needs a unit"),
        ("switch:4,1GB,1us", "not a bandwidth"),
        ("switch:4,1Gbps,\"/><x", "not a latency"),
        ("torus:4x0,1Gbps,1us", "not a count"),
        ("fattree:1000x1000,1Gbps,1us", "number of hosts"),
        ("mesh:4,1Gbps,1us", "No such file"),
        ("/dev/zero", "64 MiB"),
    ] {
        assert_mentions(Platform::open(form).unwrap_err(), &[form, word]);
    }
}

#[test]
fn what_is_wrong_or_unsupported_is_named_with_its_line() {
    let link = r#"<link id="l" bandwidth="1Bps" sharing_policy="SPLITDUPLEX"/>"#;
    let route = r#"<route src="a" dst="b"><link_ctn id="l" direction="UP"/></route>"#;
    let cluster = |rest: &str| file(&format!("<cluster id='c' speed='1f' bw='1Bps'\n{rest}/>"));
    let laughs =
        "<?xml version='1.0'?>\n<!DOCTYPE platform [<!ENTITY a 'aa'><!ENTITY b '&a;&a;'>]>";
    let attributes: String = (0..50_000).map(|n| format!(" a{n}=''")).collect();
    for (text, line, word) in [
        (zone(r#"<link id="l" bandwidth="0Bps"/>"#), 5, "bandwidth"),
        (zone(r#"<link id="l" bandwidth="1Bps" latency="-1s"/>"#), 5, "latency"),
        (zone(r#"<link id="l" bandwidth="1Bps" sharing_policy="WIFI"/>"#), 5, "WIFI"),
        (zone("<link id='l' bandwidth='1Bps'\nbandwidth_file='x'/>"), 6, "bandwidth_file"),
        (zone(r#"<link id="l"/>"#), 5, "lacks `bandwidth`"),
        (zone(r#"<host id="a" speed="1f"/>"#), 5, "repeats"),
        (zone("<bypassRoute/>"), 5, "bypassRoute"),
        (zone("<zone id='z' routing='Full'/>"), 5, "repeats"),
        (zone("<trace id='t' periodicity='1'/>"), 5, "over time"),
        (
            zone(
                "<zone id='y' routing='Full'/>\n<zoneRoute src='y' dst='y' gw_src='a' gw_dst='a'/>",
            ),
            6,
            "gw_src",
        ),
        (
            cluster("radical='0-99999' topology='DRAGONFLY' topo_parameters='1,1;1,1;100000,1;1'"),
            4,
            "links",
        ),
        (cluster("radical='0-3' topology='FAT_TREE' topo_parameters='2;2,2;1;1'"), 5, "LEVELS"),
        (zone(route), 5, "no link"),
        (zone(&format!("{link}\n{}", route.replace("\"b\"", "\"c\""))), 6, "no host"),
        (zone(&format!("{link}\n{}", route.replace("direction=\"UP\"", ""))), 6, "direction"),
        (zone(&format!("{link}\n{route}\n{route}")), 7, "already"),
        (zone("<host id='c'>"), 5, "XML"),
        (zone("<host id='&nbsp;'/>"), 5, "XML"),
        (zone(&"<a x='/>'>".repeat(100_000)), 5, "nested"),
        (zone(&format!("<host{attributes}/>")), 5, "attributes"),
        (file("<zone id='z' routing='Vivaldi'/>"), 4, "Vivaldi"),
        (file("<zone id='z' routing='Full'/>"), 4, "no hosts"),
        (file("<actor host='a'/>"), 4, "actor"),
        (cluster("radical='0-3' topology='TORUS' topo_parameters='2,3'"), 4, "needs 6"),
        (cluster("radical='0-4000000000'"), 5, "100000 hosts"),
        (cluster("radical='0-3,2'"), 5, "twice"),
        (zone("").replace("4.1", "2"), 3, "version"),
        (zone("").replace("</platform>", ""), 6, "XML"),
        (format!("{laughs}<platform>&b;</platform>"), 2, "entities"),
        ("<html/>".to_owned(), 1, "platform"),
        ("host-0\nhost-1\n".to_owned(), 1, "XML"),
    ] {
        assert_mentions(parse(text).unwrap_err(), &[&format!("net.xml:{line}:"), word]);
    }
}
