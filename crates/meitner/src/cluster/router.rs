use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use meitner_cells::Cells;
use meitner_kubernetes::peers::{self, Answer, PEER_PORT};
use meitner_kubernetes::{Pods, RouterQuestion};
use meitner_router::{Port, Router};
use meitner_store::Catalog;
use meitner_wire::traffic::Count;

use super::connectors::{self, Connectors};
use super::role::{self, Role};
use crate::http;
use crate::options::{Calls, LoginOptions};

const PORT: u16 = 8888;
/// On loopback, so that only a port-forward reaches it.
const PRIVATE_PORT: u16 = 8889;
/// How long a router may be behind the controller in seeing a tenant.
const WATCH_LAG: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    pub role: role::Options,
    #[command(flatten)]
    calls: Calls,
    #[command(flatten)]
    login: LoginOptions,
}

pub async fn serve(options: Options) -> anyhow::Result<()> {
    let role = Role::connect(options.role).await?;
    let (router, pods) = role.router(&options.calls)?;
    router.register_with(role.remote_console());
    let (listener, key) = (role.listen(PEER_PORT)?, role.key.clone());
    let witness = Witness { catalog: role.catalog.clone(), pods: pods.clone(), router: router.clone() };
    tokio::spawn(async move { peers::answer(listener, &key, move |question| witness.clone().answer(question)).await });

    let public = Port::public(router.clone(), options.login.login()?);
    let private = public.private();
    let connectors =
        Connectors { triggers: role.catalog.store.cache(|_| ()), router: router.clone(), key: role.key.clone() };
    role.serve_calls(&router, &pods, |servers| {
        servers.serve(role.listen(PORT)?, |request| public.serve(request));
        servers.serve(http::listen((Ipv4Addr::LOCALHOST, PRIVATE_PORT).into())?, |request| private.serve(request));
        servers.serve(role.listen(connectors::PORT)?, |request| connectors.serve(request));
        Ok(router.records.ship_to(role.remote_console()))
    })
    .await
}

/// Tells the controller what this router serves.
#[derive(Clone)]
struct Witness {
    catalog: Catalog,
    pods: Arc<Pods>,
    router: Arc<Router>,
}

impl Witness {
    async fn answer(self, question: RouterQuestion) -> Answer<Option<Count>> {
        if let RouterQuestion::Count(traffic) = &question {
            return Ok(self.router.table.count(traffic));
        }
        let answer = async {
            self.catalog.live().await.map_err(|error| error.to_string())?;
            self.pods.live().await.map_err(|error| error.to_string())?;
            if let RouterQuestion::Serves { namespace, uid } = &question {
                self.router.table.serves(namespace, uid).await;
            }
            Ok(None)
        };
        tokio::time::timeout(WATCH_LAG, answer).await.unwrap_or_else(|_| Err("it does not see the tenant".into()))
    }
}
