use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::Request;
use axum::response::IntoResponse;
use clap::Args;
use clap::builder::BoolishValueParser;
use http::request::Parts;
use ipnet::IpNet;
use meitner_api::ErrorCode;
use meitner_console::{Console, Host, Wiring};
use meitner_kubernetes::peers::{self, PEER_PORT};
use meitner_kubernetes::{IdentifyError, Pods};
use meitner_router::{HttpError, Peer};
use meitner_tenancy::TenantStatus;
use meitner_wire::{CellIdentity, IDENTITY_PATH, Key};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::consoles::Consoles;
use super::role::{self, Role};
use crate::descriptors::Descriptors;
use crate::http::{Servers, listen, serve_stream};
use crate::options::{Calls, ConsoleOptions, Quotas, Trust};

const PORT: u16 = 8080;
pub const INTERNAL_PORT: u16 = 8081;
/// For the command line, through the API server's proxy.
const PASS_PORT: u16 = 8083;
/// It asks for no credential, so it is on loopback, for `kubectl port-forward` alone.
const STORAGE_PORT: u16 = 8000;
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Options {
    /// Where archives and the ledger are kept
    #[arg(long, env = "MEITNER_DATA_DIR", value_name = "FOLDER")]
    data_dir: PathBuf,
    /// That folder goes with the pod, so an empty one is no reason to refuse to start
    #[arg(long, env = "MEITNER_TEMPORARY_DATA", value_parser = BoolishValueParser::new())]
    temporary_data: bool,
    /// Private networks that packages may be downloaded from
    #[arg(long, env = "MEITNER_ALLOW_NETWORK", value_delimiter = ',', value_name = "CIDR")]
    allow_network: Vec<IpNet>,
    #[command(flatten)]
    pub role: role::Options,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    console: ConsoleOptions,
    #[command(flatten)]
    calls: Calls,
    #[command(flatten)]
    quotas: Quotas,
}

pub async fn serve(options: Options) -> anyhow::Result<()> {
    let (quota, certificates) = (options.quotas.quota(), options.trust.certificates());
    let role = Role::connect(options.role).await?;
    let (router, pods) = role.router(&options.calls)?;
    let host = Host {
        catalog: role.catalog.clone(),
        namespace: role.options.namespace.clone(),
        data_dir: options.data_dir,
        is_data_temporary: options.temporary_data,
        allowed_networks: options.allow_network,
        closed_networks: cluster_networks(role.options.pod_ip),
    };
    let console = Console::open(host, options.console.config(quota, certificates)).await?;
    let wiring = Wiring {
        catalog: if console.has_shared_ledger() {
            role.catalog.followed_by(Consoles::follow(&role))
        } else {
            role.catalog.clone()
        },
        router: router.clone(),
        status: Box::new(TenantStatus::written_on),
        key: role.key.clone(),
        operator_token: role.key.operator_token(),
        missing_languages: Default::default(),
    };
    role.serve_calls(&router, &pods, |servers| {
        let console = Arc::new(console.start(wiring));
        let (internal, for_roles) = (role.console.get_or_init(|| console.clone()).clone(), console.clone());
        let serve_role = move |stream| {
            let console = for_roles.clone();
            serve_stream(Box::new(stream), |request| async move { console.serve_role(request).await })
        };
        let (listener, key) = (role.listen(PEER_PORT)?, role.key.clone());
        tokio::spawn(async move { peers::accept(listener, &key, serve_role).await });
        let doorman = Arc::new(Doorman { pods: pods.clone(), key: role.key.clone(), waiting: Mutex::default() });
        // It is not drained: calls that are finishing may still need their code.
        let for_cells = Servers::default().with_own_room(Descriptors::of_process().connections_of_cells());
        for_cells.serve(role.listen(INTERNAL_PORT)?, |request: Request| async move {
            match request.uri().path() {
                IDENTITY_PATH => doorman.identify(request.into_parts().0).await.into_response(),
                _ => internal.serve_agent(request).await,
            }
        });
        super::webhook::serve(&role, pods.clone(), router.table.clone())?;
        let storage = console.clone();
        servers.serve(listen((Ipv4Addr::LOCALHOST, STORAGE_PORT).into())?, |request| async move {
            storage.serve_storage(request).await
        });
        let passes = console.clone();
        servers.serve(role.listen(PASS_PORT)?, |request| async move { passes.serve_pass(request).await });
        let shipping = console.store_records();
        servers.serve(role.listen(PORT)?, |request| async move { console.serve(request).await });
        Ok(shipping)
    })
    .await?;
    if let Some(console) = role.console.get() {
        console.close().await;
    }
    Ok(())
}

/// Some clusters give pods or Services addresses that look public. A pod is not told the ranges, only one address of each.
fn cluster_networks(pod: IpAddr) -> Vec<IpNet> {
    let service = std::env::var("KUBERNETES_SERVICE_HOST").ok().and_then(|host| host.parse().ok());
    service.into_iter().chain([pod]).flat_map(|address| IpNet::new(address, 16)).collect()
}

/// Trades cells' tokens for their identities.
struct Doorman {
    pods: Arc<Pods>,
    key: Key,
    /// Each check costs the API server a request, so an address gets one at a time.
    waiting: Mutex<HashSet<Option<IpAddr>>>,
}

impl Doorman {
    async fn identify(self: Arc<Self>, request: Parts) -> Result<Json<CellIdentity>, HttpError> {
        let address = request.extensions.get().map(|peer: &Peer| peer.address.ip());
        if !self.waiting.lock().insert(address) {
            return Err(HttpError::unavailable("another token from this address has just been checked"));
        }
        let (answer, answered) = oneshot::channel();
        // A task, so that leaving does not free the address early.
        tokio::spawn(async move {
            let cell = self.pods.identify(meitner_console::bearer(&request.headers).unwrap_or_default()).await;
            let _ = answer.send(cell.map(|cell| cell.identity(&self.key)));
            tokio::time::sleep(CHECK_INTERVAL).await;
            self.waiting.lock().remove(&address);
        });
        answered.await.map_err(HttpError::unavailable)?.map(Json).map_err(|error| match error {
            IdentifyError::Refused => HttpError::new(ErrorCode::Unauthenticated, error),
            IdentifyError::Unchecked(_) => HttpError::unavailable(error),
        })
    }
}
