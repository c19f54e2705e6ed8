//! Tenants' keys and values. Each read goes to the ledger, and each write is in the ledger before it is answered. So
//! nothing here has to be told of a crash, or of another console.
//!
//! It must not know how a request arrives, or who may make it. It sees tenants only through [`Tenants`].

mod error;
mod operation;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
pub use error::StateError;
use jiff::Timestamp;
pub use meitner_ledger::keys::{Entry, Listed};
use meitner_ledger::{Ledger, LedgerError};
use meitner_resources::{Function, KeyLimits, Object, check_keyspace};
use operation::Transaction;
pub use operation::{Action, MAX_KEY_BYTES, MAX_OPERATIONS, Operation, Outcome};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

pub const DEFAULT_PAGE_KEYS: usize = 100;
pub const MAX_PAGE_KEYS: usize = 1000;
/// Of one tenant. It is fewer than the ledger has connections, so that no tenant can take them all.
const READS_AT_ONCE: usize = 2;

type Result<T> = std::result::Result<T, StateError>;

/// All that this crate needs to know of the rest of the platform.
#[async_trait]
pub trait Tenants: Send + Sync + 'static {
    fn quota_bytes(&self, namespace: &str) -> u64;

    fn function(&self, namespace: &str, name: &str) -> Option<Arc<Function>>;

    fn functions(&self, namespace: &str) -> Vec<Arc<Function>>;

    /// Returns when a tenant that has been restored has its records again.
    async fn settle_tenant(&self, namespace: &str) -> Result<()>;

    /// Returns when a function that has been restored has its records again. Fails if it is gone.
    async fn settle(&self, function: &Function) -> Result<()>;

    /// Writes a line of the platform's own to a function's log.
    fn log(&self, function: &Function, message: &str);

    /// A time that has certainly been reached, even if the wall clock has just jumped. Keys expire by it.
    fn earliest_now(&self) -> Timestamp;
}

pub struct State {
    ledger: Arc<Ledger>,
    tenants: Arc<dyn Tenants>,
    /// By UID.
    known: Mutex<HashMap<String, Arc<TenantState>>>,
}

struct TenantState {
    ledger: Arc<Ledger>,
    tenants: Arc<dyn Tenants>,
    namespace: String,
    uid: String,
    is_settled: OnceCell<()>,
    reads: Arc<Semaphore>,
    backlog: Mutex<writer::Backlog>,
    /// The UIDs of the functions that are known to have their keyspaces.
    claimed: Mutex<HashSet<String>>,
    claiming: tokio::sync::Mutex<()>,
}

/// A keyspace, for one request.
pub struct Keys {
    tenant: Arc<TenantState>,
    name: String,
    function_uid: Option<String>,
    limits: KeyLimits,
}

pub struct Page {
    pub keys: Vec<Listed>,
    /// Where the next one starts, unless this is the last.
    pub cursor: Option<String>,
}

pub struct Summary {
    pub name: String,
    /// These two include the keys that have expired since the last pruning.
    pub keys: u64,
    pub bytes: u64,
    pub functions: Vec<String>,
}

impl State {
    pub fn new(ledger: Arc<Ledger>, tenants: Arc<dyn Tenants>) -> Self {
        Self { ledger, tenants, known: Mutex::default() }
    }

    /// A keyspace exists as soon as it is written to.
    pub async fn open(&self, (namespace, uid): (&str, &str), name: &str, limits: KeyLimits) -> Result<Keys> {
        check_keyspace(name)?;
        let tenant = self.tenant(namespace, uid);
        tenant.is_settled.get_or_try_init(|| self.tenants.settle_tenant(namespace)).await?;
        let owner = self.tenants.function(namespace, name).filter(|function| function.keyspace() == name);
        if let Some(owner) = owner.as_ref().filter(|owner| !tenant.claimed.lock().contains(owner.uid())) {
            Box::pin(tenant.claim(owner)).await?;
        }
        Ok(Keys { tenant, name: name.into(), function_uid: owner.map(|owner| owner.uid().into()), limits })
    }

    /// By name: those that have keys, and those that a function would write to.
    pub async fn keyspaces(&self, (namespace, uid): (&str, &str)) -> Result<Vec<Summary>> {
        let functions = self.tenants.functions(namespace);
        for stored in self.ledger.keyspaces(uid).await? {
            // It may be a deleted function's, and about to be renamed.
            self.open((namespace, uid), &stored.name, KeyLimits::WIDEST).await?;
        }
        let stored = self.ledger.keyspaces(uid).await?;
        let mut names: Vec<_> = stored.iter().map(|keyspace| keyspace.name.as_str()).collect();
        names.extend(functions.iter().map(|function| function.keyspace()));
        names.sort_unstable();
        names.dedup();
        let summary = |name: &str| {
            let counts = stored.iter().find(|keyspace| keyspace.name == name).cloned().unwrap_or_default();
            let users = functions.iter().filter(|function| function.keyspace() == name);
            let functions = users.map(|function| function.name().into()).collect();
            Summary { name: name.into(), keys: counts.keys, bytes: counts.bytes, functions }
        };
        Ok(names.into_iter().map(summary).collect())
    }

