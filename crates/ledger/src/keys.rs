//! Tenants' keys and values. A key belongs to its keyspace by a number, so a keyspace can get another name or tenant
//! in one small write.

use std::collections::HashMap;

use jiff::Timestamp;
use tokio::sync::oneshot;

use crate::database::{Row, Rows, Statement};
use crate::{Ledger, LedgerError, Result, sql};

/// What a key counts for besides its own bytes and its value's, so that a limit on bytes also bounds their number.
pub const KEY_OVERHEAD_BYTES: u64 = 64;
/// Every tenant's writes may wait for one deletion, so it is kept short.
const DELETED_AT_ONCE: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keyspace {
    pub name: String,
    /// Of the function that has it as its own.
    pub function_uid: Option<String>,
    /// These two include the keys that have expired, until those are deleted.
    pub keys: u64,
    pub bytes: u64,
    /// The highest version that a deleted key had.
    pub last_version: u64,
    id: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub version: u64,
    pub expires_at: Option<Timestamp>,
    pub value: Vec<u8>,
}

/// A key without its value.
pub struct Listed {
    pub key: String,
    pub version: u64,
    pub expires_at: Option<Timestamp>,
    pub value_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeyId {
    pub keyspace: String,
    pub key: String,
}

/// A part of one tenant's keys, to be changed. It keeps the keyspaces' counts true.
#[derive(Default)]
pub struct Draft {
    keyspaces: HashMap<String, Keyspace>,
    /// Of all the tenant's keyspaces, as they were read.
    tenant_bytes: u64,
    tenant_keyspaces: u64,
    /// Each with what it counts for.
    entries: HashMap<KeyId, (Entry, u64)>,
    changed: Vec<KeyId>,
}

pub fn bytes_of(key: &str, value: &[u8]) -> u64 {
    KEY_OVERHEAD_BYTES + (key.len() + value.len()) as u64
}

fn lock_key(tenant: &str) -> String {
    format!("keys {tenant}")
}

impl Keyspace {
    fn new(name: &str, function_uid: Option<&str>) -> Self {
        Self {
            name: name.into(),
            function_uid: function_uid.map(Into::into),
            id: fastrand::i64(1..),
            ..Self::default()
        }
    }

    fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            name: row.take("name")?,
            function_uid: row.take("function_uid")?,
            keys: row.take("keys")?,
            bytes: row.take("bytes")?,
            last_version: row.take("last_version")?,
            id: row.take("id")?,
        })
    }

    fn find(tenant: &str, name: &str) -> Statement {
        let find =
            "SELECT name, id, function_uid, keys, bytes, last_version FROM keyspaces WHERE tenant = $1 AND name = $2";
        sql!(find, tenant, name)
    }

    fn save(&self, tenant: &str) -> Statement {
        let upsert = "INSERT INTO keyspaces VALUES ($1, $2, $3, $4, $5, $6, $7)
            ON CONFLICT (tenant, name) DO UPDATE SET keys = $5, bytes = $6, last_version = $7";
        sql!(upsert, tenant, self.name, self.id, self.function_uid, self.keys, self.bytes, self.last_version)
    }

    /// A name for it once another has taken its own.
    fn name_aside(&self) -> String {
        format!("{:.50}.old-{:08x}", self.name, self.id as u32)
    }

    fn count_deletion(&mut self, bytes: u64, version: u64) {
        self.keys = self.keys.saturating_sub(1);
        self.bytes = self.bytes.saturating_sub(bytes);
        self.last_version = self.last_version.max(version);
    }
}

impl Entry {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires_at.is_none_or(|time| time > now)
    }

    fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            version: row.take("version")?,
            expires_at: row.optional_micros("expires_us")?,
            value: row.take::<Option<_>>("value")?.unwrap_or_default(),
        })
    }
}

impl Draft {
    /// As of its start.
    pub fn tenant_keyspaces(&self) -> u64 {
        self.tenant_keyspaces
    }

