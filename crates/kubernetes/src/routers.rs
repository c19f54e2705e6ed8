//! The `router` part, as the controller sees it: it asks each replica.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use meitner_tenancy::{Part, PartError, Tenant};
use meitner_wire::Key;
use meitner_wire::traffic::{Count, Traffic};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use crate::peers::{self, Answer};
use crate::{Cluster, Replica, Replicas};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const QUESTIONS_AT_ONCE: usize = 128;

/// What the controller asks a router.
#[derive(Serialize, Deserialize)]
pub enum RouterQuestion {
    /// Do your watches work?
    IsLive,
    Serves {
        namespace: String,
        uid: String,
    },
    Count(Traffic),
}

pub struct Routers {
    pods: Replicas,
    key: Key,
    turns: Semaphore,
}

impl Routers {
    pub fn follow(cluster: &Cluster, namespace: &str, key: Key) -> Self {
        let pods = Replicas::follow(cluster, namespace, "router");
        Self { pods, key, turns: Semaphore::new(QUESTIONS_AT_ONCE) }
    }

    /// When this changes, tenants must be asked about again.
    pub async fn health(&self) -> Answer {
        self.ask_all(&RouterQuestion::IsLive).await
    }

    /// A replica that is not ready need not answer.
    pub async fn count(&self, traffic: &Traffic) -> Answer<Vec<Count>> {
        self.pods.live().await?;
        let (_turn, question) = (self.turns.acquire().await, RouterQuestion::Count(traffic.clone()));
        let replicas = Vec::from_iter(self.pods.staying());
        let answers = replicas.iter().map(async |Replica { name, address, is_ready, .. }| {
            match peers::ask::<Option<Count>>(*address, &self.key, &question, ANSWER_TIMEOUT).await.flatten() {
                Err(why) if *is_ready => Err(format!("{name}: {why}")),
                answer => Ok(answer.unwrap_or_default()),
            }
        });
        join_all(answers).await.into_iter().filter_map(Result::transpose).collect()
    }

    async fn ask_all(&self, question: &RouterQuestion) -> Answer {
        self.pods.live().await?;
        let _turn = self.turns.acquire().await;
        let (ready, unready): (Vec<_>, Vec<_>) = self.pods.staying().partition(|replica| replica.is_ready);
        if ready.is_empty() {
            // One that is not ready may know why.
            let reason = self.first_refusal(&unready, &RouterQuestion::IsLive).await;
            return Err(reason.map_or("no router is ready".into(), |reason| format!("no router is ready; {reason}")));
        }
        self.first_refusal(&ready, question).await.map_or(Ok(()), Err)
    }

    async fn first_refusal(&self, replicas: &[Replica], question: &RouterQuestion) -> Option<String> {
        let answers = replicas.iter().map(async |Replica { name, address, .. }| {
            let answer = peers::ask::<()>(*address, &self.key, question, ANSWER_TIMEOUT).await;
            answer
                .unwrap_or_else(|error| Err(format!("it cannot be asked: {error}")))
                .err()
                .map(|why| format!("{name}: {why}"))
        });
        join_all(answers).await.into_iter().flatten().next()
    }
}

#[async_trait]
impl Part for Routers {
    async fn activate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        Ok(self.ask_all(&RouterQuestion::Serves { namespace: tenant.name.clone(), uid: tenant.uid.clone() }).await?)
    }

    /// Each router sees the label go for itself.
    async fn deactivate(&self, _: &Arc<Tenant>) -> Result<(), PartError> {
        Ok(())
    }
}