    /// Deletes the keys that had expired by then, and forgets what is no longer needed.
    pub async fn expire(&self, now: Timestamp) -> std::result::Result<(), LedgerError> {
        for (tenant, keyspace) in self.ledger.keyspaces_with_expired_keys(None, now).await? {
            self.ledger.delete_keys(&tenant, &keyspace, Some(now)).await?;
        }
        let idle: Vec<_> = self.known.lock().extract_if(|_, tenant| Arc::strong_count(tenant) == 1).collect();
        for (uid, tenant) in idle {
            let functions = self.tenants.functions(&tenant.namespace);
            let in_use: Vec<_> = functions.iter().map(|function| function.keyspace()).collect();
            self.ledger.drop_empty_keyspaces(&uid, &in_use).await?;
        }
        Ok(())
    }

    fn tenant(&self, namespace: &str, uid: &str) -> Arc<TenantState> {
        let mut known = self.known.lock();
        if let Some(tenant) = known.get(uid) {
            return tenant.clone();
        }
        let tenant = TenantState {
            ledger: self.ledger.clone(),
            tenants: self.tenants.clone(),
            namespace: namespace.into(),
            uid: uid.into(),
            is_settled: OnceCell::new(),
            reads: Semaphore::new(READS_AT_ONCE).into(),
            backlog: Mutex::default(),
            claimed: Mutex::default(),
            claiming: Default::default(),
        };
        known.entry(uid.into()).or_insert(tenant.into()).clone()
    }
}

impl TenantState {
    /// Sees to it that a function does not find the keys of a deleted one of its name, unless someone asks for those.
    async fn claim(&self, function: &Function) -> Result<()> {
        let _turn = self.claiming.lock().await;
        if self.claimed.lock().contains(function.uid()) {
            return Ok(());
        }
        self.tenants.settle(function).await?;
        let name = function.name();
        let all = self.tenants.functions(&self.namespace);
        let is_shared = all.iter().any(|other| other.names_its_keyspace() && other.keyspace() == name);
        if let Some(aside) = self.ledger.claim_keyspace(&self.uid, name, function.uid(), is_shared).await? {
            let message = format!("the keys of an earlier function of this name are now in the keyspace {aside}");
            self.tenants.log(function, &message);
        }
        self.claimed.lock().insert(function.uid().into());
        Ok(())
    }
}

impl Keys {
    pub fn limits(&self) -> KeyLimits {
        self.limits
    }

    pub async fn get(&self, key: &str) -> Result<Option<Entry>> {
        operation::check_key(key)?;
        let TenantState { ledger, tenants, uid, reads, .. } = &*self.tenant;
        let _turn = reads.acquire().await;
        let entry = ledger.key(uid, &self.name, key).await?;
        Ok(entry.filter(|entry| entry.expires_at.is_none() || entry.is_live(tenants.earliest_now())))
    }

    /// In the order of the keys' bytes.
    pub async fn list(&self, prefix: &str, cursor: Option<&str>, limit: usize) -> Result<Page> {
        let limit = if limit == 0 { DEFAULT_PAGE_KEYS } else { limit.min(MAX_PAGE_KEYS) };
        let after = cursor.filter(|cursor| !cursor.is_empty()).map(hex::decode).transpose();
        let after = after.map_err(|_| StateError::Invalid("cursor must be as an earlier list gave it".into()))?;
        let turn = self.tenant.reads.clone().acquire_owned().await;
        let (tenant, name, prefix) = (self.tenant.clone(), self.name.clone(), prefix.to_owned());
        // It can take long, and goes on in the ledger even if its caller leaves. So a task keeps its turn.
        let listing = tokio::spawn(async move {
            let _turn = turn;
            tenant
                .ledger
                .keys((&tenant.uid, &name), &prefix, after.as_deref(), tenant.tenants.earliest_now(), limit + 1)
                .await
        });
        let mut keys = listing.await.map_err(|error| StateError::Unavailable(error.to_string()))??;
        let has_more = keys.len() > limit;
        keys.truncate(limit);
        Ok(Page { cursor: keys.last().filter(|_| has_more).map(|last| hex::encode(&last.key)), keys })
    }

    pub async fn perform(&self, operation: Operation) -> Result<Outcome> {
        Ok(self.transact(vec![operation]).await?.pop().unwrap_or_default())
    }

    /// All take effect or none, as if at one moment.
    pub async fn transact(&self, operations: Vec<Operation>) -> Result<Vec<Outcome>> {
        let Self { tenant, name, function_uid, limits } = self;
        let transaction =
            Transaction { keyspace: name.clone(), function_uid: function_uid.clone(), limits: *limits, operations };
        transaction.check()?;
        let transaction = Arc::new(transaction);
        match tenant.commit(transaction.clone()).await {
            Err(StateError::TooManyKeys(_) | StateError::OverQuota(_)) if self.delete_expired().await? => {
                tenant.commit(transaction).await
            }
            outcome => outcome,
        }
    }

    /// Says how many keys it has deleted. They go a thousand at a time.
    pub async fn clear(&self) -> Result<usize> {
        Ok(self.tenant.ledger.delete_keys(&self.tenant.uid, &self.name, None).await?)
    }

    /// Only live keys count towards a limit. Says whether there were others.
    async fn delete_expired(&self) -> Result<bool> {
        let TenantState { ledger, tenants, uid, reads, .. } = &*self.tenant;
        let _turn = reads.acquire().await;
        let now = tenants.earliest_now();
        let keyspaces = ledger.keyspaces_with_expired_keys(Some(uid), now).await?;
        for (_, keyspace) in &keyspaces {
            ledger.delete_keys(uid, keyspace, Some(now)).await?;
        }
        Ok(!keyspaces.is_empty())
    }
}