    pub fn tenant_bytes(&self) -> u64 {
        self.tenant_bytes
    }

    pub fn keyspace(&self, name: &str) -> Option<&Keyspace> {
        self.keyspaces.get(name)
    }

    /// Even one that has expired. A value that is longer than was asked for is empty.
    pub fn get(&self, id: &KeyId) -> Option<&Entry> {
        self.entries.get(id).map(|(entry, _)| entry)
    }

    /// What a key counts for, if it is there.
    pub fn bytes(&self, id: &KeyId) -> Option<u64> {
        self.entries.get(id).map(|&(_, bytes)| bytes)
    }

    /// The key must be one of those that the draft was read for. A keyspace that is new gets `function_uid`.
    pub fn set(&mut self, id: KeyId, entry: Entry, function_uid: Option<&str>) {
        let new_bytes = bytes_of(&id.key, &entry.value);
        let old_bytes = self.entries.insert(id.clone(), (entry, new_bytes)).map(|(_, bytes)| bytes);
        let keyspace =
            self.keyspaces.entry(id.keyspace.clone()).or_insert_with(|| Keyspace::new(&id.keyspace, function_uid));
        keyspace.keys += u64::from(old_bytes.is_none());
        keyspace.bytes = (keyspace.bytes + new_bytes).saturating_sub(old_bytes.unwrap_or(0));
        self.tenant_bytes = (self.tenant_bytes + new_bytes).saturating_sub(old_bytes.unwrap_or(0));
        self.note_change(id);
    }

    pub fn delete(&mut self, id: KeyId) {
        let Some((old, bytes)) = self.entries.remove(&id) else { return };
        if let Some(keyspace) = self.keyspaces.get_mut(&id.keyspace) {
            keyspace.count_deletion(bytes, old.version);
        }
        self.tenant_bytes = self.tenant_bytes.saturating_sub(bytes);
        self.note_change(id);
    }

    fn note_change(&mut self, id: KeyId) {
        if !self.changed.contains(&id) {
            self.changed.push(id);
        }
    }

    fn reads(tenant: &str, keyspaces: &[String], wanted: &[(KeyId, u64)]) -> Vec<Statement> {
        let find = "SELECT version, expires_us, bytes, CASE WHEN bytes <= $4 THEN value END AS value FROM keys
            WHERE keyspace = (SELECT id FROM keyspaces WHERE tenant = $1 AND name = $2) AND key = $3";
        let mut reads = vec![total_bytes(tenant)];
        reads.extend(keyspaces.iter().map(|name| Keyspace::find(tenant, name)));
        for (KeyId { keyspace, key }, value_bytes) in wanted {
            reads.push(sql!(find, tenant, keyspace, key.as_bytes(), bytes_of(key, &[]) + value_bytes));
        }
        reads
    }

    /// From the rows of [`Self::reads`].
    fn read(found: Vec<Rows>, keyspaces: usize, wanted: Vec<(KeyId, u64)>) -> Result<Self> {
        let mut found = found.into_iter();
        let totals =
            found.next().unwrap_or_default().optional(|row| Ok((row.take("bytes")?, row.take("keyspaces")?)))?;
        let (tenant_bytes, tenant_keyspaces) = totals.unwrap_or_default();
        let mut draft = Self { tenant_bytes, tenant_keyspaces, ..Self::default() };
        for rows in found.by_ref().take(keyspaces) {
            draft.keyspaces.extend(rows.optional(Keyspace::read)?.map(|keyspace| (keyspace.name.clone(), keyspace)));
        }
        for ((id, _), rows) in wanted.into_iter().zip(found) {
            let counted = rows.optional(|row| Ok((Entry::read(row)?, row.take("bytes")?)))?;
            draft.entries.extend(counted.map(|counted| (id, counted)));
        }
        Ok(draft)
    }

