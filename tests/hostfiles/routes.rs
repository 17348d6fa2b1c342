//! Routes through platforms, beside those that SimGrid finds.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use superstep_hostfiles::platform::Platform;
use superstep_routing::Router;

const ZONES: &str = include_str!("../../fuzz/seeds/platform_file/zones.xml");

/// For each link, its bandwidth and latency and the pairs of hosts that cross it.
type Usage = Vec<(String, Vec<(usize, usize)>)>;

fn usage<Link: Ord>(crossings: impl Iterator<Item = (usize, usize, [f64; 2], Link)>) -> Usage {
    let mut links = BTreeMap::new();
    for (from, to, [bandwidth, latency], link) in crossings {
        let new = || (format!("{bandwidth:.6e} {latency:.6e}"), Vec::new());
        links.entry(link).or_insert_with(new).1.push((from, to));
    }
    let mut usage = Vec::from_iter(links.into_values());
    usage.sort();
    usage
}

/// Says whether the file loads. If so, SimGrid must agree on the routes between up to 60 of its hosts.
fn compare(oracle: &Path, file: &Path) -> bool {
    let Ok(platform) = Platform::open(file.to_str().unwrap()) else { return false };
    let hosts = Vec::from_iter(platform.hosts.iter().step_by(platform.hosts.len().div_ceil(60)));
    let names = hosts.iter().map(|host| &host.name);
    let printed = Command::new(oracle).arg(file).args(names).output().unwrap();
    if !printed.status.success() {
        let cause = String::from_utf8_lossy(&printed.stderr);
        eprintln!(
            "SimGrid fails on {}: {}",
            file.display(),
            cause.lines().next().unwrap_or_default()
        );
        return false;
    }
    let printed = String::from_utf8(printed.stdout).unwrap();
    let theirs = usage(printed.lines().map(|line| {
        let words = Vec::from_iter(line.split(' '));
        let quantities = [2, 3].map(|index| words[index].parse().unwrap());
        (words[0].parse().unwrap(), words[1].parse().unwrap(), quantities, words[4])
    }));
    let (links, mut router) = (&platform.network.links, Router::new(platform.network.clone()));
    let pairs = (0..hosts.len()).flat_map(|from| (0..hosts.len()).map(move |to| (from, to)));
    let ours = usage(pairs.filter(|(from, to)| from != to).flat_map(|(from, to)| {
        let path = router.links(hosts[from].node, hosts[to].node).unwrap_or_default();
        path.into_iter().map(move |it| (from, to, [links[it].bandwidth, links[it].latency], it))
    }));
    let difference = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs);
    assert!(ours == theirs, "{}: {difference:?}", fs::read_to_string(file).unwrap());
    true
}

fn clusters() -> impl Iterator<Item = String> {
    let shapes = [
        ("FLAT", "", 5),
        ("TORUS", "6", 6),
        ("TORUS", "4,3,2", 24),
        ("TORUS", "5,1,8", 40),
        ("FAT_TREE", "2;4,4;1,2;1,2", 16),
        ("FAT_TREE", "3;4,3,4;2,2,2;3,2,2", 48),
        ("FAT_TREE", "3;4,4,3;1,3,2;1,3,1", 48),
        ("DRAGONFLY", "3,4;2,3;4,2;2", 48),
        ("DRAGONFLY", "2,1;3,1;2,1;1", 12),
    ];
    let extras = ["", "sharing_policy='SHARED' limiter_link='3MBps' bb_bw='5MBps' bb_lat='2us'"];
    shapes.into_iter().flat_map(move |(topology, parameters, hosts)| {
        extras.map(|extra| {
            format!(
                "<cluster id='c' prefix='n' suffix='' radical='1-{hosts}' speed='1f' bw='1MBps' \
                 lat='1us' topology='{topology}' topo_parameters='{parameters}' {extra}/>"
            )
        })
    })
}

/// A grid, in which most pairs have several shortest paths.
fn grid(routing: &str) -> String {
    let hosts = (0..20).map(|host| format!("<host id='h{}' speed='1f'/>", host * 7 % 20));
    let edges = (0..20).flat_map(|host| [(host, host + 1), (host, host + 5)]);
    let edges =
        Vec::from_iter(edges.filter(|&(from, to)| to < 20 && (to % 5 > 0 || from % 5 == 0)));
    let links =
        edges.iter().map(|(a, b)| format!("<link id='l{a}-{b}' bandwidth='1MBps' latency='1us'/>"));
    let routes = edges
        .iter()
        .rev()
        .map(|(a, b)| format!("<route src='h{a}' dst='h{b}'><link_ctn id='l{a}-{b}'/></route>"));
    let body = String::from_iter(hosts.chain(links).chain(routes));
    format!("<zone id='z' routing='{routing}'>{body}</zone>")
}

/// `SIMGRID_PLATFORMS` may name a folder of further files.
#[test]
#[ignore = "needs SimGrid"]
fn every_route_is_simgrids() {
    let folder = tempfile::tempdir().unwrap();
    let (oracle, file) = (folder.path().join("oracle"), folder.path().join("net.xml"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hostfiles/simgrid_routes.cpp");
    let built = Command::new("c++").args([source, "-lsimgrid", "-o"]).arg(&oracle).status();
    assert!(built.unwrap().success());
    let bodies = clusters().chain(["Floyd", "Dijkstra"].map(grid));
    for text in bodies.map(|body| crate::platforms::file(&body)).chain([ZONES.to_owned()]) {
        fs::write(&file, &text).unwrap();
        assert!(compare(&oracle, &file), "{text}");
    }
    if let Some(folder) = std::env::var_os("SIMGRID_PLATFORMS") {
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let files = files.filter(|path: &PathBuf| path.extension().is_some_and(|end| end == "xml"));
        eprintln!("{} files agree", files.filter(|file| compare(&oracle, file)).count());
    }
}

#[test]
fn a_path_between_zones_goes_through_their_gateways_or_a_bypass() {
    let platform = Platform::parse(ZONES.as_bytes(), "zones.xml").unwrap();
    let mut router = Router::new(platform.network.clone());
    let mut megabytes = |names: [&str; 2]| {
        let [from, to] =
            names.map(|name| platform.hosts.iter().find(|it| it.name == name).unwrap());
        let path = router.links(from.node, to.node).unwrap();
        Vec::from_iter(
            path.iter().map(|&link| (platform.network.links[link].bandwidth / 1e6) as u32),
        )
    };
    assert_eq!(megabytes(["left-1", "left-2"]), [1, 2, 1]);
    assert_eq!(megabytes(["left-1", "rack-1"]), [1, 2, 10, 6, 11, 4, 3]);
    assert_eq!(megabytes(["lone", "left-2"]), [5, 4, 12, 2, 1]);
    assert_eq!(megabytes(["west", "east"]), [7]);
}

#[test]
fn a_bypass_that_leads_back_to_itself_is_no_path() {
    let text = crate::platforms::file(
        "<zone id='w' routing='Full'><zone id='x' routing='Full'>\
         <zone id='a' routing='Full'><host id='a1'/></zone>\
         <zone id='b' routing='Full'><host id='b1'/></zone><link id='l' bandwidth='1Bps'/>\
         <bypassZoneRoute src='x' dst='b' gw_src='b1' gw_dst='b1'><link_ctn id='l'/></bypassZoneRoute>\
         </zone></zone>",
    );
    let platform = Platform::parse(text.as_bytes(), "net.xml").unwrap();
    assert_eq!(Router::new(platform.network).links(0, 1), None);
}
