//! The ports of one server.
//!
//! The instances of a cell share its loopback, and many servers want the same port. So each port that a server asks
//! for stands for a real one of its own, on `127.0.0.1` alone.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use meitner_tasks::Backoff;
use parking_lot::Mutex;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};
use tokio::net::TcpStream;

const MAX_PORTS: usize = 64;
/// The ports that web servers usually have, the likeliest first.
const WEB_PORTS: [u16; 14] = [80, 8080, 8000, 3000, 5000, 4000, 4567, 8081, 8888, 3001, 1323, 8501, 7860, 9292];
const FIRST_PAUSE: Duration = Duration::from_millis(1);
/// A cold start waits for this.
const LONGEST_PAUSE: Duration = Duration::from_millis(5);
/// How long a better port is waited for, when the one that listens may be for metrics or be behind another server.
const DOUBT: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
#[error("its server listens on the ports {0:?}, and not on $PORT; set the variable PORT to the one that takes calls")]
pub struct Ambiguous(Vec<u16>);

pub struct Ports {
    /// What the server gets as `$PORT`, and the real port for that.
    told: u16,
    own: u16,
    /// The function has set `$PORT`, and so no other port is meant.
    is_chosen: bool,
    is_own_bound: AtomicBool,
    /// It is real, so that a debugger finds it.
    debugger: Option<u16>,
    /// By the port that the server knows.
    reserved: Mutex<BTreeMap<u16, Reservation>>,
}

/// Keeps a real port from every other instance, also while the server does not hold it.
struct Reservation {
    port: u16,
    _socket: OwnedFd,
}

impl Reservation {
    fn new() -> io::Result<Self> {
        let socket = net::socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        net::bind(&socket, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0))?;
        // Only now, or the kernel could have chosen a port that another instance shares out.
        sockopt::set_socket_reuseaddr(&socket, true)?;
        sockopt::set_socket_reuseport(&socket, true)?;
        let port = SocketAddrV4::try_from(net::getsockname(&socket)?)?.port();
        Ok(Self { port, _socket: socket })
    }
}

impl Ports {
    pub fn new(chosen: Option<u16>, debugger: Option<u16>) -> io::Result<Self> {
        let reservation = Reservation::new()?;
        let own = reservation.port;
        let told = chosen.unwrap_or(own);
        let reserved = Mutex::new(BTreeMap::from([(told, reservation)]));
        Ok(Self { told, own, is_chosen: chosen.is_some(), is_own_bound: AtomicBool::new(false), debugger, reserved })
    }

    pub fn told(&self) -> u16 {
        self.told
    }

    pub fn own_if_bound(&self) -> Option<u16> {
        self.is_own_bound.load(Ordering::Relaxed).then_some(self.own)
    }

    /// The real port for one that the server binds. `None` if it may have that very one.
    pub fn for_binding(&self, asked: u16) -> io::Result<Option<u16>> {
        if asked == 0 || Some(asked) == self.debugger {
            return Ok(None);
        }
        if asked == self.told {
            self.is_own_bound.store(true, Ordering::Relaxed);
        }
        if let Some(real) = self.real(asked) {
            return Ok(Some(real));
        }
        let mut reserved = self.reserved.lock();
        if reserved.len() >= MAX_PORTS {
            return Err(rustix::io::Errno::ADDRNOTAVAIL.into());
        }
        let reservation = Reservation::new()?;
        let real = reservation.port;
        reserved.insert(asked, reservation);
        Ok(Some(real))
    }

    /// The real port for one that the server knows. It may have learnt the real one from its socket.
    pub fn real(&self, known: u16) -> Option<u16> {
        let reserved = self.reserved.lock();
        let itself = || reserved.values().find(|reservation| reservation.port == known);
        reserved.get(&known).or_else(itself).map(|reservation| reservation.port)
    }

    /// Waits until the server listens, and gives the real port that takes calls. The agent sets the time limit.
    pub async fn await_listener(&self, command: &str) -> Result<u16, Ambiguous> {
        let takes_its_port = self.is_chosen || command.contains("PORT");
        let may_start_several = command.contains(".sh") || command.replace("&&", "").contains('&');
        let mut first_seen = None;
        let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
        loop {
            if listens(self.own).await {
                return Ok(self.own);
            }
            let others = if takes_its_port { BTreeMap::new() } else { self.other_listeners().await };
            if let Some(&any) = others.values().next() {
                let has_waited = first_seen.get_or_insert_with(Instant::now).elapsed() >= DOUBT;
                match WEB_PORTS.iter().find_map(|port| others.get(port)) {
                    Some(&usual) if has_waited || !may_start_several => return Ok(usual),
                    None if has_waited && others.len() == 1 => return Ok(any),
                    None if has_waited => return Err(Ambiguous(others.into_keys().collect())),
                    _ => {}
                }
            }
            backoff.wait().await;
        }
    }

    /// The real ports, by the fixed ones that the server has asked for.
    async fn other_listeners(&self) -> BTreeMap<u16, u16> {
        let bound: Vec<_> =
            self.reserved.lock().iter().map(|(&asked, reservation)| (asked, reservation.port)).collect();
        let mut listening = BTreeMap::new();
        for (asked, real) in bound {
            if asked != self.told && listens(real).await {
                listening.insert(asked, real);
            }
        }
        listening
    }
}

async fn listens(port: u16) -> bool {
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_ok()
}