    fn writes(&self, tenant: &str) -> Vec<Statement> {
        let upsert = "INSERT INTO keys VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (keyspace, key) DO UPDATE SET version = $3, expires_us = $4, bytes = $5, value = $6";
        let mut writes = Vec::new();
        for keyspace in self.keyspaces.values() {
            let before = writes.len();
            for id in self.changed.iter().filter(|id| id.keyspace == keyspace.name) {
                let key = id.key.as_bytes();
                writes.push(match self.entries.get(id) {
                    Some((Entry { version, expires_at, value }, bytes)) => {
                        let expires_us = expires_at.map(|time| time.as_microsecond());
                        sql!(upsert, keyspace.id, key, version, expires_us, bytes, value.as_slice())
                    }
                    None => delete_key(keyspace.id, key),
                });
            }
            if writes.len() > before {
                writes.push(keyspace.save(tenant));
            }
        }
        writes
    }
}

fn total_bytes(tenant: &str) -> Statement {
    sql!(
        "SELECT CAST(COALESCE(SUM(bytes), 0) AS BIGINT) AS bytes, COUNT(*) AS keyspaces FROM keyspaces WHERE tenant = $1",
        tenant
    )
}

fn delete_key(keyspace: i64, key: &[u8]) -> Statement {
    sql!("DELETE FROM keys WHERE keyspace = $1 AND key = $2", keyspace, key)
}

impl Ledger {
    /// Even one that has expired.
    pub async fn key(&self, tenant: &str, keyspace: &str, key: &str) -> Result<Option<Entry>> {
        let find = "SELECT version, expires_us, value FROM keys
            WHERE keyspace = (SELECT id FROM keyspaces WHERE tenant = $1 AND name = $2) AND key = $3";
        self.database.read(sql!(find, tenant, keyspace, key.as_bytes())).await?.optional(Entry::read)
    }

    /// The keys that are live at `now`, in the order of their bytes. They have the prefix, and come after `after`.
    pub async fn keys(
        &self,
        (tenant, keyspace): (&str, &str),
        prefix: &str,
        after: Option<&[u8]>,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<Listed>> {
        let page = "SELECT key, version, expires_us, bytes FROM keys
            WHERE keyspace = (SELECT id FROM keyspaces WHERE tenant = $1 AND name = $2)
                AND key >= $3 AND key < $4 AND (expires_us IS NULL OR expires_us > $5)
            ORDER BY key LIMIT $6";
        // A NUL makes the next possible key, and UTF-8 has no byte 0xFF.
        let first = after.map(|key| [key, &[0]].concat()).unwrap_or_default().max(prefix.into());
        let end = [prefix.as_bytes(), &[0xFF]].concat();
        let page = sql!(page, tenant, keyspace, first.as_slice(), end.as_slice(), now.as_microsecond(), limit);
        self.database.read(page).await?.all(|row| {
            let key: Vec<u8> = row.take("key")?;
            Ok(Listed {
                version: row.take("version")?,
                expires_at: row.optional_micros("expires_us")?,
                value_bytes: row.take::<u64>("bytes")?.saturating_sub(KEY_OVERHEAD_BYTES + key.len() as u64),
                key: String::from_utf8_lossy(&key).into(),
            })
        })
    }

    /// Reads these keys, lets `change` change them, and stores that. No other change of the tenant's keys comes between.
    ///
    /// Each key comes with the length of the longest value that `change` has use for.
    pub async fn change_keys<T: Send + 'static>(
        &self,
        tenant: &str,
        wanted: Vec<(KeyId, u64)>,
        change: impl FnOnce(&mut Draft) -> T + Send + 'static,
    ) -> Result<T> {
        let mut keyspaces: Vec<_> = wanted.iter().map(|(id, _)| id.keyspace.clone()).collect();
        keyspaces.sort();
        keyspaces.dedup();
        let own_tenant = tenant.to_owned();
        self.update_keys(tenant, Draft::reads(tenant, &keyspaces, &wanted), move |found| {
            let mut draft = Draft::read(found, keyspaces.len(), wanted)?;
            let outcome = change(&mut draft);
            Ok((draft.writes(&own_tenant), outcome))
        })
        .await
    }

