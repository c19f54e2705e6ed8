//! What the roles need only because they run apart, on Kubernetes: their calls to each other, and the ports that a
//! standalone server does not have.
//!
//! It decides nothing about tenants or cells, and does not put a role together, which the binary does.

pub mod admin_access;
pub mod cell_port;
pub mod connectors;
pub mod console;
pub mod leader;
pub mod network;
pub mod relay;
pub mod routers;
mod traffic;
pub mod webhook;

use std::sync::Arc;

use meitner_rpc::Service;
use tokio::net::TcpListener;
pub use traffic::AllCounters;

/// Answers the other roles' calls. It never returns.
pub async fn serve_peers(listener: TcpListener, service: Service) {
    let service = Arc::new(service);
    loop {
        let (stream, _) = meitner_server::accept(&listener).await;
        let service = service.clone();
        tokio::spawn(async move { service.serve(Box::new(stream)).await });
    }
}
