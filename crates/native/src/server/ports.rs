//! The ports of one server.
//!
//! The instances of a cell share its loopback, and many servers want the same port. So each port that a server asks
//! for stands for a real one of its own, on `127.0.0.1` alone. This process binds that socket and holds it for as long
//! as it lives, so that no other function can listen there and take the calls.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use meitner_tasks::Backoff;
use parking_lot::Mutex;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};
use tokio::net::TcpStream;

const MAX_SOCKETS: usize = 128;
/// The ports that web servers usually have, the likeliest first.
const WEB_PORTS: [u16; 14] = [80, 8080, 8000, 3000, 5000, 4000, 4567, 8081, 8888, 3001, 1323, 8501, 7860, 9292];
const FIRST_PAUSE: Duration = Duration::from_millis(1);
/// A cold start waits for this.
const LONGEST_PAUSE: Duration = Duration::from_millis(5);
/// How long a better port is waited for, when the one that listens may be for metrics or be behind another server.
const DOUBT: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
#[error("its server listens on the ports {0:?}, and not on $PORT; set the variable PORT to the one that takes calls")]
pub struct Ambiguous(BTreeSet<u16>);

pub struct Ports {
    /// What the server gets as `$PORT`.
    told: u16,
    /// The function has set `$PORT`, and so no other port is meant.
    is_chosen: bool,
    /// The server cannot be intercepted, and binds `$PORT` itself.
    is_direct: AtomicBool,
    /// It is real, so that a debugger finds it.
    debugger: Option<u16>,
    /// The one that the server has bound last comes last.
    held: Mutex<Vec<Held>>,
}

struct Held {
    /// The port that the server takes it for.
    known: u16,
    family: AddressFamily,
    socket: OwnedFd,
    is_given: bool,
}

impl Held {
    fn real(&self) -> Option<u16> {
        port_of(&self.socket).ok()
    }

    fn listens(&self) -> bool {
        sockopt::socket_acceptconn(&self.socket).unwrap_or(false)
    }
}

/// A TCP socket, and how its family writes `127.0.0.1`. A cell may have no `::1`.
pub fn loopback_socket(family: AddressFamily) -> io::Result<(OwnedFd, IpAddr)> {
    let socket = net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    // The options that the server has set are lost. Of those, only this one matters on loopback.
    sockopt::set_tcp_nodelay(&socket, true)?;
    if family == AddressFamily::INET {
        return Ok((socket, Ipv4Addr::LOCALHOST.into()));
    }
    sockopt::set_ipv6_v6only(&socket, false)?;
    Ok((socket, Ipv4Addr::LOCALHOST.to_ipv6_mapped().into()))
}

fn bound_socket(family: AddressFamily) -> io::Result<OwnedFd> {
    let (socket, loopback) = loopback_socket(family)?;
    net::bind(&socket, &SocketAddr::new(loopback, 0))?;
    Ok(socket)
}

fn port_of(socket: &OwnedFd) -> io::Result<u16> {
    Ok(SocketAddr::try_from(net::getsockname(socket)?)?.port())
}

/// The server may have learnt a real port from its socket.
fn known_as(held: &[Held], asked: u16) -> Option<u16> {
    let by_real = || held.iter().find(|held| held.real() == Some(asked));
    held.iter().find(|held| held.known == asked).or_else(by_real).map(|held| held.known)
}

impl Ports {
    pub fn new(chosen: Option<u16>, debugger: Option<u16>) -> io::Result<Self> {
        let family = AddressFamily::INET;
        let socket = bound_socket(family)?;
        let told = chosen.map_or_else(|| port_of(&socket), Ok)?;
        let held = Mutex::new(vec![Held { known: told, family, socket, is_given: false }]);
        Ok(Self { told, is_chosen: chosen.is_some(), is_direct: AtomicBool::new(false), debugger, held })
    }

    pub fn told(&self) -> u16 {
        self.told
    }

    /// Lets go of `$PORT`, for a server that has to bind it itself.
    pub fn give_way(&self) {
        let mut held = self.held.lock();
        // A port that the function has chosen may be another instance's.
        if !self.is_chosen && !held.iter().any(|held| held.is_given) {
            held.clear();
            self.is_direct.store(true, Ordering::Relaxed);
        }
    }

