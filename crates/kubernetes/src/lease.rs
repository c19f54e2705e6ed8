//! Which controller leads. The Lease also tells the other roles where it listens.
//!
//! Expiry is judged by how long a candidate itself has seen the Lease unchanged, so clocks need not agree.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Api;
use kube::api::PostParams;
use meitner_resources::{Object, named};

use crate::api::{Cluster, ClusterError, ask};

const NAME: &str = "meitner-controller";
const DURATION: Duration = Duration::from_secs(30);
/// A leader that could not renew for this long stops, well before another may start.
const GIVE_UP: Duration = Duration::from_secs(24);
const RENEW: Duration = Duration::from_secs(2);
/// Between two looks at the Lease by a candidate.
const POLL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Election(Api<Lease>);

pub struct Candidate {
    election: Election,
    /// `<pod>@<address>`.
    identity: String,
}

/// The Lease as it was won, and when that write began.
pub struct Term {
    lease: Lease,
    began: Instant,
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

impl Election {
    pub fn new(cluster: &Cluster, namespace: &str) -> Self {
        Self(Api::namespaced(cluster.client.clone(), namespace))
    }

    pub fn candidate(self, pod: &str, address: SocketAddr) -> Candidate {
        Candidate { election: self, identity: format!("{pod}@{address}") }
    }

    pub async fn leader(&self) -> Result<Option<SocketAddr>, ClusterError> {
        Ok(self.read().await?.as_ref().and_then(|lease| holder(lease)?.split_once('@')?.1.parse().ok()))
    }

    async fn read(&self) -> Result<Option<Lease>, ClusterError> {
        ask(self.0.get_opt(NAME)).await
    }

    /// Fails if the Lease has changed since it was read.
    async fn write(&self, read: Option<Lease>, holder: Option<&str>) -> Result<Lease, ClusterError> {
        let spec = Some(LeaseSpec {
            holder_identity: holder.map(Into::into),
            lease_duration_seconds: Some(DURATION.as_secs() as i32),
            renew_time: Some(MicroTime(jiff::Timestamp::now())),
            ..LeaseSpec::default()
        });
        match read {
            Some(Lease { metadata, .. }) => {
                ask(self.0.replace(NAME, &PostParams::default(), &Lease { metadata, spec })).await
            }
            None => ask(self.0.create(&PostParams::default(), &Lease { metadata: named("", NAME), spec })).await,
        }
    }
}

impl Candidate {
    pub async fn win(&self) -> Term {
        let mut seen_version = String::new();
        let mut seen_since = Instant::now();
        loop {
            let attempt = async {
                let lease = self.election.read().await?;
                let version = lease.as_ref().map_or("", Object::version);
                if version != seen_version {
                    seen_version = version.into();
                    seen_since = Instant::now();
                }
                if self.is_anothers(&lease) && seen_since.elapsed() < DURATION {
                    return Ok(None);
                }
                let began = Instant::now();
                self.election.write(lease, Some(&self.identity)).await.map(|lease| Some(Term { lease, began }))
            };
            match attempt.await {
                Ok(Some(term)) => return term,
                Err(error) if !error.is_conflict() => tracing::warn!("cannot stand for leader: {error}"),
                _ => {}
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Renews the Lease, and returns when the lead is lost.
    pub async fn lead(&self, term: Term) {
        let mut known = Some(term.lease);
        // When the last write that succeeded began, and when the last attempt did.
        let mut renewed = term.began;
        let mut began = term.began;
        loop {
            tokio::time::sleep_until((began + RENEW).into()).await;
            began = Instant::now();
            let renewal = self.hand_to(Some(&self.identity), known.take());
            match tokio::time::timeout_at((renewed + GIVE_UP).into(), renewal).await {
                Ok(Ok(Some(lease))) => {
                    known = Some(lease);
                    renewed = began;
                }
                Ok(Err(error)) if renewed.elapsed() < GIVE_UP => tracing::warn!("cannot renew the lead: {error}"),
                _ => return,
            }
        }
    }

    /// Lets the next leader start at once.
    pub async fn resign(&self) {
        let _ = self.hand_to(None, None).await;
    }

    /// `None` if it was not this candidate's to hand on. A Lease that is `known` is not read first: its
    /// version guards the write.
    async fn hand_to(&self, holder: Option<&str>, known: Option<Lease>) -> Result<Option<Lease>, ClusterError> {
        let lease = if known.is_some() { known } else { self.election.read().await? };
        if self.is_anothers(&lease) {
            return Ok(None);
        }
        self.election.write(lease, holder).await.map(Some)
    }

    fn is_anothers(&self, lease: &Option<Lease>) -> bool {
        lease.as_ref().and_then(holder).is_some_and(|holder| holder != self.identity)
    }
}
