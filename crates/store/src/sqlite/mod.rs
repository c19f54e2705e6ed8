//! The store of a standalone platform: one SQLite file, which one process has open.

mod schema;
mod writes;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use meitner_resources::Kind;
use meitner_tasks::Backoff;
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, params};
pub use schema::{OpenError, close, connect, open_checked, open_migrated, snapshot};
use tokio::sync::mpsc;

use crate::{Backend, Event, Id, Json, Page, StatusFields, StoreError, Write};

/// How many objects the listing of a watch reads at a time.
const PAGE_ROWS: usize = 32;
/// A [`Page`] ends with the object that takes it to this size.
const PAGE_BYTES: usize = 512 * 1024;

#[derive(Clone)]
pub struct Sqlite(Arc<Mutex<Database>>);

struct Database {
    connection: Connection,
    watchers: Vec<Watcher>,
}

#[derive(Clone)]
struct Watcher {
    kind: Kind,
    /// Unbounded, because watchers are in this process and do no I/O.
    events: mpsc::UnboundedSender<Event>,
}

impl Watcher {
    fn send(&self, event: Event) {
        // One that has left is forgotten at the next commit.
        let _ = self.events.send(event);
    }
}

/// Where a listing has got to. The default is before all objects.
#[derive(Clone, Default)]
struct Position {
    namespace: String,
    name: String,
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Unavailable(error.into())
    }
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        schema::open(path).map(Self::new)
    }

    /// Checks the file for damage, and changes nothing. A server may be using it.
    pub fn inspect(path: &Path) -> Result<Self, OpenError> {
        open_checked(path).map(Self::new)
    }

    fn new(connection: Connection) -> Self {
        Self(Arc::new(Mutex::new(Database { connection, watchers: Vec::new() })))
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
    async fn send_listing(self, watcher: Watcher) {
        let mut position = Position::default();
        let mut backoff = Backoff::default();
        while !watcher.events.is_closed() {
            let after = position.clone();
            let receiver = watcher.clone();
            match self.with(move |database| database.send_page(&receiver, &after)).await {
                Ok(Some(last)) => position = last,
                Ok(None) => break,
                Err(error) => {
                    watcher.send(Event::Broken(error.to_string()));
                    backoff.wait().await;
                }
            }
        }
        watcher.send(Event::Listed);
    }
}

impl Database {
    /// Gives the position of the page's last object, or `None` past the end.
    fn send_page(&self, watcher: &Watcher, after: &Position) -> Result<Option<Position>, StoreError> {
        let mut query = self.connection.prepare_cached(
            "SELECT namespace, name, json FROM objects WHERE kind = ?1 AND (namespace, name) > (?2, ?3)
             ORDER BY namespace, name LIMIT ?4",
        )?;
        let mut rows = query.query(params![watcher.kind.name, after.namespace, after.name, PAGE_ROWS as i64])?;
        let mut last = None;
        while let Some(row) = rows.next()? {
            let id = Id { kind: watcher.kind, namespace: row.get(0)?, name: row.get(1)? };
            last = Some(Position { namespace: id.namespace.clone(), name: id.name.clone() });
            watcher.send(Event::Applied(id, Json(row.get(2)?)));
        }
        Ok(last)
    }

    fn commit(&mut self, writes: Vec<Write>) -> Result<Vec<Option<Json>>, StoreError> {
        let transaction = self.connection.transaction()?;
        let mut changes = Vec::new();
        let mut results = Vec::new();
        for write in writes {
            results.push(writes::apply(&transaction, write, &mut changes)?);
        }
        transaction.commit()?;

        self.watchers.retain(|watcher| !watcher.events.is_closed());
        for change in &changes {
            self.announce(change);
        }
        Ok(results)
    }

    fn announce(&self, change: &writes::Change) {
        for watcher in self.watchers.iter().filter(|watcher| watcher.kind.name == change.kind) {
            let id = Id { kind: watcher.kind, namespace: change.namespace.clone(), name: change.name.clone() };
            watcher.send(match &change.object {
                Some(json) => Event::Applied(id, json.clone()),
                None => Event::Deleted(id),
            });
        }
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
            let mut page = Page::default();
            let mut bytes = 0;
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
        self.with(move |database| database.commit(writes)).await
    }

    async fn set_status(&self, id: Id, version: String, fields: StatusFields) -> Result<Json, StoreError> {
        self.with(move |database| {
            let stored = writes::set_status(&database.connection, &id, &version, fields)?;
            database.announce(&writes::Change::of(id, &stored));
            Ok(stored)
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
        let (events, mut received) = mpsc::unbounded_channel();
        let watcher = Watcher { kind, events };
        watcher.send(Event::Listing);
        self.0.lock().watchers.push(watcher.clone());
        let store = self.clone();
        meitner_tasks::spawn_restarting("listing the store", move || store.clone().send_listing(watcher.clone()));
        stream::poll_fn(move |context| received.poll_recv(context)).boxed()
    }
}
