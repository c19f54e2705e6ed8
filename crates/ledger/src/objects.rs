//! The functions and triggers that records are filed under. Their names lead to those records when a restore has
//! given them new UIDs.

use jiff::Timestamp;

use crate::database::Row;
use crate::{Ledger, Result, invocations, logs, sql, usage};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct KnownObject {
    pub tenant: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    /// The oldest first.
    former_uids: Vec<String>,
    is_restored: bool,
    /// The highest number that a function's versions have had.
    pub last_version: i64,
}

impl KnownObject {
    pub fn new(tenant: &str, kind: &str, name: &str, uid: &str) -> Self {
        Self { tenant: tenant.into(), kind: kind.into(), name: name.into(), uid: uid.into(), ..Self::default() }
    }

    /// Its tenant has been restored, and it has not been seen since. So the next object of its name is this one.
    pub fn is_restored(&self) -> bool {
        self.is_restored
    }

    pub fn once_had(&self, uid: &str) -> bool {
        self.former_uids.iter().any(|former| former == uid)
    }

    pub fn first_uid(&self) -> &str {
        self.former_uids.first().unwrap_or(&self.uid)
    }

    fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            tenant: row.take("tenant")?,
            kind: row.take("kind")?,
            name: row.take("name")?,
            uid: row.take("uid")?,
            former_uids: row.take::<String>("former_uids")?.split_whitespace().map(String::from).collect(),
            is_restored: row.take("is_restored")?,
            last_version: row.take("last_version")?,
        })
    }

    /// As the column has them: with a space after each.
    fn stored_former_uids(&self) -> String {
        self.former_uids.iter().flat_map(|uid| [uid.as_str(), " "]).collect()
    }
}

impl Ledger {
    pub async fn known_objects(&self) -> Result<Vec<KnownObject>> {
        let all = "SELECT tenant, kind, name, uid, former_uids, is_restored, last_version FROM objects";
        self.database.read(sql!(all)).await?.all(KnownObject::read)
    }

    pub async fn known_object(&self, tenant: &str, kind: &str, name: &str) -> Result<Option<KnownObject>> {
        let one = "SELECT tenant, kind, name, uid, former_uids, is_restored, last_version FROM objects
            WHERE tenant = $1 AND kind = $2 AND name = $3";
        self.database.read(sql!(one, tenant, kind, name)).await?.optional(KnownObject::read)
    }

    /// Records a new object. It replaces any earlier one of its name, and gets none of that one's records.
    pub async fn enter_object(&self, object: &KnownObject) -> Result<()> {
        let KnownObject { tenant, kind, name, uid, .. } = object;
        let upsert = "INSERT INTO objects VALUES ($1, $2, $3, $4, '', 0, 0) ON CONFLICT (tenant, kind, name)
            DO UPDATE SET uid = $4, former_uids = '', is_restored = 0, last_version = 0 WHERE objects.uid <> $4";
        self.execute(tenant, vec![sql!(upsert, tenant, kind, name, uid)]).await
    }

    /// Raises a function's `last_version` to this number.
    pub async fn note_version(&self, tenant: &str, function_uid: &str, number: i64) -> Result<()> {
        let raise = "UPDATE objects SET last_version = $3 WHERE tenant = $1 AND uid = $2 AND last_version < $3";
        self.execute(tenant, vec![sql!(raise, tenant, function_uid, number)]).await
    }

    /// Gives a function the calls that were stored under its name alone, but for those from before it was created. In
    /// a restored tenant it gets those too, because the restore has reset its time of creation.
    pub async fn assign_calls(&self, function: &KnownObject, created_at: Timestamp) -> Result<()> {
        let KnownObject { tenant, name, uid, .. } = function;
        let assign = "UPDATE invocations SET function_uid = CASE
                WHEN accepted_us >= $4 OR EXISTS (SELECT 1 FROM tenants WHERE heir = $1) THEN $3 ELSE 'deleted' END
            WHERE tenant = $1 AND function = $2 AND function_uid = ''";
        self.execute(tenant, vec![sql!(assign, tenant, name, uid, created_at.as_microsecond())]).await
    }

    /// Files a restored object's records under its new UID, with any that are there already. Safe to repeat.
    pub async fn restore_object(&self, object: &KnownObject, new: &str) -> Result<KnownObject> {
        let KnownObject { tenant, kind, name, uid: old, .. } = object;
        let mut restored = KnownObject { uid: new.into(), is_restored: false, ..object.clone() };
        restored.former_uids.push(old.clone());

        let update = "UPDATE objects SET uid = $4, former_uids = $5, is_restored = 0
            WHERE tenant = $1 AND kind = $2 AND name = $3";
        let mut statements = vec![sql!(update, tenant, kind, name, new, restored.stored_former_uids())];
        if old != new {
            let runs = "UPDATE runs SET schedule = $2
                WHERE schedule = $1 AND tick NOT IN (SELECT tick FROM runs WHERE schedule = $2)";
            let calls = "UPDATE invocations SET function_uid = $3 WHERE tenant = $1 AND function_uid = $2";
            let keys = "UPDATE keyspaces SET function_uid = $3 WHERE tenant = $1 AND function_uid = $2";
            statements.extend([sql!(runs, old, new), sql!(calls, tenant, old, new), sql!(keys, tenant, old, new)]);
            statements.extend(logs::move_function(tenant, old, new));
            statements.extend(usage::move_function(tenant, old, new));
        }
        self.execute(logs::LOCK_KEY, statements).await?;
        Ok(restored)
    }

    /// Drops a schedule's runs, or the calls of a function that wait or have failed. Results, logs and usage expire.
    pub async fn forget_object(&self, tenant: &str, uid: &str) -> Result<()> {
        let object = "DELETE FROM objects WHERE tenant = $1 AND uid = $2";
        let runs = "DELETE FROM runs WHERE schedule = $1";
        let calls = "DELETE FROM invocations WHERE tenant = $1 AND function_uid = $2 AND state <> 'succeeded'";
        let statements = vec![sql!(object, tenant, uid), sql!(runs, uid), sql!(calls, tenant, uid)];
        self.execute(&invocations::lock_key(tenant), statements).await
    }

    /// The UIDs that have runs, and are those of no known object.
    pub async fn unknown_schedules(&self) -> Result<Vec<String>> {
        let unknown = "SELECT schedule FROM runs EXCEPT SELECT uid FROM objects";
        self.database.read(sql!(unknown)).await?.column("schedule")
    }
}