    /// By name. Those that have no keys are left out.
    pub async fn keyspaces(&self, tenant: &str) -> Result<Vec<Keyspace>> {
        let all =
            "SELECT name, id, function_uid, keys, bytes, last_version FROM keyspaces WHERE tenant = $1 AND keys > 0";
        let mut keyspaces = self.database.read(sql!(all, tenant)).await?.all(Keyspace::read)?;
        keyspaces.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(keyspaces)
    }

    pub async fn state_bytes(&self, tenant: &str) -> Result<u64> {
        Ok(self.database.read(total_bytes(tenant)).await?.optional(|row| row.take("bytes"))?.unwrap_or(0))
    }

    /// Makes a keyspace a function's own. If it holds another function's keys and is not `shared`, those get a new
    /// name, which this gives.
    pub async fn claim_keyspace(&self, tenant: &str, name: &str, uid: &str, is_shared: bool) -> Result<Option<String>> {
        let is_settled = |keyspace: &Keyspace| keyspace.function_uid.as_deref() == Some(uid);
        let stored = self.database.read(Keyspace::find(tenant, name)).await?.optional(Keyspace::read)?;
        if stored.is_some_and(|keyspace| is_settled(&keyspace)) {
            return Ok(None);
        }
        let (own_tenant, own_name, uid) = (tenant.to_owned(), name.to_owned(), uid.to_owned());
        self.update_keys(tenant, vec![Keyspace::find(tenant, name)], move |mut found| {
            let Some(old) = found.pop().unwrap_or_default().optional(Keyspace::read)? else {
                // So that a last write of the deleted function cannot make it that one's.
                return Ok((vec![Keyspace::new(&own_name, Some(&uid)).save(&own_tenant)], None));
            };
            let is_anothers = old.function_uid.as_ref().is_some_and(|other| *other != uid);
            if is_shared || !is_anothers || old.keys == 0 {
                return Ok((vec![sql!("UPDATE keyspaces SET function_uid = $2 WHERE id = $1", old.id, uid)], None));
            }
            let aside = old.name_aside();
            let rename = sql!("UPDATE keyspaces SET name = $2, function_uid = NULL WHERE id = $1", old.id, aside);
            Ok((vec![rename, Keyspace::new(&old.name, Some(&uid)).save(&own_tenant)], Some(aside)))
        })
        .await
    }

    /// Deletes the keys of a keyspace that had expired by then, or with `None` all. Says how many.
    pub async fn delete_keys(&self, tenant: &str, name: &str, expired_by: Option<Timestamp>) -> Result<usize> {
        let all = "SELECT key, version, bytes FROM keys
            WHERE keyspace = (SELECT id FROM keyspaces WHERE tenant = $1 AND name = $2) LIMIT $3";
        let expired = "SELECT key, version, bytes FROM keys
            WHERE keyspace = (SELECT id FROM keyspaces WHERE tenant = $1 AND name = $2) AND expires_us <= $4 LIMIT $3";
        let mut total = 0;
        loop {
            let doomed = match expired_by {
                Some(time) => sql!(expired, tenant, name, DELETED_AT_ONCE, time.as_microsecond()),
                None => sql!(all, tenant, name, DELETED_AT_ONCE),
            };
            let own_tenant = tenant.to_owned();
            let reads = vec![doomed, Keyspace::find(tenant, name)];
            let count = self.update_keys(tenant, reads, move |found| deletions(&own_tenant, found)).await?;
            total += count;
            if count < DELETED_AT_ONCE {
                return Ok(total);
            }
        }
    }

    /// The tenants and names of the keyspaces with keys that had expired by then. `None` is any tenant.
    pub async fn keyspaces_with_expired_keys(
        &self,
        tenant: Option<&str>,
        time: Timestamp,
    ) -> Result<Vec<(String, String)>> {
        let some = "SELECT tenant, name FROM keyspaces WHERE tenant = COALESCE($1, tenant)
            AND EXISTS (SELECT 1 FROM keys WHERE keyspace = id AND expires_us <= $2)";
        let rows = self.database.read(sql!(some, tenant, time.as_microsecond())).await?;
        rows.all(|row| Ok((row.take("tenant")?, row.take("name")?)))
    }

