//! `meitner dev --debug`. Each save's instance listens for a debugger on a port of its own, because the last one may
//! still hold its port. The one port that the developer knows leads to the latest.

use std::net::{Ipv4Addr, SocketAddr};

use meitner_api::functions::DeployRequest;
use meitner_resources::{Function, Language, MAX_TIMEOUT_SECONDS};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::commands::common::change;
use crate::connection::Connection;
use crate::project::{Location, Source};
use crate::{Error, Result, fail, pack};

/// What a single file is called in the zip that is made of it.
pub const LONE_PYTHON_FILE: &str = "main.py";

pub struct Debugger {
    pub address: SocketAddr,
    language: Language,
    instance_port: watch::Sender<u16>,
}

impl Debugger {
    pub async fn listen(language: Language, port: Option<u16>) -> Result<Self> {
        let usual_port = match language {
            Language::Python => 5678,
            Language::Nodejs => 9229,
            _ => fail!("--debug is for Python and Node.js, and this is {language}"),
        };
        let port = port.unwrap_or(usual_port);
        let refused =
            |error| Error::failed(format!("cannot listen on port {port}: {error}; choose another --debug-port"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(refused)?;
        let address = listener.local_addr().map_err(refused)?;
        let (instance_port, ports) = watch::channel(0);
        tokio::spawn(async move {
            while let Ok((debugger, _)) = listener.accept().await {
                tokio::spawn(carry(debugger, ports.clone()));
            }
        });
        Ok(Self { address, language, instance_port })
    }

    /// Makes a deploy one that can be debugged, and gives the code to send.
    pub fn prepare(
        &self,
        request: &mut DeployRequest,
        location: &Location,
        source: &Source,
        content: Vec<u8>,
    ) -> Result<Vec<u8>> {
        let free = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        let port = free.map_err(Error::failed)?.port();
        self.instance_port.send_replace(port);
        let path = location.real_path()?;
        let env = request.env.get_or_insert_default();
        env.insert("MEITNER_DEBUG_PORT".into(), Some(port.to_string()));
        env.insert("MEITNER_DEBUG_SOURCE".into(), Some(path.display().to_string()));
        // A call may stand at a breakpoint.
        request.timeout.get_or_insert(MAX_TIMEOUT_SECONDS.into());
        if self.language != Language::Python {
            return Ok(content);
        }
        // The build installs debugpy, and only a zip is built.
        request.build = Some(true);
        if source.file_name().is_none() || meitner_bundle::is_zip(&content) {
            return Ok(content);
        }
        Ok(meitner_bundle::pack_paths([(LONE_PYTHON_FILE.into(), path)], pack::MAX_BYTES)?)
    }
}

/// It ends at the next save, so that the debugger attaches to the new instance.
async fn carry(mut debugger: TcpStream, mut ports: watch::Receiver<u16>) {
    let port = *ports.borrow_and_update();
    let Ok(mut instance) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await else { return };
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut debugger, &mut instance) => {}
        _ = ports.changed() => {}
    }
}

/// So that every call goes to the instance that the debugger is attached to.
pub async fn keep_one_instance(connection: &Connection, name: &str) -> Result<()> {
    let keep_one = |function: &mut Function| {
        function.spec.concurrency = Some(1);
        function.spec.idletimeout = Some(MAX_TIMEOUT_SECONDS.into());
        Ok(())
    };
    change(connection, name, keep_one).await?;
    Ok(())
}
