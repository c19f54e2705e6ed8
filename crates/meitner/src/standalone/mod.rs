//! `meitner serve`: every role in one process, over SQLite, a folder and kernel sandboxes.

mod https;
mod options;

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;
use futures::future::join3;
use meitner_admin::Admin;
use meitner_console::{Backing, Console, Host};
use meitner_controller::Controller;
use meitner_data_folder::DataFolder;
use meitner_process::{Descriptors, Shutdown};
use meitner_records::Shipping;
use meitner_router::{Port, Router};
use meitner_sandbox::Sandboxes;
use meitner_server::{Servers, Tls};
use meitner_standalone::{Banner, Languages, host_tools};
use meitner_store::Catalog;
use meitner_tenancy::{NoWork, Registry};
use meitner_wire::{Key, Keyring, Stream};
pub use options::Options;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::control::{self, Control, Leadership};

/// A platform that is serving.
pub struct Running {
    pub console_address: SocketAddr,
    pub router: Arc<Router>,
    pub sandboxes: Sandboxes,
    pub languages: Languages,
    banner: String,
    admin: Admin,
    console: Arc<Console>,
    servers: Servers,
    control: Control,
    shipping: Shipping,
    _locked: DataFolder,
}

pub async fn serve(options: Options) -> anyhow::Result<()> {
    let mut shutdown = Shutdown::catch_signals()?;
    let drain_timeout = options.drain_timeout;
    let running = start(options).await?;
    // A closed terminal is no reason to stop serving.
    let _ = std::io::stdout().write_all(running.banner.as_bytes());
    meitner_service::announce_ready();

    let outcome = shutdown.requested().await;
    meitner_service::announce_stopping(drain_timeout);
    running.admin.set_ready(false);
    running.console.end_streams();
    let drained = join3(running.servers.drain(), running.control.triggers.drain(), running.console.drain_queues());
    let left = shutdown.drain(drained, drain_timeout).await;
    running.sandboxes.shut_down(left).await;
    running.shipping.finish().await;
    running.console.close().await;
    Ok(outcome?)
}

pub async fn start(options: Options) -> anyhow::Result<Running> {
    // A start waits for background tasks, and would wait for ever for one that has panicked.
    tokio::select! {
        running = wire(options) => running,
        failure = meitner_tasks::failure() => Err(failure.into()),
    }
}

