//! Routers ask the leading controller for cells, and tell it what has loaded.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use meitner_cells::{CellError, CellRequest, Demand};
use meitner_kubernetes::LogPods;
use meitner_kubernetes::lease::Election;
use meitner_router::{SIGHTING_INTERVAL, Sighting, Witness};
use meitner_rpc::{CallError, Client, Service, method};
use meitner_tasks::Backoff;
use meitner_wire::Keyring;
use tokio::sync::Mutex;

use crate::traffic::Never;

/// How long the leader's address is used without a new look. That of a pod which has gone takes seconds to fail.
const ADDRESS_LIFETIME: Duration = Duration::from_secs(1);
/// While nobody leads, the least time between two looks at the lease.
const LOOKUP_INTERVAL: Duration = Duration::from_millis(250);

method! {
    /// Answers when the group has a cell that is up. A controller that takes longer may have lost the lead.
    EnsureCell {
        name: "cells/ensure",
        request: CellRequest,
        response: (),
        error: CellError,
        time_limit: Duration::from_secs(20),
    }
}

method! {
    TellSightings {
        name: "functions/sightings",
        request: Vec<Sighting>,
        response: (),
        error: Never,
        time_limit: Duration::from_secs(5),
    }
}

/// What the controller answers while it leads.
pub fn service(
    keys: &Keyring,
    controller: Arc<dyn Demand>,
    reporter: Arc<dyn Witness>,
    log_pods: Arc<LogPods>,
) -> Service {
    Service::new(keys)
        .method(EnsureCell, &controller, async |controller, request| controller.ask_for(&request).await)
        .method(TellSightings, &Arc::new(Witnesses { reporter, log_pods }), tell)
}

struct Witnesses {
    reporter: Arc<dyn Witness>,
    log_pods: Arc<LogPods>,
}

async fn tell(witnesses: Arc<Witnesses>, sightings: Vec<Sighting>) -> Result<(), Never> {
    for call in sightings.iter().filter(|sighting| sighting.was_called) {
        witnesses.log_pods.note_call(&call.namespace, &call.function, &call.revision);
    }
    witnesses.reporter.tell(sightings).await;
    Ok(())
}

/// The controller that leads, as routers reach it.
pub struct Leader {
    election: Election,
    keys: Keyring,
    /// Held during a lookup, so that a burst of calls asks the API server once.
    last_lookup: Mutex<Lookup>,
}

#[derive(Default)]
struct Lookup {
    address: Option<SocketAddr>,
    made_at: Option<Instant>,
}

impl Leader {
    pub fn new(election: Election, keys: Keyring) -> Self {
        Self { election, keys, last_lookup: Mutex::default() }
    }

    /// `failed` is an address that has just given no answer.
    async fn find(&self, failed: Option<SocketAddr>) -> Option<SocketAddr> {
        let mut lookup = self.last_lookup.lock().await;
        let is_old = lookup.made_at.is_none_or(|made_at| made_at.elapsed() >= ADDRESS_LIFETIME);
        if is_old || lookup.address.is_none() || lookup.address == failed {
            match self.election.leader().await {
                Ok(address) => lookup.address = address,
                Err(error) => tracing::warn!("cannot find the leader: {error}"),
            }
            lookup.made_at = Some(Instant::now());
        }
        if lookup.address.is_none() {
            tokio::time::sleep(LOOKUP_INTERVAL).await;
        }
        lookup.address
    }
}

#[async_trait]
impl Demand for Leader {
    /// Waits for as long as there is no leader.
    async fn ask_for(&self, request: &CellRequest) -> Result<(), CellError> {
        // The pauses stay short, because calls are waiting.
        let mut backoff = Backoff::between(Duration::from_millis(100), LOOKUP_INTERVAL);
        let mut leader = self.find(None).await;
        let mut has_warned = false;
        loop {
            if let Some(address) = leader {
                match Client::new(address, &self.keys).call(EnsureCell, request).await {
                    Ok(()) => return Ok(()),
                    Err(CallError::Refused(error)) => return Err(error),
                    // The lead may have passed on.
                    Err(CallError::Transport(error)) if !has_warned => {
                        tracing::warn!("cannot ask the controller at {address} for a cell: {error}");
                        has_warned = true;
                    }
                    Err(CallError::Transport(_)) => {}
                }
            }
            backoff.wait().await;
            leader = self.find(leader).await;
        }
    }
}

#[async_trait]
impl Witness for Leader {
    /// It waits for a while if there is no leader.
    async fn tell(&self, sightings: Vec<Sighting>) {
        let telling = async {
            let mut backoff = Backoff::default();
            let mut leader = None;
            loop {
                leader = self.find(leader).await;
                if let Some(address) = leader
                    && Client::new(address, &self.keys).call(TellSightings, &sightings).await.is_ok()
                {
                    return;
                }
                backoff.wait().await;
            }
        };
        let _ = tokio::time::timeout(SIGHTING_INTERVAL, telling).await;
    }
}
