//! `meitner serve`: every role in one process, over SQLite, a folder and kernel sandboxes.

mod banner;
mod data_dir;
mod languages;
mod options;

use std::io::Write;
use std::sync::Arc;

use anyhow::Context;
use banner::Banner;
use data_dir::DataDir;
use languages::Languages;
use meitner_console::{Console, Platform, Standings};
use meitner_controller::Controller;
use meitner_resources::Object;
use meitner_router::Router;
use meitner_sandbox::Sandboxes;
use meitner_store::Catalog;
use meitner_tenancy::{NoWork, Part, PartName, Parts, Registry};
use meitner_wire::Key;
pub use options::Options;
use tokio::sync::mpsc;

use crate::admin::{self, Readiness};
use crate::http::{self, Servers};
use crate::process::Signals;

pub async fn serve(mut options: Options) -> anyhow::Result<()> {
    options.sign_in.demo_tokens |= options.demo;
    let quota = options.quotas.quota();
    let controller_settings = options.cells.settings(&quota)?;
    let mut signals = Signals::catch()?;

    let data = DataDir::open(options.data_dir()?)?;
    let listen = |address, flag| http::listen(address).with_context(|| format!("choose another address with {flag}"));
    let console_port = listen(options.listen, "--listen")?;
    let router_port = listen(options.router_listen, "--router-listen")?;
    let admin_port = listen(options.admin_listen, "--admin-listen")?;
    let (catalog, archives) = (Catalog::follow(data.store()?), Arc::new(data.archives()?));
    let languages = Languages::find(&options.cache_dir()?).await;

    // No cell outlives this process, so neither need the key.
    let key = Key::random()?;
    let (for_console, mut from_agents) = mpsc::unbounded_channel();
    let sandboxes = Sandboxes::new(meitner_sandbox::Settings {
        name: data.name()?,
        scratch: data.path.join("cells"),
        size: options.cells.size(),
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
    registry.start(&catalog.namespaces, parts(&controller, &router));
    tokio::spawn(controller.run());
    // Or a stored function's first call could find no route.
    registry.settled().await;

    let demo_tenants = options.sign_in.demo_tenants();
    let settings = meitner_console::Settings { demo_tenants, quota, missing_languages: languages.missing.clone() };
    let records = registry.clone();
    let standing: Standings = Box::new(move |namespace| {
        records.record(namespace.name()).filter(|record| record.tenant.uid == namespace.uid()).map(Into::into)
    });
    let platform =
        Platform { catalog, standing, router: router.clone(), archives, key, settings, locks: Default::default() };
    let console = Arc::new(Console::start(platform));
    let internal = console.clone();
    tokio::spawn(async move {
        while let Some(stream) = from_agents.recv().await {
            let console = internal.clone();
            tokio::spawn(http::serve_stream(stream, |request| async move { console.serve_internal(request).await }));
        }
    });

    let banner = Banner {
        console: console_port.local_addr()?,
        router: router_port.local_addr()?,
        admin: admin_port.local_addr()?,
        data_dir: &data.path,
        isolation: sandboxes.isolation(),
        languages: &languages,
        demo_tokens: options.sign_in.demo_tokens,
    };
    let (servers, readiness) = (Servers::default(), Readiness::default());
    readiness.set(true);
    servers.serve(admin_port, admin::handler(registry, Some(&router), readiness));
    servers.serve(console_port, |request| async move { console.serve(request).await });
    servers.serve(router_port, |request| async move { router.serve(request).await });
    // A closed terminal is no reason to stop serving.
    let _ = std::io::stdout().write_all(banner.to_string().as_bytes());

    signals.next().await;
    signals.drain(&servers, options.drain_timeout).await;
    sandboxes.shut_down().await;
    Ok(())
}

/// A tenant's keys are derived and its folders and limits are made with its cells, so there is nothing to provision.
fn parts(controller: &Controller, router: &Router) -> Parts {
    let mut parts = Parts::from(PartName::ALL.map(|name| (name, Arc::new(NoWork) as Arc<dyn Part>)));
    parts.insert(PartName::Executor, Arc::new(controller.clone()));
    parts.insert(PartName::Router, router.table.clone());
    parts
}
