//! Every tenant that the ledger has known, and what became of it.

use jiff::Timestamp;

use crate::database::Row;
use crate::{Ledger, Result, logs, sql, usage};

#[derive(Clone, Debug, PartialEq)]
pub struct KnownTenant {
    pub uid: String,
    pub namespace: String,
    /// What its Namespace carries in an annotation, and so keeps when it is restored under a new UID.
    pub stable_id: String,
    /// The UID under which it was restored.
    pub successor: Option<String>,
    /// When the operator deleted it.
    pub deleted_at: Option<Timestamp>,
}

impl KnownTenant {
    fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            uid: row.take("uid")?,
            namespace: row.take("namespace")?,
            stable_id: row.take("mark")?,
            successor: row.take("heir")?,
            deleted_at: row.optional_seconds("deleted_at")?,
        })
    }
}

/// Also valid in the schemas of earlier releases, which `doctor` reads without migrating them.
pub(crate) const TENANTS_WITH_RECORDS: &str =
    "SELECT tenant FROM tokens UNION SELECT tenant FROM log_ends UNION SELECT DISTINCT tenant FROM invocations";

impl Ledger {
    pub async fn known_tenants(&self) -> Result<Vec<KnownTenant>> {
        let all = "SELECT uid, namespace, mark, heir, deleted_at FROM tenants";
        self.database.read(sql!(all)).await?.all(KnownTenant::read)
    }

    /// The same without those that have been deleted since this time, which may be many more than the rest.
    pub async fn tenants_not_deleted_since(&self, time: Timestamp) -> Result<Vec<KnownTenant>> {
        let some =
            "SELECT uid, namespace, mark, heir, deleted_at FROM tenants WHERE deleted_at IS NULL OR deleted_at <= $1";
        self.database.read(sql!(some, time.as_second())).await?.all(KnownTenant::read)
    }

    /// Those whose stable id is that of an earlier UID.
    pub async fn restored_tenants(&self) -> Result<Vec<KnownTenant>> {
        let restored = "SELECT uid, namespace, mark, heir, deleted_at FROM tenants WHERE mark <> uid";
        self.database.read(sql!(restored)).await?.all(KnownTenant::read)
    }

    pub async fn known_tenant(&self, uid: &str) -> Result<Option<KnownTenant>> {
        let one = "SELECT uid, namespace, mark, heir, deleted_at FROM tenants WHERE uid = $1";
        self.database.read(sql!(one, uid)).await?.optional(KnownTenant::read)
    }

    /// The tenants that have had a namespace of this name.
    pub async fn tenants_named(&self, namespace: &str) -> Result<Vec<KnownTenant>> {
        let named = "SELECT uid, namespace, mark, heir, deleted_at FROM tenants WHERE namespace = $1";
        self.database.read(sql!(named, namespace)).await?.all(KnownTenant::read)
    }

    /// Whether any tenant has had this as its UID, or any but `other_than` as its stable id.
    pub async fn knows_stable_id(&self, stable_id: &str, other_than: &str) -> Result<bool> {
        let find = "SELECT uid FROM tenants WHERE uid = $1 OR mark = $1 AND uid <> $2 LIMIT 1";
        self.exists(sql!(find, stable_id, other_than)).await
    }

    /// The UIDs that a tenant had before it was restored.
    pub async fn former_uids(&self, tenant: &str) -> Result<Vec<String>> {
        self.database.read(sql!("SELECT uid FROM tenants WHERE heir = $1", tenant)).await?.column("uid")
    }

    /// The UIDs of the tenants that have tokens, logs, queued calls or keys.
    pub async fn tenants_with_records(&self) -> Result<Vec<String>> {
        let mut tenants: Vec<String> = self.database.read(sql!(TENANTS_WITH_RECORDS)).await?.column("tenant")?;
        tenants.extend(self.database.read(sql!("SELECT DISTINCT tenant FROM keyspaces")).await?.column("tenant")?);
        tenants.sort();
        tenants.dedup();
        Ok(tenants)
    }

