use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use meitner_cells::Cells;
use meitner_kubernetes::peers::{self, Answer, PEER_PORT};
use meitner_kubernetes::{Pods, RouterQuestion};
use meitner_router::Router;
use meitner_store::Catalog;

use super::role::{self, Role};
use crate::options::Calls;

const PORT: u16 = 8888;
/// How long a router may be behind the controller in seeing a tenant.
const WATCH_LAG: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    role: role::Options,
    #[command(flatten)]
    calls: Calls,
}

pub async fn serve(options: Options) -> anyhow::Result<()> {
    let role = Role::connect(options.role).await?;
    let (router, pods) = role.router(&options.calls)?;
    let (listener, key) = (role.listen(PEER_PORT)?, role.key.clone());
    let witness = Witness { catalog: role.catalog.clone(), pods: pods.clone(), router: router.clone() };
    tokio::spawn(async move { peers::answer(listener, &key, move |question| witness.clone().answer(question)).await });

    let serving = router.clone();
    role.serve_calls(&router, &pods, |servers| {
        servers.serve(role.listen(PORT)?, |request| async move { serving.serve(request).await });
        Ok(())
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
    async fn answer(self, question: RouterQuestion) -> Answer {
        let answer = async {
            self.catalog.live().await?;
            self.pods.live().await?;
            if let RouterQuestion::Serves { namespace, uid } = &question {
                self.router.table.serves(namespace, uid).await;
            }
            Ok(())
        };
        tokio::time::timeout(WATCH_LAG, answer).await.unwrap_or_else(|_| Err("it does not see the tenant".into()))
    }
}
