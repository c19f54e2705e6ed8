use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use meitner_wire::handshake::{self, HandshakeError, Side};
use meitner_wire::{Inbox, Key, Outbox, Stream};
use tokio::net::{TcpStream, UnixStream};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Where an agent listens.
#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    /// A Unix socket in the abstract namespace, which leaves no file behind.
    Abstract(String),
    Tcp(SocketAddr),
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot connect to the cell: {0}")]
    Connect(#[from] io::Error),
    #[error("cannot greet the cell: {0}")]
    Handshake(#[from] HandshakeError),
    #[error("the cell did not answer within {CONNECT_TIMEOUT:?}")]
    Timeout,
}

impl Address {
    /// Opens a link to the agent that holds `key`.
    pub async fn connect(&self, key: &Key) -> Result<(Inbox, Outbox), ConnectError> {
        let connect = async {
            let mut stream: Box<dyn Stream> = match self {
                Self::Abstract(name) => Box::new(UnixStream::connect(format!("\0{name}")).await?),
                Self::Tcp(address) => {
                    let stream = TcpStream::connect(address).await?;
                    stream.set_nodelay(true)?;
                    Box::new(stream)
                }
            };
            handshake::shake(&mut stream, key, Side::Platform).await?;
            Ok(meitner_wire::framed(stream))
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connect).await.map_err(|_| ConnectError::Timeout)?
    }
}