    /// Records that a tenant exists, whatever had become of it before.
    pub async fn enter_tenant(&self, uid: &str, namespace: &str, stable_id: &str) -> Result<()> {
        let upsert = "INSERT INTO tenants VALUES ($1, $2, $3, NULL, NULL)
            ON CONFLICT (uid) DO UPDATE SET mark = $3, heir = NULL, deleted_at = NULL";
        self.execute(uid, vec![sql!(upsert, uid, namespace, stable_id)]).await
    }

    /// Files a tenant's records under its new UID, with any that are there already. Safe to repeat.
    pub async fn hand_over(&self, old: &str, new: &str) -> Result<()> {
        // Where both UIDs have a call with one key, or an object with one name, the old UID's wins.
        let moves = [
            "UPDATE tokens SET tenant = $2 WHERE tenant = $1",
            // The new UID's entries go behind the old one's. They are negative in between, so that no two collide.
            "UPDATE audit SET ordinal = -ordinal - (SELECT coalesce(max(ordinal), 0) FROM audit WHERE tenant = $1)
                WHERE tenant = $2",
            "UPDATE audit SET tenant = $2, ordinal = abs(ordinal) WHERE tenant IN ($1, $2)",
            "UPDATE invocations SET dedup_key = NULL WHERE tenant = $2
                AND (function, dedup_key) IN (SELECT function, dedup_key FROM invocations WHERE tenant = $1)",
            "UPDATE invocations SET tenant = $2 WHERE tenant = $1",
            "DELETE FROM objects WHERE tenant = $2 AND (kind, name) IN (SELECT kind, name FROM objects WHERE tenant = $1)",
            "UPDATE objects SET tenant = $2, is_restored = 1 WHERE tenant = $1",
            "DELETE FROM topic_events WHERE tenant = $1 AND tenant <> $2",
            "UPDATE tenants SET heir = $2 WHERE uid = $1 OR heir = $1",
        ];
        self.move_keyspaces(old, new).await?;
        let mut statements: Vec<_> = moves.into_iter().map(|statement| sql!(statement, old, new)).collect();
        statements.extend(logs::move_tenant(old, new));
        statements.extend(usage::move_tenant(old, new));
        self.execute(logs::LOCK_KEY, statements).await
    }

    /// Records that a tenant's data is to go.
    pub async fn record_deletion(&self, uid: &str, namespace: &str) -> Result<()> {
        let upsert =
            "INSERT INTO tenants VALUES ($1, $2, $1, NULL, $3) ON CONFLICT (uid) DO UPDATE SET deleted_at = $3";
        self.execute(uid, vec![sql!(upsert, uid, namespace, Timestamp::now().as_second())]).await
    }

    /// Drops a tenant's records. Its usage stays, and whose it was.
    pub async fn forget(&self, tenant: &str) -> Result<()> {
        self.forget_keyspaces(tenant).await?;
        let deletions = [
            "DELETE FROM topic_events WHERE tenant = $1",
            "DELETE FROM tokens WHERE tenant = $1",
            "DELETE FROM audit WHERE tenant = $1",
            "DELETE FROM runs WHERE schedule IN (SELECT uid FROM objects WHERE tenant = $1)",
            "DELETE FROM objects WHERE tenant = $1",
            "DELETE FROM invocations WHERE tenant = $1",
            "DELETE FROM released_archives WHERE tenant = $1",
            "DELETE FROM set_aside WHERE tenant = $1",
        ];
        let statements =
            deletions.into_iter().map(|statement| sql!(statement, tenant)).chain(logs::forget(tenant)).collect();
        self.execute(logs::LOCK_KEY, statements).await
    }

    /// Drops the entry of a tenant that has no data left, and those of its former UIDs.
    pub async fn drop_tenant(&self, uid: &str) -> Result<()> {
        self.execute(uid, vec![sql!("DELETE FROM tenants WHERE uid = $1 OR heir = $1", uid)]).await
    }
}
