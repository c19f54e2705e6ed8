//! Every replica of the console, for what the Service's choice of one is not enough.

use std::net::IpAddr;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use meitner_console::Remote;
use meitner_kubernetes::{Replica, Replicas, peers};
use meitner_store::{Followers, Stamp};
use meitner_wire::Key;
use meitner_wire::traffic::{Count, Traffic};

use super::role::Role;

/// How long a change waits for another console to see it.
const READY_WAIT: Duration = Duration::from_secs(3);
/// The same, for one that is starting or stopping. On a lost node it stays so for minutes.
const UNREADY_WAIT: Duration = Duration::from_millis(250);

pub struct Consoles {
    replicas: Replicas,
    key: Key,
    own_address: IpAddr,
}

impl Consoles {
    pub fn follow(role: &Role) -> Self {
        let replicas = Replicas::follow(&role.cluster, &role.options.namespace, "console");
        Self { replicas, key: role.key.clone(), own_address: role.options.pod_ip }
    }

    fn remote(&self, replica: &Replica) -> Remote {
        let (address, key) = (replica.address, self.key.clone());
        Remote(Box::new(move || {
            let key = key.clone();
            Box::pin(async move { Ok(Box::new(peers::dial(address, &key).await?) as _) })
        }))
    }

    pub async fn count(&self, traffic: &Traffic) -> Result<Vec<Count>, String> {
        self.replicas.live().await?;
        let ready = self.replicas.staying().filter(|replica| replica.is_ready);
        let counts = ready.map(async |replica| {
            self.remote(&replica).count(traffic).await.map_err(|error| format!("{}: {error}", replica.name))
        });
        let counts = join_all(Vec::from_iter(counts)).await;
        if counts.is_empty() {
            return Err("no console is ready".into());
        }
        counts.into_iter().filter_map(Result::transpose).collect()
    }
}

#[async_trait]
impl Followers for Consoles {
    async fn reach(&self, stamps: &[Stamp]) {
        let _ = tokio::time::timeout(READY_WAIT, self.replicas.live()).await;
        let others = self.replicas.all().filter(|replica| replica.address.ip() != self.own_address);
        let reached = others.map(async |replica| {
            let is_serving = replica.is_ready && !replica.is_going;
            let wait = if is_serving { READY_WAIT } else { UNREADY_WAIT };
            if let (Err(error), true) = (self.remote(&replica).reach(stamps, wait).await, is_serving) {
                tracing::warn!("console {} has not confirmed that it sees a change: {error}", replica.name);
            }
        });
        join_all(Vec::from_iter(reached)).await;
    }
}
