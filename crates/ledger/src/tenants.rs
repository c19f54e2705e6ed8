//! Every tenant that the ledger has known, and what became of it.

use serde::Deserialize;

use crate::{Ledger, Result, logs, sql, usage};

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct KnownTenant {
    pub uid: String,
    pub namespace: String,
    /// What its Namespace carries in an annotation, and so keeps when it is restored under a new UID.
    pub mark: String,
    /// The UID under which it was restored.
    pub heir: Option<String>,
    /// When the operator deleted it, in Unix seconds.
    pub deleted_at: Option<i64>,
}

/// Also valid in the schemas of earlier releases, which `doctor` reads without migrating them.
pub(crate) const WITH_RECORDS: &str =
    "SELECT tenant FROM tokens UNION SELECT tenant FROM log_ends UNION SELECT DISTINCT tenant FROM invocations";

impl Ledger {
    pub async fn known_tenants(&self) -> Result<Vec<KnownTenant>> {
        self.0.read(sql!("SELECT uid, namespace, mark, heir, deleted_at FROM tenants")).await?.parse()
    }

    /// The tenants that have had a namespace of this name.
    pub async fn tenants_named(&self, namespace: &str) -> Result<Vec<KnownTenant>> {
        let named = "SELECT uid, namespace, mark, heir, deleted_at FROM tenants WHERE namespace = $1";
        self.0.read(sql!(named, namespace)).await?.parse()
    }

    /// Whether any tenant has had this as its UID, or any but `other_than` as its mark.
    pub async fn knows_mark(&self, mark: &str, other_than: &str) -> Result<bool> {
        let find = "SELECT uid FROM tenants WHERE uid = $1 OR mark = $1 AND uid <> $2 LIMIT 1";
        Ok(!self.0.read(sql!(find, mark, other_than)).await?.is_empty())
    }

    /// The UIDs that a tenant had before it was restored.
    pub async fn former_uids(&self, tenant: &str) -> Result<Vec<String>> {
        self.0.read(sql!("SELECT uid FROM tenants WHERE heir = $1", tenant)).await?.column()
    }

    /// The UIDs of the tenants that have tokens, logs or queued calls.
    pub async fn tenants_with_records(&self) -> Result<Vec<String>> {
        self.0.read(sql!(WITH_RECORDS)).await?.column()
    }

    /// Notes that a tenant is here now.
    pub async fn enter_tenant(&self, uid: &str, namespace: &str, mark: &str) -> Result<()> {
        let enter = "INSERT INTO tenants VALUES ($1, $2, $3, NULL, NULL)
            ON CONFLICT (uid) DO UPDATE SET mark = $3, heir = NULL, deleted_at = NULL";
        self.0.write(uid, vec![sql!(enter, uid, namespace, mark)]).await.map(drop)
    }

    /// Files a tenant's records under its new UID, with any that are there already. Safe to repeat.
    pub async fn hand_over(&self, old: &str, new: &str) -> Result<()> {
        let statements = [
            "UPDATE tokens SET tenant = $2 WHERE tenant = $1",
            "UPDATE invocations SET dedup_key = NULL WHERE tenant = $2
                AND (function, dedup_key) IN (SELECT function, dedup_key FROM invocations WHERE tenant = $1)",
            "UPDATE invocations SET tenant = $2 WHERE tenant = $1",
            "DELETE FROM objects WHERE tenant = $2 AND (kind, name) IN (SELECT kind, name FROM objects WHERE tenant = $1)",
            "UPDATE objects SET tenant = $2, is_restored = 1 WHERE tenant = $1",
            "UPDATE tenants SET heir = $2 WHERE uid = $1 OR heir = $1",
        ];
        let statements = statements.into_iter().map(|statement| sql!(statement, old, new));
        let statements = statements.chain(logs::hand_over(old, new)).chain(usage::hand_over(old, new));
        self.0.write(logs::SUBJECT, statements.collect()).await.map(drop)
    }

    /// Records that a tenant's data is to go.
    pub async fn record_deletion(&self, uid: &str, namespace: &str) -> Result<()> {
        let record =
            "INSERT INTO tenants VALUES ($1, $2, $1, NULL, $3) ON CONFLICT (uid) DO UPDATE SET deleted_at = $3";
        self.0.write(uid, vec![sql!(record, uid, namespace, jiff::Timestamp::now().as_second())]).await.map(drop)
    }

    /// Drops a tenant's records. Its usage stays.
    pub async fn forget(&self, tenant: &str) -> Result<()> {
        let statements = [
            "DELETE FROM tokens WHERE tenant = $1",
            "DELETE FROM runs WHERE schedule IN (SELECT uid FROM objects WHERE tenant = $1)",
            "DELETE FROM objects WHERE tenant = $1",
            "DELETE FROM invocations WHERE tenant = $1",
            "DELETE FROM log_ends WHERE tenant = $1",
            "DELETE FROM logs WHERE tenant = $1",
            "DELETE FROM log_receipts WHERE tenant = $1",
            "DELETE FROM released_archives WHERE tenant = $1",
            "DELETE FROM set_aside WHERE tenant = $1",
        ];
        self.0.write(logs::SUBJECT, statements.map(|statement| sql!(statement, tenant)).into()).await.map(drop)
    }

    /// Drops the memory of a tenant that has no data left.
    pub async fn drop_tenant(&self, uid: &str) -> Result<()> {
        self.0.write(uid, vec![sql!("DELETE FROM tenants WHERE uid = $1 OR heir = $1", uid)]).await.map(drop)
    }
}
