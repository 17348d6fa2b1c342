//! Jobs whose ranks a platform starts: rank 0 hosts the coordinator, and the others call it.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::net::{TcpListener, lookup_host};
use tokio::time::{Instant, sleep, timeout};

use super::control_thread::Connection;
use super::environment::{self, Launch, RENDEZVOUS};
use super::heartbeat::HEARTBEAT;
use super::process;
use crate::Result;
use crate::common::setup;
use crate::diagnose::profile::writer::ProfileWriter;
use crate::job::LocalCoordinator;
use crate::job::coordinator::server::ControlServer;
use crate::job::coordinator::{Action, Coordinator};
use crate::job::protocol::{CoordinatorMessage, HostConfig, Recipient, ToRank};
use crate::job::system;
use crate::transport::tcp::dial::{self, Unreached};
use crate::transport::tcp::handshake::{CONTROL_SERVER, Identity};
use crate::transport::tcp::listener;
use crate::transport::tcp::network::Network;

const JOIN_TIMEOUT: Duration = Duration::from_secs(300);
/// How often the name is resolved again: it may appear, or move, while ranks are starting.
const ROUND: Duration = Duration::from_secs(3);
/// How long rank 0 stays for the others to hear how the job ended.
const FAREWELL: Duration = Duration::from_secs(1);

pub(crate) async fn connect(
    launch: &Launch,
    identity: Identity,
    address: &str,
) -> Result<Connection> {
    let (host, port) = split(address)
        .ok_or_else(|| setup(format!("{RENDEZVOUS}={address}: not of the form host:port")))?;
    let settings = environment::settings();
    let mut network = Network::from_settings(&settings)?;
    let limit = environment::duration(&settings, "BSP_JOIN_TIMEOUT", JOIN_TIMEOUT)?;
    let literal =
        if host == "localhost" { Some(Ipv4Addr::LOCALHOST.into()) } else { host.parse().ok() };
    let loopback = literal.filter(IpAddr::is_loopback);
    if loopback.is_some() {
        network.interface.get_or_insert_with(|| "127.0.0.0/8".to_owned());
    }
    let mut coordinator = None;
    let mut host = host.to_owned();
    if launch.rank == 0 {
        let listen = move || match loopback {
            Some(address) => listener::listen((address, port).into()),
            None => listener::listen((Ipv6Addr::UNSPECIFIED, port).into())
                .or_else(|_| listener::listen((Ipv4Addr::UNSPECIFIED, port).into())),
        };
        coordinator =
            Some(start_coordinator(launch, settings, network.host_timeout, limit, listen)?);
        host = loopback.unwrap_or(Ipv4Addr::LOCALHOST.into()).to_string();
    }
    let stream = call(identity, &host, port, limit).await?;
    let site = HostConfig { network, host: system::this_host(), ranks_here: 0 };
    Ok(Connection { stream, site: Some(site), coordinator })
}

fn split(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.trim().rsplit_once(':')?;
    let host = host.trim_start_matches('[').trim_end_matches(']');
    Some((host, port.parse().ok()?)).filter(|&(host, port)| !host.is_empty() && port != 0)
}

async fn call(
    identity: Identity,
    host: &str,
    port: u16,
    limit: Duration,
) -> Result<tokio::net::TcpStream> {
    let deadline = Instant::now() + limit;
    loop {
        let why = match lookup_host((host, port)).await {
            Ok(addresses) => {
                let addresses: Vec<SocketAddr> = addresses.collect();
                let until = deadline.min(Instant::now() + ROUND);
                match dial::race(identity, CONTROL_SERVER, &addresses, until).await {
                    Ok(mut reached) => match reached.proof.send(&mut reached.stream).await {
                        Ok(()) => return Ok(reached.stream),
                        Err(error) => error.to_string(),
                    },
                    Err(Unreached::Tried(tried)) => tried,
                    Err(Unreached::OtherBuild(why)) => {
                        return Err(setup(format!("cannot work with rank 0: {why}")));
                    }
                }
            }
            Err(error) => error.to_string(),
        };
        sleep(HEARTBEAT).await;
        if Instant::now() >= deadline {
            let limit = humantime::format_duration(limit);
            return Err(setup(format!(
                "cannot reach rank 0 on {host} within {limit} (BSP_JOIN_TIMEOUT): {why}"
            )));
        }
    }
}

fn start_coordinator(
    launch: &Launch,
    settings: BTreeMap<String, String>,
    host_timeout: Duration,
    join_limit: Duration,
    listen: impl FnOnce() -> io::Result<TcpListener> + Send + 'static,
) -> Result<JoinHandle<()>> {
    let (secret, size) = (launch.secret.clone(), launch.size);
    system::reserve_descriptors(2 * size)?;
    let profile = ProfileWriter::new(&settings).map_err(setup)?;
    let (sender, listening) = mpsc::channel();
    let serve = move |sender: &mpsc::Sender<io::Result<()>>| {
        crate::sys::tokio_runtime()?.block_on(async {
            let control_server =
                ControlServer::on(listen()?, secret, size, (0..size).collect(), None)?;
            let _ = sender.send(Ok(()));
            let coordinator = Coordinator::without_agents(size, settings, host_timeout);
            coordinate(LocalCoordinator::new(coordinator, control_server, profile), join_limit)
                .await;
            Ok(())
        })
    };
    let body = move || drop(sender.send(serve(&sender)));
    let thread =
        crate::sys::spawn_thread(thread::Builder::new().name("bsp-coordinator".into()), body)
            .map_err(setup)?;
    let listening = listening.recv().map_err(setup)?;
    listening.map_err(|error| setup(format!("cannot listen at {RENDEZVOUS}: {error}")))?;
    Ok(thread)
}

async fn coordinate(mut local: LocalCoordinator, join_limit: Duration) {
    let mut next_beat = Instant::now();
    let mut has_ended = false;
    while !has_ended {
        local.step().await;
        if Instant::now() >= next_beat {
            next_beat = Instant::now() + HEARTBEAT;
            local.control_server.send(Recipient::All, &ToRank(CoordinatorMessage::Beat));
            if local.started.elapsed() > join_limit {
                local.coordinator.close_doors(join_limit);
            }
        }
        while let Some(action) = local.poll() {
            match action {
                Action::Send(_, ToRank(order)) => {
                    has_ended |=
                        matches!(order, CoordinatorMessage::Done | CoordinatorMessage::Fail(_))
                }
                Action::Status(text) | Action::Warning(text) => process::complain(&text),
                // Every rank returns the failure itself.
                Action::Failed { .. } | Action::Emit { .. } => {}
            }
        }
    }
    let _ = timeout(FAREWELL, local.control_server.flush()).await;
}
