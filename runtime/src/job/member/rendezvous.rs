//! Jobs whose ranks a platform starts: rank 0 hosts the coordinator, and the others connect to it.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::net::{TcpStream, lookup_host};
use tokio::time::Instant;

use super::control_thread::ControlConnection;
use super::environment::{self, Launch, RENDEZVOUS};
use super::heartbeat::HEARTBEAT;
use super::process;
use crate::common::setup;
use crate::diagnose::profile::writer::ProfileWriter;
use crate::job::coordinator::server::ControlServer;
use crate::job::coordinator::{Action, Coordinator};
use crate::job::protocol::{CoordinatorMessage, HostConfig, Recipient, ToRank};
use crate::job::{LocalCoordinator, system};
use crate::transport::tcp::dial::Dialer;
use crate::transport::tcp::handshake::{CONTROL_SERVER, Identity};
use crate::transport::tcp::listener::Listener;
use crate::transport::tcp::network::Network;
use crate::transport::tcp::running_clock::within;
use crate::{Result, sys};

const JOIN_TIMEOUT: Duration = Duration::from_secs(300);
/// How often rank 0's name is resolved again: it may appear, or move, while ranks are starting.
const RESOLVE_INTERVAL: Duration = Duration::from_secs(3);
/// How long rank 0 stays for the others to hear of a failure. The one that failed may never hear.
const FAILURE_LINGER: Duration = Duration::from_secs(1);

pub(crate) async fn connect(
    launch: &Launch,
    identity: Identity,
    address: &str,
) -> Result<ControlConnection> {
    let (host, port) = split_address(address)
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
            Some(address) => Listener::bind((address, port).into()),
            None => Listener::bind((Ipv6Addr::UNSPECIFIED, port).into())
                .or_else(|_| Listener::bind((Ipv4Addr::UNSPECIFIED, port).into())),
        };
        coordinator =
            Some(start_coordinator(launch, settings, network.host_timeout, limit, listen)?);
        host = loopback.unwrap_or(Ipv4Addr::LOCALHOST.into()).to_string();
    }
    let stream = dial_rank_zero(identity, &host, port, limit).await?;
    let config = HostConfig { network, host: system::this_host(), ranks_here: 0 };
    Ok(ControlConnection { stream, config: Some(config), coordinator })
}

fn split_address(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.trim().rsplit_once(':')?;
    let host = host.trim_start_matches('[').trim_end_matches(']');
    Some((host, port.parse().ok()?)).filter(|&(host, port)| !host.is_empty() && port != 0)
}

async fn dial_rank_zero(
    identity: Identity,
    host: &str,
    port: u16,
    limit: Duration,
) -> Result<TcpStream> {
    let mut dialer = Dialer::new(identity, CONTROL_SERVER);
    let mut lookup_error = None;
    let dial = async {
        loop {
            // The resolver opens files and sockets of its own.
            let reservation = sys::StdioReservation::new();
            lookup_error = lookup_host((host, port)).await.map(|found| dialer.add(found)).err();
            drop(reservation);
            let interval = if lookup_error.is_some() { HEARTBEAT } else { RESOLVE_INTERVAL };
            if let Some(answered) = within(interval, dialer.answer()).await {
                let mut answered =
                    answered.map_err(|why| setup(format!("cannot work with rank 0: {why}")))?;
                if answered.proof.send(&mut answered.stream).await.is_ok() {
                    return Ok(answered.stream);
                }
            }
            if let Some(error) = system::descriptor_shortage() {
                return Err(error);
            }
        }
    };
    if let Some(outcome) = within(limit, dial).await {
        return outcome;
    }
    let why = match (lookup_error, dialer.describe_attempts()) {
        (Some(error), _) => error.to_string(),
        (None, attempts) if attempts.is_empty() => "its name was not resolved".to_owned(),
        (None, attempts) => attempts,
    };
    let limit = humantime::format_duration(limit);
    Err(setup(format!("cannot reach rank 0 on {host} within {limit} (BSP_JOIN_TIMEOUT): {why}")))
}

fn start_coordinator(
    launch: &Launch,
    settings: BTreeMap<String, String>,
    host_timeout: Duration,
    join_limit: Duration,
    listen: impl FnOnce() -> io::Result<Listener> + Send + 'static,
) -> Result<JoinHandle<()>> {
    let (secret, size) = (launch.secret.clone(), launch.size);
    system::reserve_descriptors(2 * size)?;
    let profile = ProfileWriter::new(&settings).map_err(setup)?;
    let (sender, listening) = mpsc::channel();
    let serve = move |sender: &mpsc::Sender<io::Result<()>>| {
        sys::tokio_runtime()?.block_on(async {
            let server = ControlServer::on(listen()?, secret, size, (0..size).collect(), None)?;
            let _ = sender.send(Ok(()));
            let coordinator = Coordinator::without_agents(size, settings, host_timeout);
            let local = LocalCoordinator::new(coordinator, server, profile);
            coordinate(local, join_limit, host_timeout).await;
            Ok(())
        })
    };
    let body = move || drop(sender.send(serve(&sender)));
    let builder = thread::Builder::new().name("bsp-coordinator".into());
    let thread = sys::spawn_thread(builder, body).map_err(setup)?;
    let listening = listening.recv().map_err(setup)?;
    listening.map_err(|error| setup(format!("cannot listen at {RENDEZVOUS}: {error}")))?;
    Ok(thread)
}

async fn coordinate(mut local: LocalCoordinator, join_limit: Duration, host_timeout: Duration) {
    let mut next_heartbeat = Instant::now();
    let linger = 'job: loop {
        local.step().await;
        if Instant::now() >= next_heartbeat {
            next_heartbeat = Instant::now() + HEARTBEAT;
            local.control_server.send(Recipient::All, &ToRank(CoordinatorMessage::Heartbeat));
            local.coordinator.enforce_join_limit(join_limit);
        }
        while let Some(action) = local.poll() {
            match action {
                Action::Send(_, ToRank(CoordinatorMessage::Done)) => break 'job host_timeout,
                Action::Send(_, ToRank(CoordinatorMessage::Fail(_))) => break 'job FAILURE_LINGER,
                Action::Status(text) | Action::Warning(text) => process::print_error(&text),
                // Every rank returns the failure itself.
                Action::Send(..)
                | Action::Failed { .. }
                | Action::Note(_)
                | Action::Emit { .. } => {}
            }
        }
    };
    // If this process exited first, its kernel would reset the connections, and so drop a last
    // message that is still waiting to be sent again.
    let linger = linger + 2 * local.coordinator.round_trip();
    within(linger, local.control_server.all_closed()).await;
}
