//! `meitner serve`: every role in one process, over SQLite, a folder and kernel sandboxes.

pub mod backup;
mod banner;
pub mod data_dir;
mod host_tools;
pub mod languages;
mod options;

use std::io::Write;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use anyhow::Context;
use banner::Banner;
use data_dir::DataDir;
use futures::future::join3;
use languages::Languages;
use meitner_console::{Console, Host, StatusSource};
use meitner_controller::Controller;
use meitner_records::Shipping;
use meitner_resources::Object;
use meitner_router::{Port, Router};
use meitner_sandbox::Sandboxes;
use meitner_store::Catalog;
use meitner_tenancy::{NoWork, Registry};
use meitner_triggers::{Triggers, kafka};
use meitner_wire::Key;
pub use options::Options;
use tokio::sync::mpsc;

use crate::admin::{self, Readiness};
use crate::control::{self, Control, Leadership};
use crate::descriptors::Descriptors;
use crate::http::{self, Servers};
use crate::process::Signals;

/// A platform that is serving.
pub struct Running {
    /// The console's.
    pub address: SocketAddr,
    pub router: Arc<Router>,
    pub sandboxes: Sandboxes,
    pub languages: Languages,
    banner: String,
    console: Arc<Console>,
    servers: Servers,
    triggers: Triggers,
    shipping: Shipping,
    _data: DataDir,
}

pub async fn serve(options: Options) -> anyhow::Result<()> {
    let (mut signals, drain_timeout) = (Signals::catch()?, options.drain_timeout);
    let running = start(options).await?;
    // A closed terminal is no reason to stop serving.
    let _ = std::io::stdout().write_all(running.banner.as_bytes());

    signals.next().await;
    running.console.end_streams();
    let drained = join3(running.servers.drain(), running.triggers.drain(), running.console.drain_queues());
    signals.drain(drained, drain_timeout).await;
    running.sandboxes.shut_down().await;
    running.shipping.finish().await;
    running.console.close().await;
    Ok(())
}

pub async fn start(mut options: Options) -> anyhow::Result<Running> {
    options.console.sign_in.demo_tokens |= options.demo;
    let quota = options.quotas.quota();
    let controller_settings = options.cells.settings(&quota, &options.calls)?;
    let (login, tls) = (options.login.login()?, options.tls.open()?);

    let data = DataDir::open(options.data_dir()?)?;
    let listen = |address, flag| http::listen(address).with_context(|| format!("choose another address with {flag}"));
    let console_port = listen(options.listen, "--listen")?;
    let router_port = listen(options.router_listen, "--router-listen")?;
    options.calls.hostnames.serve_at(tls.is_some(), router_port.local_addr()?.port());
    let private_port = options.private_listen.map(|address| listen(address, "--private-listen")).transpose()?;
    let admin_port = listen(options.admin_listen, "--admin-listen")?;
    let catalog = Catalog::follow(data.store()?);
    let certificates = options.trust.certificates();
    let host = Host {
        catalog: catalog.clone(),
        namespace: String::new(),
        data_dir: data.path.clone(),
        is_data_temporary: false,
        allowed_networks: options.allow_network.iter().map(|&network| network.into()).collect(),
        closed_networks: Vec::new(),
    };
    let console = Console::open(host, options.console.config(quota, certificates)).await;
    let console = console.inspect_err(|_| data.remove_new_databases())?;
    let host_tools = if options.no_host_build_settings { Default::default() } else { host_tools::find() };
    let builds = options.builds.settings(&options.console.sizes, host_tools, certificates);
    let languages = Languages::find_among(&options.languages(), &options.cache_dir()?).await;

    // No cell outlives this process, so neither need the key.
    let key = Key::random()?;
    let (for_console, mut from_agents) = mpsc::unbounded_channel();
    let sandboxes = Sandboxes::new(meitner_sandbox::Settings {
        name: data.name()?,
        scratch: data.path.join("cells"),
        size: options.cells.size(),
        job_size: options.builds.size(&options.cells),
        total_bytes: options.total_cell_memory,
        descriptors: Descriptors::of_process().cells,
        job_services: host_tools::services(&builds.tools),
        program: std::env::current_exe()?,
        allowed_networks: options.allow_network,
        allow_weak: options.allow_weak_sandbox || options.demo,
        key: key.clone(),
        runtimes: languages.found.clone(),
        console: for_console,
    })
    .await?;
    languages.fetch_packages();

    catalog.listed().await;
    let registry = Registry::new(meitner_tenancy::Settings::default());
    let controller = Controller::new(
        catalog.clone(),
        registry.clone(),
        Arc::new(sandboxes.clone()),
        key.clone(),
        controller_settings,
    );
    let router = Arc::new(Router::new(
        &catalog,
        &sandboxes,
        Arc::new(controller.clone()),
        key.clone(),
        options.calls.settings(),
    ));
    sandboxes.keep_to_budget(router.activity());
    let queues = kafka::Metrics::default();
    let control = Control::new(control::Wiring {
        catalog: catalog.clone(),
        registry: registry.clone(),
        router: router.clone(),
        archives: console.sources(),
        runs: console.runs(),
        counters: router.clone(),
        builds,
        kafka: options.kafka.settings(),
        queue_metrics: queues.clone(),
    });
    control.lead(Leadership {
        controller,
        cells: Arc::new(sandboxes.clone()),
        // A tenant's keys are derived, and its folders and limits are made with its cells.
        provisioning: Arc::new(NoWork),
        routers: router.table.clone(),
    });
    let triggers = control.triggers;
    // Or a stored function's first call could find no route.
    registry.settled().await;

    let records = registry.clone();
    let status: StatusSource = Box::new(move |namespace| {
        records.record(namespace.name()).filter(|record| record.tenant.uid == namespace.uid()).map(Into::into)
    });
    let console = Arc::new(console.start(meitner_console::Wiring {
        catalog,
        router: router.clone(),
        status,
        key,
        operator_token: data.open_to_operator(admin_port.local_addr()?)?,
        missing_languages: languages.missing.clone(),
    }));
    let (internal, closing, shipping) = (console.clone(), console.clone(), console.store_records());
    tokio::spawn(async move {
        while let Some(stream) = from_agents.recv().await {
            let console = internal.clone();
            tokio::spawn(http::serve_stream(stream, |request| async move { console.serve_agent(request).await }));
        }
    });

    let banner = Banner {
        scheme: if tls.is_some() { "https" } else { "http" },
        console: console_port.local_addr()?,
        router: router_port.local_addr()?,
        admin: admin_port.local_addr()?,
        private: private_port.as_ref().map(|port| port.local_addr()).transpose()?,
        data_dir: &data.path,
        isolation: sandboxes.isolation(),
        budget: sandboxes.budget(),
        languages: &languages,
        demo_tokens: options.console.sign_in.demo_tokens,
    };
    let (servers, readiness) = (Servers::with(tls), Readiness::default());
    readiness.set(true);
    servers.with_own_room(Descriptors::of_process().admin).serve(
        admin_port,
        admin::handler(registry, &router, queues, readiness, Arc::new(OnceLock::from(console.clone()))),
    );
    servers.serve(console_port, |request| async move { console.serve(request).await });
    let public = Port::public(router.clone(), login);
    if let Some((listener, private)) = private_port.map(|listener| (listener, public.private())) {
        servers.serve(listener, |request| private.serve(request));
    }
    servers.serve(router_port, |request| public.serve(request));
    let (address, banner, console) = (banner.console, banner.to_string(), closing);
    Ok(Running { address, router, sandboxes, languages, banner, console, servers, triggers, shipping, _data: data })
}
