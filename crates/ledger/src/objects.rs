//! The functions and triggers that records are filed under. Their names lead to those records when a restore has
//! given them new UIDs.

use jiff::Timestamp;
use serde::Deserialize;

use crate::{Ledger, Result, logs, sql, usage};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct KnownObject {
    pub tenant: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    /// The oldest first, with a space after each.
    former_uids: String,
    /// 1 while its tenant has been restored and it has not been seen since.
    is_restored: u8,
    /// The highest number that a function's versions have had.
    pub last_version: i64,
}

impl KnownObject {
    pub fn new(tenant: &str, kind: &str, name: &str, uid: &str) -> Self {
        Self { tenant: tenant.into(), kind: kind.into(), name: name.into(), uid: uid.into(), ..Self::default() }
    }

    pub fn is_restored(&self) -> bool {
        self.is_restored != 0
    }

    pub fn once_had(&self, uid: &str) -> bool {
        self.former_uids.split_whitespace().any(|former| former == uid)
    }

    pub fn first_uid(&self) -> &str {
        self.former_uids.split_whitespace().next().unwrap_or(&self.uid)
    }
}

impl Ledger {
    pub async fn known_objects(&self) -> Result<Vec<KnownObject>> {
        self.0
            .read(sql!("SELECT tenant, kind, name, uid, former_uids, is_restored, last_version FROM objects"))
            .await?
            .parse()
    }

    pub async fn known_object(&self, tenant: &str, kind: &str, name: &str) -> Result<Option<KnownObject>> {
        let one = "SELECT tenant, kind, name, uid, former_uids, is_restored, last_version FROM objects
            WHERE tenant = $1 AND kind = $2 AND name = $3";
        Ok(self.0.read(sql!(one, tenant, kind, name)).await?.parse()?.pop())
    }

    /// Notes an object that has no past. It takes the place of any namesake, and none of its records.
    pub async fn enter_object(&self, object: &KnownObject) -> Result<()> {
        let KnownObject { tenant, kind, name, uid, .. } = object;
        let enter = "INSERT INTO objects VALUES ($1, $2, $3, $4, '', 0, 0) ON CONFLICT (tenant, kind, name)
            DO UPDATE SET uid = $4, former_uids = '', is_restored = 0, last_version = 0 WHERE objects.uid <> $4";
        self.0.write(tenant, vec![sql!(enter, tenant, kind, name, uid)]).await.map(drop)
    }

    pub async fn note_version(&self, tenant: &str, function_uid: &str, number: i64) -> Result<()> {
        let raise = "UPDATE objects SET last_version = $3 WHERE tenant = $1 AND uid = $2 AND last_version < $3";
        self.0.write(tenant, vec![sql!(raise, tenant, function_uid, number)]).await.map(drop)
    }

    /// Gives a function the calls that were stored under its name alone, but for those from before it was created.
    pub async fn assign_calls(&self, function: &KnownObject, created_at: Timestamp) -> Result<()> {
        let KnownObject { tenant, name, uid, .. } = function;
        let assign = "UPDATE invocations SET function_uid = CASE
                WHEN accepted_us >= $4 OR EXISTS (SELECT 1 FROM tenants WHERE heir = $1) THEN $3 ELSE 'deleted' END
            WHERE tenant = $1 AND function = $2 AND function_uid = ''";
        self.0.write(tenant, vec![sql!(assign, tenant, name, uid, created_at.as_microsecond())]).await.map(drop)
    }

    /// Files a restored object's records under its new UID, with any that are there already. Safe to repeat.
    pub async fn restore_object(&self, object: &KnownObject, new: &str) -> Result<KnownObject> {
        let KnownObject { tenant, kind, name, uid: old, .. } = object;
        let former_uids = format!("{}{old} ", object.former_uids);
        let restore = "UPDATE objects SET uid = $4, former_uids = $5, is_restored = 0
            WHERE tenant = $1 AND kind = $2 AND name = $3";
        let mut statements = vec![sql!(restore, tenant, kind, name, new, former_uids)];
        if old != new {
            let runs = "UPDATE runs SET schedule = $2
                WHERE schedule = $1 AND tick NOT IN (SELECT tick FROM runs WHERE schedule = $2)";
            let calls = "UPDATE invocations SET function_uid = $3 WHERE tenant = $1 AND function_uid = $2";
            let lines = "UPDATE logs SET function_uid = $3 WHERE tenant = $1 AND function_uid = $2";
            statements.extend([sql!(runs, old, new), sql!(calls, tenant, old, new), sql!(lines, tenant, old, new)]);
            statements.extend(usage::refile(tenant, old, new));
        }
        self.0.write(logs::SUBJECT, statements).await?;
        Ok(KnownObject { uid: new.into(), former_uids, is_restored: 0, ..object.clone() })
    }

    /// Drops a schedule's runs, or the calls of a function that wait or have failed. Results, logs and usage expire.
    pub async fn forget_object(&self, tenant: &str, uid: &str) -> Result<()> {
        let statements = vec![
            sql!("DELETE FROM objects WHERE tenant = $1 AND uid = $2", tenant, uid),
            sql!("DELETE FROM runs WHERE schedule = $1", uid),
            sql!(
                "DELETE FROM invocations WHERE tenant = $1 AND function_uid = $2 AND state <> 'succeeded'",
                tenant,
                uid
            ),
        ];
        self.0.write(&crate::invocations::subject(tenant), statements).await.map(drop)
    }

    /// The UIDs that have runs, and are those of no known object.
    pub async fn unknown_schedules(&self) -> Result<Vec<String>> {
        self.0.read(sql!("SELECT schedule FROM runs EXCEPT SELECT uid FROM objects")).await?.column()
    }
}
