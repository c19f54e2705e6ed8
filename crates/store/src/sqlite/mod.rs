//! The store of a standalone platform: one SQLite file, which one process has open.

mod schema;
mod writes;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use meitner_resources::Kind;
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, params};
pub use schema::{OpenError, close, connect, open_checked, open_migrated, snapshot};
use tokio::sync::mpsc;

use crate::{Backend, Event, Id, Json, Page, StoreError, Write};

/// How many objects a listing reads at a time.
const PAGE_ROWS: usize = 32;
/// A page ends with the object that takes it to this size.
const PAGE_BYTES: usize = 512 * 1024;
const RETRY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Sqlite(Arc<Mutex<Database>>);

struct Database {
    connection: Connection,
    /// Unbounded, because watchers are in this process and do no I/O.
    watchers: Vec<(Kind, mpsc::UnboundedSender<Event>)>,
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Unavailable(error.into())
    }
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        Ok(Self(Arc::new(Mutex::new(Database { connection: schema::open(path)?, watchers: Vec::new() }))))
    }

    /// Checks the file for damage, and changes nothing. A server may be using it.
    pub fn inspect(path: &Path) -> Result<Self, OpenError> {
        Ok(Self(Arc::new(Mutex::new(Database { connection: open_checked(path)?, watchers: Vec::new() }))))
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Database) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let database = self.0.clone();
        let done = tokio::task::spawn_blocking(move || work(&mut database.lock())).await;
        done.map_err(|error| StoreError::Unavailable(error.into()))?
    }

    /// Lists a kind page by page. Each page is sent under the lock that writers hold, so a watcher gets pages and
    /// changes in their true order.
    async fn send_listing(self, kind: Kind, watcher: mpsc::UnboundedSender<Event>) {
        let mut after = (String::new(), String::new());
        loop {
            let (from, events) = (after.clone(), watcher.clone());
            match self.with(move |database| database.send_page(kind, from, &events)).await {
                Ok(Some(last)) => after = last,
                Ok(None) => break,
                Err(error) => {
                    let _ = watcher.send(Event::Broken(error.to_string()));
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
        let _ = watcher.send(Event::Listed);
    }
}

impl Database {
    /// Gives the last key of the page, or `None` past the end.
    fn send_page(
        &self,
        kind: Kind,
        after: (String, String),
        watcher: &mpsc::UnboundedSender<Event>,
    ) -> Result<Option<(String, String)>, StoreError> {
        let mut query = self.connection.prepare_cached(
            "SELECT namespace, name, json FROM objects WHERE kind = ?1 AND (namespace, name) > (?2, ?3)
             ORDER BY namespace, name LIMIT ?4",
        )?;
        let mut rows = query.query(params![kind.name, after.0, after.1, PAGE_ROWS as i64])?;
        let mut last = None;
        while let Some(row) = rows.next()? {
            let id = Id { kind, namespace: row.get(0)?, name: row.get(1)? };
            last = Some((id.namespace.clone(), id.name.clone()));
            let _ = watcher.send(Event::Applied(id, Json(row.get(2)?)));
        }
        Ok(last)
    }
}

fn read(connection: &Connection, id: &Id) -> Result<Option<Json>, StoreError> {
    let mut query =
        connection.prepare_cached("SELECT json FROM objects WHERE kind = ?1 AND namespace = ?2 AND name = ?3")?;
    Ok(query.query_row(params![id.kind.name, id.namespace, id.name], |row| row.get(0).map(Json)).optional()?)
}

#[async_trait]
impl Backend for Sqlite {
    async fn get(&self, id: Id) -> Result<Option<Json>, StoreError> {
        self.with(move |database| read(&database.connection, &id)).await
    }

    async fn list(&self, kind: Kind, namespace: Option<String>) -> Result<Vec<Json>, StoreError> {
        self.with(move |database| {
            // A range, so that one statement uses the index for one namespace and for all.
            let (first, last) = namespace.as_deref().map_or(("", "\u{10ffff}"), |only| (only, only));
            let mut query = database.connection.prepare_cached(
                "SELECT json FROM objects WHERE kind = ?1 AND namespace BETWEEN ?2 AND ?3 ORDER BY namespace, name",
            )?;
            let rows = query.query_map(params![kind.name, first, last], |row| row.get(0).map(Json))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
        .await
    }

    async fn page(&self, kind: Kind, namespace: String, from: Option<String>) -> Result<Page, StoreError> {
        self.with(move |database| {
            let mut query = database.connection.prepare_cached(
                "SELECT name, json FROM objects WHERE kind = ?1 AND namespace = ?2 AND name > ?3 ORDER BY name",
            )?;
            let mut rows = query.query(params![kind.name, namespace, from.unwrap_or_default()])?;
            let (mut page, mut bytes) = (Page::default(), 0);
            while let Some(row) = rows.next()? {
                let object = Json(row.get(1)?);
                bytes += object.0.len();
                page.objects.push(object);
                if bytes >= PAGE_BYTES {
                    page.next = Some(row.get(0)?);
                    break;
                }
            }
            Ok(page)
        })
        .await
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Option<Json>>, StoreError> {
        self.with(move |Database { connection, watchers }| {
            let transaction = connection.transaction()?;
            let mut changes = Vec::new();
            let results = writes.into_iter().map(|write| writes::apply(&transaction, write, &mut changes));
            let results = results.collect::<Result<_, _>>()?;
            transaction.commit()?;

            watchers.retain(|(_, events)| !events.is_closed());
            for change in changes {
                for (kind, events) in watchers.iter().filter(|(kind, _)| kind.name == change.kind) {
                    let id = Id { kind: *kind, namespace: change.namespace.clone(), name: change.name.clone() };
                    let _ = events.send(match &change.object {
                        Some(json) => Event::Applied(id, json.clone()),
                        None => Event::Deleted(id),
                    });
                }
            }
            Ok(results)
        })
        .await
    }

    async fn close(&self) -> Result<(), StoreError> {
        self.with(|database| Ok(close(&database.connection)?)).await
    }

    fn has_transactions(&self) -> bool {
        true
    }

    fn watch(&self, kind: Kind) -> BoxStream<'static, Event> {
        let (watcher, mut events) = mpsc::unbounded_channel();
        let _ = watcher.send(Event::Listing);
        self.0.lock().watchers.push((kind, watcher.clone()));
        tokio::spawn(self.clone().send_listing(kind, watcher));
        stream::poll_fn(move |context| events.poll_recv(context)).boxed()
    }
}