    /// The socket for a port that the server binds, which all its workers share. `None` if it may have that very port.
    pub fn for_binding(&self, asked: u16, family: AddressFamily) -> io::Result<Option<OwnedFd>> {
        if asked == 0 || Some(asked) == self.debugger {
            return Ok(None);
        }
        let mut held = self.held.lock();
        let known = known_as(&held, asked).unwrap_or(asked);
        let socket = match held.iter().position(|held| held.known == known && held.family == family) {
            Some(at) => held.remove(at).socket,
            None if held.len() < MAX_SOCKETS => bound_socket(family)?,
            None => return Err(rustix::io::Errno::ADDRNOTAVAIL.into()),
        };
        let copy = socket.try_clone();
        held.push(Held { known, family, socket, is_given: true });
        copy.map(Some)
    }

    /// The real port for one that the server knows.
    pub fn real(&self, asked: u16) -> Option<u16> {
        let held = self.held.lock();
        let known = known_as(&held, asked)?;
        held.iter().filter(|held| held.known == known).max_by_key(|held| held.listens())?.real()
    }

    /// The real port that takes calls, given what [`Self::await_listener`] has found. What listens on `$PORT` is the
    /// front of the app, even if it came later than a server behind it.
    pub fn front(&self, found: u16) -> u16 {
        let known = if found == self.told || self.listening().contains(&self.told) { self.told } else { found };
        self.real(known).unwrap_or(known)
    }

    /// Waits until the server listens, and gives the port as it knows it. The agent sets the time limit.
    pub async fn await_listener(&self, command: &str) -> Result<u16, Ambiguous> {
        let takes_its_port = self.is_chosen || command.contains("PORT");
        let may_start_several = command.contains(".sh") || command.replace("&&", "").contains('&');
        let mut first_seen = None;
        let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
        loop {
            let listening = self.listening();
            if listening.contains(&self.told) || self.listens_directly().await {
                return Ok(self.told);
            }
            if let Some(&any) = listening.first().filter(|_| !takes_its_port) {
                let has_waited = first_seen.get_or_insert_with(Instant::now).elapsed() >= DOUBT;
                match WEB_PORTS.into_iter().find(|port| listening.contains(port)) {
                    Some(usual) if has_waited || !may_start_several => return Ok(usual),
                    None if has_waited && listening.len() == 1 => return Ok(any),
                    None if has_waited => return Err(Ambiguous(listening)),
                    _ => {}
                }
            }
            backoff.wait().await;
        }
    }

    /// As the server knows them.
    fn listening(&self) -> BTreeSet<u16> {
        self.held.lock().iter().filter(|held| held.listens()).map(|held| held.known).collect()
    }

    async fn listens_directly(&self) -> bool {
        self.is_direct.load(Ordering::Relaxed) && TcpStream::connect((Ipv4Addr::LOCALHOST, self.told)).await.is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn can_another_bind(port: u16) -> bool {
        let (socket, loopback) = loopback_socket(AddressFamily::INET).unwrap();
        sockopt::set_socket_reuseaddr(&socket, true).unwrap();
        sockopt::set_socket_reuseport(&socket, true).unwrap();
        net::bind(&socket, &SocketAddr::new(loopback, port)).is_ok()
    }

    #[test]
    fn nobody_else_can_bind_a_port_before_while_or_after_the_server_listens() {
        let ports = Ports::new(None, None).unwrap();
        let port = ports.told();
        assert!(!can_another_bind(port));
        let socket = ports.for_binding(port, AddressFamily::INET).unwrap().unwrap();
        net::listen(&socket, 1).unwrap();
        assert!(!can_another_bind(port));
        drop(socket);
        assert!(!can_another_bind(ports.front(port)));
    }

    #[test]
    fn workers_that_bind_one_port_share_its_socket() {
        let ports = Ports::new(None, None).unwrap();
        let [one, other] = [(); 2].map(|()| ports.for_binding(80, AddressFamily::INET).unwrap().unwrap());
        net::listen(&one, 1).unwrap();
        assert_eq!(ports.front(80), port_of(&other).unwrap());
    }

    #[tokio::test]
    async fn a_server_that_is_not_intercepted_binds_its_port_itself() {
        let ports = Ports::new(None, None).unwrap();
        ports.give_way();
        let _listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, ports.told())).unwrap();
        assert_eq!(ports.front(ports.await_listener("serve").await.unwrap()), ports.told());
    }
}
