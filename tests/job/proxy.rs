//! A TCP relay on loopback that counts what its clients send, and can delay it.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

pub struct Proxy {
    pub address: SocketAddr,
    from_clients: Arc<AtomicUsize>,
}

impl Proxy {
    /// Relays to `server`, but only after each connection has waited for `delay`.
    pub fn to(server: SocketAddr, delay: Duration) -> Proxy {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let proxy = Proxy { address: listener.local_addr().unwrap(), from_clients: Arc::default() };
        let from_clients = proxy.from_clients.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(server) else { continue };
                let from_clients = from_clients.clone();
                thread::spawn(move || {
                    thread::sleep(delay);
                    thread::scope(|scope| {
                        scope.spawn(|| copy(&client, &server, &from_clients));
                        copy(&server, &client, &AtomicUsize::new(0));
                    });
                });
            }
        });
        proxy
    }

    pub fn bytes_from_clients(&self) -> usize {
        self.from_clients.load(Relaxed)
    }
}

fn copy(mut from: &TcpStream, mut to: &TcpStream, count: &AtomicUsize) {
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = from.read(&mut buffer)
        && to.write_all(&buffer[..length]).is_ok()
    {
        count.fetch_add(length, Relaxed);
    }
    let _ = to.shutdown(Shutdown::Write);
}