    /// Drops the empty keyspaces of functions that are no more.
    pub async fn drop_empty_keyspaces(&self, tenant: &str, in_use: &[&str]) -> Result<()> {
        let empty = sql!("SELECT name FROM keyspaces WHERE tenant = $1 AND keys = 0", tenant);
        let mut names: Vec<String> = self.database.read(empty).await?.column("name")?;
        names.retain(|name| !in_use.contains(&name.as_str()));
        if names.is_empty() {
            return Ok(());
        }
        let delete = "DELETE FROM keyspaces WHERE tenant = $1 AND name = $2 AND keys = 0";
        self.execute(&lock_key(tenant), names.iter().map(|name| sql!(delete, tenant, name)).collect()).await
    }

    pub(crate) async fn forget_keyspaces(&self, tenant: &str) -> Result<()> {
        for keyspace in self.keyspaces(tenant).await? {
            self.delete_keys(tenant, &keyspace.name, None).await?;
        }
        let keys = "DELETE FROM keys WHERE keyspace IN (SELECT id FROM keyspaces WHERE tenant = $1)";
        self.execute(
            &lock_key(tenant),
            vec![sql!(keys, tenant), sql!("DELETE FROM keyspaces WHERE tenant = $1", tenant)],
        )
        .await
    }

    /// Where both UIDs have a keyspace of one name, the old UID's keeps the name.
    pub(crate) async fn move_keyspaces(&self, old: &str, new: &str) -> Result<()> {
        let doubles = "SELECT name, id, function_uid, keys, bytes, last_version FROM keyspaces
            WHERE tenant = $2 AND name IN (SELECT name FROM keyspaces WHERE tenant = $1)";
        let hand_over = sql!("UPDATE keyspaces SET tenant = $2 WHERE tenant = $1", old, new);
        self.update_keys(new, vec![sql!(doubles, old, new)], move |mut found| {
            let doubles = found.pop().unwrap_or_default().all(Keyspace::read)?;
            let rename = |double: &Keyspace| {
                sql!("UPDATE keyspaces SET name = $2 WHERE id = $1", double.id, double.name_aside())
            };
            Ok((doubles.iter().map(rename).chain([hand_over]).collect(), ()))
        })
        .await
    }

    /// A [`Database::update`](crate::database::Database::update) whose decision also has an outcome.
    async fn update_keys<T: Send + 'static>(
        &self,
        tenant: &str,
        reads: Vec<Statement>,
        decide: impl FnOnce(Vec<Rows>) -> Result<(Vec<Statement>, T)> + Send + 'static,
    ) -> Result<T> {
        let (sender, outcome) = oneshot::channel();
        let decide = move |found| {
            let (writes, outcome) = decide(found)?;
            let _ = sender.send(outcome);
            Ok(writes)
        };
        self.database.update(&lock_key(tenant), reads, Box::new(decide)).await?;
        outcome.await.map_err(LedgerError::unavailable)
    }
}

/// From the rows of some keys and of their keyspace: what deletes those keys, and how many they are.
fn deletions(tenant: &str, mut found: Vec<Rows>) -> Result<(Vec<Statement>, usize)> {
    let Some(mut keyspace) = found.pop().unwrap_or_default().optional(Keyspace::read)? else {
        return Ok((Vec::new(), 0));
    };
    let read = |row: &mut Row<'_>| Ok((row.take::<Vec<u8>>("key")?, row.take("bytes")?, row.take("version")?));
    let mut writes = Vec::new();
    for (key, bytes, version) in found.pop().unwrap_or_default().all(read)? {
        keyspace.count_deletion(bytes, version);
        writes.push(delete_key(keyspace.id, &key));
    }
    let count = writes.len();
    writes.push(keyspace.save(tenant));
    Ok((writes, count))
}
