//! The connections of an agent in a pod: from routers, and to the console.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use futures::stream::{self, StreamExt};
use meitner_agent::Connections;
use meitner_wire::Stream;
use tokio::net::{TcpListener, TcpStream};

/// A connection that was begun while the console was away stays lost when it returns, so a new one is begun soon.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(1500);

/// On all addresses, whether or not the pod has IPv6.
pub async fn listen(port: u16) -> io::Result<TcpListener> {
    match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
        Ok(listener) => Ok(listener),
        Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await,
    }
}

pub fn incoming(listener: TcpListener) -> Connections {
    stream::poll_fn(move |context| listener.poll_accept(context).map_ok(|(link, _)| without_delay(link)).map(Some))
        .boxed()
}

/// `address` is a host and a port. Each item is a new connection.
pub fn outgoing(address: String) -> Connections {
    stream::repeat(address).then(connect).boxed()
}

async fn connect(address: String) -> io::Result<Box<dyn Stream>> {
    let resolved: Vec<_> = tokio::net::lookup_host(address).await?.collect();
    let stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(resolved.as_slice())).await??;
    Ok(without_delay(stream))
}

fn without_delay(stream: TcpStream) -> Box<dyn Stream> {
    let _ = stream.set_nodelay(true);
    Box::new(stream)
}