async fn wire(mut options: Options) -> anyhow::Result<Running> {
    options.console.sign_in.demo_tokens |= options.demo;
    let quota = options.quotas.quota();
    let controller_settings = options.cells.settings(&quota, &options.calls)?;
    let login = options.login.login()?;
    let given_certificate = options.tls.given_certificate()?;
    let tls = given_certificate.clone().map(|certificate| Tls::new(certificate)).transpose()?;

    let data = DataFolder::open(options.data_dir()?)?;
    let console_port = listen(options.listen, "--listen")?;
    let router_port = listen(options.router_listen, "--router-listen")?;
    let private_port = options.private_listen.map(|address| listen(address, "--private-listen")).transpose()?;
    let admin_port = listen(options.admin_listen, "--admin-listen")?;
    let front = options.tls.open_front(&mut options.calls)?;
    if front.is_none() {
        options.calls.hostnames.serve_at(tls.is_some(), router_port.local_addr()?.port());
    }

    let catalog = Catalog::follow(data.store()?);
    let certificates = options.trust.certificates();
    let host = Host {
        catalog: catalog.clone(),
        namespace: String::new(),
        data_dir: data.path.clone(),
        is_data_temporary: false,
        has_spec_policy: false,
        allowed_networks: options.allow_network.clone(),
        closed_networks: Vec::new(),
    };
    let console = Console::open(host, options.console.config(quota, certificates)).await;
    let console = console.inspect_err(|_| data.remove_new_databases())?;

    let tools = if options.no_host_build_settings { Default::default() } else { host_tools::find() };
    let builds = options.builds.settings(&options.console.sizes, tools, certificates);
    let languages = Languages::find(&options.languages(), &options.cache_dir()?).await;
    // No cell outlives this process, so the key need not either.
    let key = Key::random()?;
    let keys = Keyring::new(key.clone());
    let (to_console, from_agents) = mpsc::unbounded_channel();
    let sandboxes = Sandboxes::new(meitner_sandbox::Settings {
        name: data.name()?,
        scratch: data.path.join("cells"),
        volumes: data.path.join(meitner_data_folder::VOLUMES_DIR),
        store: catalog.store.clone(),
        size: options.cells.size(),
        job_size: options.builds.size(&options.cells),
        total_bytes: options.total_cell_memory,
        descriptors: Descriptors::of_process().cells,
        job_services: host_tools::services(&builds.tools),
        program: std::env::current_exe()?,
        allowed_networks: options.allow_network,
        allow_weak: options.allow_weak_sandbox || options.demo,
        lets_cells_sleep: options.cells.cell_idle_timeout.is_none(),
        key,
        runtimes: languages.found.clone(),
        other_versions: languages.other_versions.clone(),
        shares_host_network: options.shares_host_network,
        console: to_console,
    })
    .await?;

    catalog.listed().await;
    let admin = Admin::default();
    let registry = Registry::new(meitner_tenancy::Settings::default());
    let cells = Arc::new(sandboxes.clone());
    let controller =
        Controller::new(catalog.clone(), registry.clone(), cells.clone(), keys.clone(), controller_settings);
    let demand = Arc::new(controller.clone());
    let router = Arc::new(Router::new(&catalog, &sandboxes, demand, keys.clone(), options.calls.settings()));
    sandboxes.keep_to_budget(router.activity());
    let control = Control::new(control::Wiring {
        catalog: catalog.clone(),
        registry: registry.clone(),
        router: router.clone(),
        archives: console.sources(),
        runs: console.runs(),
        counters: router.clone(),
        builds,
        kafka: options.kafka.settings(),
        queue_metrics: admin.queue_metrics.clone(),
    });
    // Nothing is provisioned: a tenant's keys are derived, and its folders and limits are made with its cells.
    let leadership = Leadership { controller, cells, provisioning: Arc::new(NoWork), routers: router.table.clone() };
    router.report_to(control.lead(leadership));
    // Before this, a stored function's first call could find no route.
    registry.settled().await;

    let start_certificates = |front| {
        options.tls.start_certificates(front, &data.path, certificates, given_certificate, router.table.clone())
    };
    let ordered = front.as_ref().map(start_certificates).transpose()?;
    let operator_token = data.open_to_operator(admin_port.local_addr()?)?;
    let console = Arc::new(console.start(meitner_console::Wiring {
        catalog,
        router: router.clone(),
        statuses: registry.clone(),
        keys,
        operator_token: Box::new(move || operator_token.clone()),
        certificates: ordered.clone().map(|ordered| ordered as _),
        volumes: Backing::Folders(Arc::new(sandboxes.clone())),
        missing_languages: languages.missing.clone(),
        language_versions: languages.versions(),
    }));
    let shipping = console.store_records();
    meitner_tasks::spawn_essential("listener for agents", serve_agents(from_agents, console.clone()));

    let hostnames = &router.table.hostnames;
    let banner = Banner {
        scheme: if tls.is_some() { "https" } else { "http" },
        own_url: hostnames.console_host.as_ref().map(|name| hostnames.domain_url(name)),
        console: console_port.local_addr()?,
        router: router_port.local_addr()?,
        admin: admin_port.local_addr()?,
        private: private_port.as_ref().map(TcpListener::local_addr).transpose()?,
        data_dir: &data.path,
        isolation: sandboxes.isolation(),
        budget: sandboxes.budget(),
        languages: &languages,
        demo_tokens: options.console.sign_in.demo_tokens,
    };
    let servers = Servers::new(tls, options.calls.keep_alive);
    admin.set_console(console.clone());
    admin.set_ready(true);
    servers.with_own_limit(Descriptors::of_process().admin).serve(admin_port, admin.handler(registry, &router));
    let for_tenants = console.clone();
    servers.serve(console_port, |request| async move { for_tenants.serve(request).await });
    let public = Port::public(router.clone(), login);
    if let Some(listener) = private_port {
        let private = public.private();
        servers.serve(listener, |request| private.serve(request));
    }
    if let Some((front, ordered)) = front.zip(ordered) {
        front.serve(&servers, ordered, console.clone(), public.clone())?;
    }
    servers.serve(router_port, |request| public.serve(request));

    Ok(Running {
        console_address: banner.console,
        banner: banner.to_string(),
        router,
        sandboxes,
        languages,
        admin,
        console,
        servers,
        control,
        shipping,
        _locked: data,
    })
}

fn listen(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    meitner_server::listen(address).with_context(|| format!("choose another address with {flag}"))
}

async fn serve_agents(mut connections: mpsc::UnboundedReceiver<Box<dyn Stream>>, console: Arc<Console>) {
    while let Some(stream) = connections.recv().await {
        let console = console.clone();
        tokio::spawn(meitner_server::serve_stream(stream, |request| async move { console.serve_agent(request).await }));
    }
}
