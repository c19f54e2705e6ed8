//! One write within a transaction, with the bookkeeping that a Kubernetes API server would do.

use meitner_resources::{Namespace, Object, ObjectMeta, PROGRESS_FIELDS, Time};
use rusqlite::{Connection, params};
use serde::Deserialize;
use serde_json::Value;

use super::read;
use crate::{Id, Json, StatusFields, StoreError, Write};

/// What watchers are told once the transaction is durable.
pub struct Change {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub object: Option<Json>,
}

impl Change {
    pub fn of(id: Id, object: &Json) -> Self {
        Self { kind: id.kind.name.into(), namespace: id.namespace, name: id.name, object: Some(object.clone()) }
    }
}

pub fn apply(connection: &Connection, write: Write, changes: &mut Vec<Change>) -> Result<Option<Json>, StoreError> {
    let (id, object) = match write {
        Write::Create(id, object) => (id.clone(), create(connection, id, object)?),
        Write::Replace(id, object) => (id.clone(), replace(connection, id, object)?),
        Write::Delete(id) => {
            delete(connection, &id, changes)?;
            return Ok(None);
        }
    };
    changes.push(Change::of(id, &object));
    Ok(Some(object))
}

fn metadata(object: &Value) -> Result<ObjectMeta, StoreError> {
    Ok(ObjectMeta::deserialize(&object["metadata"])?)
}

/// Gives an object that is written what has been reported of the one that it replaces, and nothing that it says itself.
fn keep_reported(id: &Id, object: &mut Value, stored: &Value) {
    let Some(fields) = object.as_object_mut().filter(|_| id.kind.is_fissions()) else { return };
    let is_progress = |name: &String| PROGRESS_FIELDS.contains(&name.as_str());
    let mut status = fields.remove("status").and_then(|it| StatusFields::deserialize(it).ok()).unwrap_or_default();
    status.retain(|name, _| is_progress(name));
    let reported = stored["status"].as_object().into_iter().flatten().filter(|(name, _)| !is_progress(name));
    status.extend(reported.map(|(name, value)| (name.clone(), value.clone())));
    if !status.is_empty() {
        fields.insert("status".into(), status.into());
    }
}

/// The object keeps its version, so that no writer is refused for it.
pub fn set_status(connection: &Connection, id: &Id, version: &str, fields: StatusFields) -> Result<Json, StoreError> {
    let mut object: Value = read(connection, id)?.ok_or_else(|| StoreError::NotFound(id.clone()))?.parse()?;
    if object["metadata"]["resourceVersion"] != version {
        return Err(StoreError::Conflict(id.clone()));
    }
    let mut status = StatusFields::deserialize(object["status"].take()).unwrap_or_default();
    status.extend(fields);
    status.retain(|_, value| !value.is_null());
    object["status"] = status.into();
    insert(connection, id, &object)
}

fn create(connection: &Connection, id: Id, mut object: Value) -> Result<Json, StoreError> {
    if read(connection, &id)?.is_some() {
        return Err(StoreError::Exists(id));
    }
    let namespace = Id { kind: Namespace::kind(), namespace: String::new(), name: id.namespace.clone() };
    if !id.namespace.is_empty() && read(connection, &namespace)?.is_none() {
        return Err(StoreError::NotFound(namespace));
    }
    let metadata = ObjectMeta {
        uid: Some(uuid::Uuid::new_v4().to_string()),
        creation_timestamp: Some(Time(jiff::Timestamp::now())),
        generation: Some(1),
        ..metadata(&object)?
    };
    keep_reported(&id, &mut object, &Value::Null);
    put(connection, &id, object, metadata)
}

fn replace(connection: &Connection, id: Id, mut object: Value) -> Result<Json, StoreError> {
    let Some(stored) = read(connection, &id)? else { return Err(StoreError::NotFound(id)) };
    let stored: Value = stored.parse()?;
    let old = metadata(&stored)?;
    let new = metadata(&object)?;
    if old.resource_version != new.resource_version {
        return Err(StoreError::Conflict(id));
    }
    let has_new_spec = stored["spec"] != object["spec"];
    let generation = old.generation.map(|generation| generation + i64::from(has_new_spec));
    let metadata = ObjectMeta { uid: old.uid, creation_timestamp: old.creation_timestamp, generation, ..new };
    keep_reported(&id, &mut object, &stored);
    put(connection, &id, object, metadata)
}

fn put(connection: &Connection, id: &Id, mut object: Value, mut metadata: ObjectMeta) -> Result<Json, StoreError> {
    let mut next_version = connection.prepare_cached("UPDATE clock SET version = version + 1 RETURNING version")?;
    let version: i64 = next_version.query_row([], |row| row.get(0))?;
    metadata.resource_version = Some(version.to_string());
    object["metadata"] = serde_json::to_value(metadata)?;
    insert(connection, id, &object)
}

fn insert(connection: &Connection, id: &Id, object: &Value) -> Result<Json, StoreError> {
    let json = object.to_string();
    let mut insert = connection.prepare_cached("INSERT OR REPLACE INTO objects VALUES (?1, ?2, ?3, ?4)")?;
    insert.execute(params![id.kind.name, id.namespace, id.name, json])?;
    Ok(Json(json.into()))
}

fn delete(connection: &Connection, id: &Id, changes: &mut Vec<Change>) -> Result<(), StoreError> {
    let mut delete_where = |condition: &str, values: &[&dyn rusqlite::ToSql]| -> Result<(), StoreError> {
        let sql = format!("DELETE FROM objects WHERE {condition} RETURNING kind, namespace, name");
        let mut statement = connection.prepare_cached(&sql)?;
        let mut rows = statement.query(values)?;
        while let Some(row) = rows.next()? {
            changes.push(Change { kind: row.get(0)?, namespace: row.get(1)?, name: row.get(2)?, object: None });
        }
        Ok(())
    };
    if id.kind == Namespace::kind() && !id.name.is_empty() {
        delete_where("namespace = ?1", params![id.name])?;
    }
    delete_where("kind = ?1 AND namespace = ?2 AND name = ?3", params![id.kind.name, id.namespace, id.name])
}
