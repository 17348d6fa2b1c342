//! Connections that do not know the job's secret. Each rank makes them to itself, on loopback.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::time::Duration;

use superstep::testing::Processes;

use crate::harness::pass_round;
use crate::mock::{CONTROL_SERVER, HELLO, PROTOCOL, hello};
use crate::support::noise;

/// Where this rank listens.
fn own_port() -> SocketAddr {
    let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
    let own: Vec<_> = descriptors.flat_map(|entry| entry.path().read_link()).collect();
    // The table is read in pieces while it changes, so a row may be missed.
    let listener = || {
        let table = std::fs::read_to_string("/proc/self/net/tcp").unwrap();
        let mut rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
        let row = rows
            .find(|row| row[3] == "0A" && own.contains(&format!("socket:[{}]", row[9]).into()))?;
        let (address, port) = row[1].split_once(':').unwrap();
        let address = Ipv4Addr::from(u32::from_str_radix(address, 16).unwrap().to_ne_bytes());
        assert!(address.is_loopback(), "a job on one machine listens on {address}");
        Some((address, u16::from_str_radix(port, 16).unwrap()).into())
    };
    (0..100).find_map(|_| listener()).expect("a rank listens")
}

fn call(address: SocketAddr, greeting: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    // The other end may have hung up already.
    let _ = stream.write_all(greeting);
    stream
}

/// How many bytes come before the other end hangs up, which it must do within `limit`.
fn bytes_until_closed(mut stream: TcpStream, limit: Duration) -> usize {
    let mut reply = Vec::new();
    stream.set_read_timeout(Some(limit)).unwrap();
    if let Err(error) = stream.read_to_end(&mut reply) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    reply.len()
}

#[test]
fn silence_garbage_and_a_wrong_secret_go_unnoticed() {
    let outcome = Processes::new(3).setting("BSP_TRANSPORT", "tcp").run(async |bsp| {
        let control_server = std::env::var("BSP_AGENT").unwrap().parse().unwrap();
        let mut silent = Vec::new();
        for (address, name) in [(own_port(), bsp.rank() as u32), (control_server, CONTROL_SERVER)] {
            let limit = Duration::from_secs(50);
            assert_eq!(bytes_until_closed(call(address, &noise(100_000)), limit), 0);
            // It claims the place of a rank that has yet to call.
            let claim = hello(PROTOCOL, bsp.previous() as u32, name);
            let impostor = call(address, &[&claim[..], &noise(32)].concat());
            assert_eq!(bytes_until_closed(impostor, limit), HELLO + 32);
            silent.extend([&[][..], &claim[..9], &claim].map(|greeting| call(address, greeting)));
        }
        pass_round(bsp).await
    });
    assert_eq!(outcome, Ok(vec![2, 0, 1]));
}

#[test]
fn silent_connections_are_limited_in_number_and_time_and_lock_no_rank_out() {
    const IDLE: usize = 300;
    let outcome = Processes::new(2).setting("BSP_TRANSPORT", "tcp").run(async |bsp| {
        let descriptors = || std::fs::read_dir("/proc/self/fd").unwrap().count();
        let (port, before) = (own_port(), descriptors());
        let idle: Vec<_> = (0..IDLE).map(|_| call(port, b"")).collect();
        // Once this one has been dealt with, all before it have been accepted.
        bytes_until_closed(call(port, &noise(HELLO)), Duration::from_secs(50));
        let held = descriptors() - before - IDLE;
        assert!(held <= 40, "{held} connections are held");
        let neighbour = pass_round(bsp).await?;
        for connection in idle {
            assert_eq!(bytes_until_closed(connection, Duration::from_secs(50)), 0);
        }
        Ok(neighbour)
    });
    assert_eq!(outcome, Ok(vec![1, 0]));
}
